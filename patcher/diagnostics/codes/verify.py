"""The codes of the faults that verification finds in changed Python files."""

from patcher.diagnostics.model import Diagnostic, DiagnosticCode
from patcher.diagnostics.templates import Template
from patcher.statuses import Status

_FAULT_CODES: set[DiagnosticCode] = set()


def _define_code(
    name: str, summary: Template, action: str, status: Status = Status.CONFLICT
) -> DiagnosticCode:
    code = DiagnosticCode(name, status, summary, action, detail=("", "{source_line}"))
    _FAULT_CODES.add(code)
    return code


def is_verification_fault(diagnostic: Diagnostic) -> bool:
    """Return whether `diagnostic` reports faulty code, as opposed to an edit that did not apply."""
    return diagnostic.code in _FAULT_CODES


COMPILE_ERROR = _define_code(
    "verify.compile-error", "the file does not compile: {reason}", "Correct the file."
)
RECURSION_LIMIT = _define_code(
    "verify.recursion-limit",
    "the code is nested too deeply to be verified",
    "Split the nested expression into several statements.",
)
UNSUPPORTED_SYNTAX = _define_code(
    "verify.unsupported-syntax",
    "unsupported syntax: {reason}",
    "Rewrite the code for the oldest Python that the release supports.",
)
UNDEFINED_NAME = _define_code(
    "verify.undefined-name",
    ("'{name}' is not defined", " (it is a builtin only from Python {python_version})"),
    "Import or define the name, or use its replacement.",
)
TYPE_CHECKING_NAME = _define_code(
    "verify.type-checking-name",
    "'{name}' is used at run time but defined only under TYPE_CHECKING",
    "Import the name at run time, or quote the annotation.",
)
UNBOUND_NAME = _define_code(
    "verify.unbound-name",
    "'{name}' is read before it is assigned",
    "Move the code below the assignment.",
)
DUPLICATE_DEFINITION = _define_code(
    "verify.duplicate-definition",
    "'{name}' is defined twice",
    "Remove or rename one of the definitions.",
)
DUPLICATE_KEY = _define_code(
    "verify.duplicate-key", "the dict has the key {key} twice", "Remove one of the entries."
)
UNREACHABLE_CODE = _define_code(
    "verify.unreachable-code",
    "the code after `{keyword}` is unreachable",
    "Move or remove the unreachable code.",
)
FIELD_WITHOUT_DEFAULT = _define_code(
    "verify.field-without-default",
    "field '{field}' has no default but follows '{previous_field}', which has one",
    "Give the field a default, or reorder the fields.",
)
MISSING_MODULE = _define_code(
    "verify.missing-module",
    "there is no module {module}",
    "Import from a module that the release has.",
)
MISSING_IMPORTED_NAME = _define_code(
    "verify.missing-imported-name",
    "{module} does not define '{name}'",
    "Import the name from the module that defines it, or use its replacement.",
)
MISSING_ATTRIBUTE = _define_code(
    "verify.missing-attribute",
    "{owner} has no attribute '{name}'",
    "Define the attribute, or use its replacement.",
)
REMOVED_ATTRIBUTE = _define_code(
    "verify.removed-attribute",
    "the attribute '{name}' no longer occurs anywhere in the release",
    "Use the attribute that replaces it.",
)
_UPDATE_CALL = "Update the call to match the signature."
TOO_MANY_ARGUMENTS = _define_code(
    "verify.too-many-arguments",
    "too many positional arguments for {callee}(): expected {expected_count}, got {actual_count}",
    _UPDATE_CALL,
)
UNKNOWN_KEYWORD = _define_code(
    "verify.unknown-keyword", "{callee}() has no parameter '{parameter}'", _UPDATE_CALL
)
DUPLICATE_ARGUMENT = _define_code(
    "verify.duplicate-argument",
    "{callee}() gets multiple values for the parameter '{parameter}'",
    _UPDATE_CALL,
)
MISSING_ARGUMENT = _define_code(
    "verify.missing-argument",
    "{callee}() is missing the required argument '{parameter}'",
    _UPDATE_CALL,
)
UNPACKING_MISMATCH = _define_code(
    "verify.unpacking-mismatch",
    "{callee}() returns {returned_count} values, but {unpacked_count} are unpacked",
    "Unpack as many values as the function returns.",
)
MISSING_AWAIT = _define_code(
    "verify.missing-await", "{callee}() is async but is not awaited", "Await the call."
)
INCONSISTENT_RETURNS = _define_code(
    "verify.inconsistent-returns",
    "{function}() returns tuples of different lengths: {lengths}",
    "Return the same number of values on every path.",
)
MIXED_RETURNS = _define_code(
    "verify.mixed-returns",
    ("{function}() returns {value} on one path and a tuple on another", " (lengths: {lengths})"),
    "Return the same shape on every path, unless the callers handle both.",
    Status.REVIEW,
)
RETURN_BEFORE_YIELD = _define_code(
    "verify.return-before-yield",
    "the context manager {function}() returns without reaching `yield`",
    "Add a `yield` before the `return`.",
)
RETURN_IN_GENERATOR = _define_code(
    "verify.return-in-generator",
    "{function}() is a generator, so iteration drops the value that it returns",
    "Yield the value instead.",
    Status.REVIEW,
)
MISUSED_RESULT = _define_code(
    "verify.misused-result",
    "{callee}() is {kind}, but its result is {usage}",
    "Update the caller to match what the function returns.",
)
CALLED_ATTRIBUTE = _define_code(
    "verify.called-attribute",
    "'{name}' is a property or a field, but is called as a method",
    "Read the attribute without calling it.",
)
UNCALLED_FUNCTION = _define_code(
    "verify.uncalled-function",
    "'{name}' is a function, but is {usage} without being called",
    "Call the function.",
)
UNDECLARED_ATTRIBUTE = _define_code(
    "verify.undeclared-attribute",
    "the release no longer declares the attribute '{name}' on this object",
    "Use the attribute that replaces it, unless it is set dynamically.",
    Status.REVIEW,
)
UNUSED_ATTRIBUTE = _define_code(
    "verify.unused-attribute",
    "the attribute '{name}' is assigned, but nothing reads it any more",
    "Assign the attribute that replaces it, or remove the assignment.",
    Status.REVIEW,
)
FROZEN_STORE = _define_code(
    "verify.frozen-store",
    "'{name}' is assigned, but {owner} is frozen",
    "Create a modified copy of the object instead.",
)
READ_ONLY_PROPERTY = _define_code(
    "verify.read-only-property",
    "{owner}.{name} is assigned, but is a property without a setter",
    "Assign the attribute from which the property is computed.",
)
MISSING_SLOT = _define_code(
    "verify.missing-slot",
    "'{name}' is assigned, but {owner} has no slot for it",
    "Add the name to `__slots__`, or declare it as a field.",
)
UNREACHABLE_HANDLER = _define_code(
    "verify.unreachable-handler",
    "{exception} never reaches its handler, because an earlier one catches {earlier_exception}",
    "Reorder or combine the `except` clauses.",
)
DUPLICATE_ENUM_VALUE = _define_code(
    "verify.duplicate-enum-value",
    "the enum member {member} has the value of {other_member}, so it is an alias",
    "Give one of the members an unused value.",
)
UNIMPLEMENTED_METHOD = _define_code(
    "verify.unimplemented-method",
    "{class_name} does not implement the abstract method {method}()",
    "Implement the method.",
    Status.REVIEW,
)
_UPDATE_OVERRIDE = "Update the override to match the base class."
OVERRIDE_SIGNATURE = _define_code(
    "verify.override-signature",
    "{method}() differs from the method that it overrides in the parameter '{parameter}'",
    _UPDATE_OVERRIDE,
    Status.REVIEW,
)
OVERRIDE_KIND = _define_code(
    "verify.override-kind",
    "{method}() is {kind}, but the method that it overrides is {base_kind}",
    _UPDATE_OVERRIDE,
    Status.REVIEW,
)
ORPHANED_OVERRIDE = _define_code(
    "verify.orphaned-override",
    "{method}() overrides no method of a base class, and nothing refers to it",
    _UPDATE_OVERRIDE,
    Status.REVIEW,
)
AFFECTED_FILE = _define_code(
    "verify.affected-file",
    "the change affects {other_path}:{other_line}, where {fault}",
    "Update that code to match the change.",
    Status.REVIEW,
)
ACCIDENTAL_OVERRIDE = _define_code(
    "verify.accidental-override",
    "{method}() overrides a method that upstream added to a base class",
    "Rename the method, unless the override is intended.",
    Status.REVIEW,
)
