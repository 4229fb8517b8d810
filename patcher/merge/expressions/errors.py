"""The error of a merge within one statement."""


class ExpressionConflictError(Exception):
    """The two sides edit one expression incompatibly.

    It has no diagnostic, because the caller either tries another way to merge or reports the whole
    statement.
    """
