"""What a sky model is, and how it is stored and evaluated. Knows neither HTTP nor fitting."""
