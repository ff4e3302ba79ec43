"""What requests may say, and how their text is read."""
