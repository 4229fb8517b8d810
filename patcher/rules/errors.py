"""The exceptions with which a rule fails."""

from patcher.diagnostics import Diagnostic


class RuleConflictError(Exception):
    """The rule does not apply to this release. The runner reports it as a conflict."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        """The line of `diagnostic` refers to the file with the rule's edits so far."""
        super().__init__(diagnostic)
        self.diagnostic = diagnostic


class MissingFileError(Exception):
    """The rule edits a file that does not exist. The runner reports it as a conflict."""


class InvalidRuleError(Exception):
    """The rule is wrong on every release. The runner reports it as bad input."""
