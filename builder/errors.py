"""The builder's failure that a user can put right."""


class BuildError(Exception):
    """Bad or missing input. The message names the cause and is shown as it is."""
