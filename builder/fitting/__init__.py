"""Solving D = M S (section 2), measuring its errors (4.2) and sharpening its maps (5.3)."""
