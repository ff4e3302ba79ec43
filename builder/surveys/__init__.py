"""From survey files to maps on one grid, with one beam and one unit (section 3)."""
