"""Format a diagnostic for text output."""

from patcher.diagnostics.model import Diagnostic


def format_diagnostic(diagnostic: Diagnostic) -> str:
    """Return `path:line: what was found. What to do. [code]`, followed by any detail lines.

    An aggregate is shown without its code, because the diagnostics that it sums up have theirs.
    """
    if diagnostic.code.is_aggregate:
        return diagnostic.message
    first_line, newline, detail = diagnostic.message.partition("\n")
    return f"{first_line} [{diagnostic.code.name}]{newline}{detail}"
