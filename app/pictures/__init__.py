"""Answers drawn as PNG: maps and cutouts by array arithmetic, plots by matplotlib."""
