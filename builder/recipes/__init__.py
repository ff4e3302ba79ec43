"""Recipes: which surveys make a model and how it is fitted. The built-in ones are the TOML files here."""
