"""Published models, converted to the store format with their numbers unchanged."""
