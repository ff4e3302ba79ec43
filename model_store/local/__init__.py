"""The sky from a place on Earth. Local vectors point north (x), east (y) and up (z)."""
