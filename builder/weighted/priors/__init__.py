"""What is expected of the sky before any data."""
