"""The codes of rules that do not apply to a release, or that are upstreamed.

Line numbers in the detail of these diagnostics refer to the pristine release.
"""

from patcher.diagnostics.model import DiagnosticCode
from patcher.diagnostics.templates import Template
from patcher.statuses import Status


def _define_conflict(name: str, summary: str, action: str, detail: Template = "") -> DiagnosticCode:
    """Return the code of a failed rule. The runner supplies the argument `rule`."""
    return DiagnosticCode(name, Status.CONFLICT, (summary, " (rule {rule})"), action, detail=detail)


FILE_NOT_FOUND = _define_conflict(
    "rules.file-not-found",
    "the release has no such file",
    "Add the file's new path to the rule.",
    ("", "Similar paths: {similar_paths}"),
)
FILE_EXISTS = _define_conflict(
    "rules.file-exists",
    "the file to create already exists with different content",
    "Choose another path, or edit the existing file.",
)
SYMBOL_NOT_FOUND = _define_conflict(
    "rules.symbol-not-found",
    "the file does not define {symbol}",
    "Update the rule's symbol or path.",
    ("", "It may have moved:\n{import_statement}", "Similar definitions:\n{similar_definitions}"),
)
AMBIGUOUS_SYMBOL = _define_conflict(
    "rules.ambiguous-symbol",
    "{symbol} is defined {count} times",
    "Select one definition with a pattern.",
    "{definitions}",
)
PATTERN_NOT_FOUND = _define_conflict(
    "rules.pattern-not-found",
    "the pattern `{pattern}` has no match",
    "Update the pattern for this release.",
    (
        "",
        "Searched lines {searched_lines} of the release.\n",
        "Similar code:\n{similar_code}\n",
        "Matches elsewhere in the file:\n{other_matches}",
    ),
)
WRONG_MATCH_COUNT = _define_conflict(
    "rules.wrong-match-count",
    "wrong number of matches for the pattern `{pattern}`: "
    "expected {expected_count}, found {actual_count}",
    "Make the pattern more specific, or update the count.",
    "{matches}",
)
SHARED_LINE = _define_conflict(
    "rules.shared-line",
    "cannot insert, replace or remove a statement in {code:code}, "
    "which is an `elif` or has several statements on one line",
    "Edit an expression in it, or the whole enclosing statement.",
)
ARGUMENT_EXISTS = _define_conflict(
    "rules.argument-exists",
    "the call already has the keyword argument '{keyword}'",
    "Use change_argument, or mark the rule as upstreamed.",
)
ARGUMENT_NOT_FOUND = _define_conflict(
    "rules.argument-not-found",
    "the call has no argument {key}",
    "Update the rule to name an existing argument.",
    ("", "Its arguments: {existing_keys}"),
)
PARAMETER_EXISTS = _define_conflict(
    "rules.parameter-exists",
    "the function already has the parameter '{parameter}'",
    "Use change_parameter, or mark the rule as upstreamed.",
)
PARAMETER_NOT_FOUND = _define_conflict(
    "rules.parameter-not-found",
    "the function has no parameter '{parameter}'",
    "Update the rule to name an existing parameter.",
    ("", "Its parameters: {existing_parameters}"),
)
IMPORT_NAME_COLLISION = _define_conflict(
    "rules.import-name-collision",
    "cannot import {imported_name}, because the file already binds '{name}' to something else",
    "Import it under an alias.",
    "{source_line}",
)
UNSUPPORTED_BY_LIBCST = _define_conflict(
    "rules.unsupported-by-libcst",
    "libcst cannot edit this code: {reason}",
    "Make this change in a diff step.",
)
UNPARSABLE_FILE = _define_conflict(
    "rules.unparsable-file",
    "the file cannot be parsed: {reason}",
    "Make this change in a diff step.",
)
UNPARSABLE_RESULT = _define_conflict(
    "rules.unparsable-result",
    "the edited file cannot be parsed: {reason}",
    "Correct the code that the rule inserts.",
)
UNENCODABLE_CODE = _define_conflict(
    "rules.unencodable-code",
    "the inserted code cannot be encoded in the file's encoding, {encoding}",
    "Escape the characters that the encoding lacks.",
)

UPSTREAMED = DiagnosticCode(
    "rules.upstreamed", Status.UPSTREAMED, "the release already has `{pattern}`", ""
)
EDIT_UPSTREAMED = DiagnosticCode(
    "rules.edit-upstreamed",
    Status.UPSTREAMED,
    "the release already has {code:code}, so the rule's edit was skipped",
    "",
)
REPEATED_CODE = DiagnosticCode(
    "rules.repeated-code",
    Status.REVIEW,
    "the rule repeats {code:code}, which the release already has",
    "Check whether both copies are needed. If not, mark the rule as upstreamed.",
)
