"""Failures that a user can put right. Their messages are shown as they are."""


class StoreError(Exception):
    """A model store is missing, damaged, too new, or could not be written."""


class QueryError(ValueError):
    """A question that the model cannot answer. The message names the parameter and what would work."""
