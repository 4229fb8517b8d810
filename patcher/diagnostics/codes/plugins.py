"""Codes for `audit`, `refresh` and `adopt`.

An audit finding has the status `conflict` if it is an error, and `review` if it is a warning.
Hints and mitigations occur only as arguments of a finding.
"""

from patcher.diagnostics.model import DiagnosticCode
from patcher.statuses import Status

_ANNOTATIONS = ("; {hint}", "; {mitigation}")
_CALL_MISMATCH = (
    "; it takes {max_positional_count} positional arguments, not {positional_count}",
    "; unexpected keyword arguments: {unexpected_keywords}",
    "; multiple values for: {duplicate_arguments}",
    "; missing arguments: {missing_arguments}",
)
_SIGNATURE_MISMATCH = (
    "; missing parameters: {missing_parameters}",
    "; additional required parameters: {extra_parameters}",
    "; different parameter order: {parameter_order}",
    *_CALL_MISMATCH,
)

# Audit findings

UNPARSABLE_FILE = DiagnosticCode(
    "audit.unparsable-file",
    Status.CONFLICT,
    "the file was not audited: {reason}",
    "Fix the file, and run the audit again.",
)
MISSING_MODULE = DiagnosticCode(
    "audit.missing-module",
    Status.CONFLICT,
    ("the module {module} does not exist", *_ANNOTATIONS),
    "Update the import.",
)
MISSING_IMPORT = DiagnosticCode(
    "audit.missing-import",
    Status.CONFLICT,
    ("cannot import '{name}' from {module}", *_ANNOTATIONS),
    "Update the import.",
)
MISSING_ATTRIBUTE = DiagnosticCode(
    "audit.missing-attribute",
    Status.CONFLICT,
    ("{owner} has no attribute '{name}'", *_ANNOTATIONS),
    "Use its replacement, or remove the access.",
)
REMOVED_ATTRIBUTE = DiagnosticCode(
    "audit.removed-attribute",
    Status.REVIEW,
    ("no file of the release mentions the attribute '{name}'", *_ANNOTATIONS),
    "Check whether the object is of an upstream class.",
)
INEFFECTIVE_ASSIGNMENT = DiagnosticCode(
    "audit.ineffective-assignment",
    Status.REVIEW,
    ("{owner} has no attribute '{name}', so assigning it has no effect upstream", *_ANNOTATIONS),
    "Assign its replacement, or remove the assignment.",
)
CALL_MISMATCH = DiagnosticCode(
    "audit.call-mismatch",
    Status.CONFLICT,
    ("the call does not match the signature of {callee}()", *_CALL_MISMATCH, *_ANNOTATIONS),
    "Update the arguments.",
)
RESULT_MISMATCH = DiagnosticCode(
    "audit.result-mismatch",
    Status.CONFLICT,
    ("the result of a call is used incorrectly: {fault}", *_ANNOTATIONS),
    "Update the code that uses the result.",
)
INVALID_DATACLASS = DiagnosticCode(
    "audit.invalid-dataclass",
    Status.CONFLICT,
    ("the dataclass is incompatible with its upstream base: {fault}", *_ANNOTATIONS),
    "Give the field a default, or make it keyword-only.",
)
INCOMPATIBLE_OVERRIDE = DiagnosticCode(
    "audit.incompatible-override",
    Status.CONFLICT,
    ("{method}() is incompatible with {base_method}()", *_SIGNATURE_MISMATCH, *_ANNOTATIONS),
    "Update the signature of the override.",
)
ASYNC_MISMATCH = DiagnosticCode(
    "audit.async-mismatch",
    Status.REVIEW,
    ("{async_method}() is async, but {sync_method}() is not", *_ANNOTATIONS),
    "Declare the override like its base method.",
)
MISSING_BASE_METHOD = DiagnosticCode(
    "audit.missing-base-method",
    Status.REVIEW,
    ("{method}() overrides nothing, because {base_class} has no such method", *_ANNOTATIONS),
    "Override its replacement, or remove the method.",
)
UNIMPLEMENTED_METHOD = DiagnosticCode(
    "audit.unimplemented-method",
    Status.CONFLICT,
    ("{class_name} does not implement the abstract method {method}()", *_ANNOTATIONS),
    "Implement the method.",
)
INCOMPATIBLE_PATCH = DiagnosticCode(
    "audit.incompatible-patch",
    Status.CONFLICT,
    ("the replacement is incompatible with {function}()", *_SIGNATURE_MISMATCH, *_ANNOTATIONS),
    "Update the signature of the replacement.",
)
MISSING_PATCH_TARGET = DiagnosticCode(
    "audit.missing-patch-target",
    Status.CONFLICT,
    ("{owner} has no attribute '{name}' to patch", *_ANNOTATIONS),
    "Update the target, or remove the patch.",
)
INEFFECTIVE_PATCH = DiagnosticCode(
    "audit.ineffective-patch",
    Status.REVIEW,
    ("{owner} has no attribute '{name}', so patching it has no effect", *_ANNOTATIONS),
    "Update the target, or remove the patch.",
)
PATCH_TARGET_CHANGED = DiagnosticCode(
    "audit.patch-target-changed",
    Status.REVIEW,
    ("the plugin replaces {name}, which upstream has changed since {version}", *_ANNOTATIONS),
    "Check whether the replacement needs the same change.",
)
PATCH_TARGET_IMPORTED = DiagnosticCode(
    "audit.patch-target-imported",
    Status.REVIEW,
    ("other modules bind the patched name '{name}' with `from ... import`", *_ANNOTATIONS),
    "Patch the name in those modules too, or patch it before they are imported.",
)

# Hints: where a symbol is now, or the evidence for a finding

SYMBOL_MOVED = DiagnosticCode(
    "hint.symbol-moved", Status.APPLIED, "`{name}` is now in {module}", ""
)
SAME_NAME_FOUND = DiagnosticCode(
    "hint.same-name-found", Status.APPLIED, "{module} also defines the name `{name}`", ""
)
LAST_PRESENT = DiagnosticCode(
    "hint.last-present", Status.APPLIED, "it was present in {version}", ""
)
LAST_COMPATIBLE = DiagnosticCode(
    "hint.last-compatible", Status.APPLIED, "it was compatible with {version}", ""
)
FAILING_CALL = DiagnosticCode(
    "hint.failing-call", Status.APPLIED, "upstream's call at {path}:{line} fails", ""
)
UNPATCHED_IMPORTERS = DiagnosticCode(
    "hint.unpatched-importers",
    Status.APPLIED,
    "if imported before the patch, {modules:3} will keep the original",
    "",
)

# Mitigations: why a finding is a warning instead of an error

TYPING_ONLY = DiagnosticCode(
    "mitigation.typing-only", Status.APPLIED, "only a type checker evaluates this code", ""
)
UNDECIDABLE_GUARD = DiagnosticCode(
    "mitigation.undecidable-guard", Status.APPLIED, "a guard may prevent this code from running", ""
)
MODULE_REPLACED = DiagnosticCode(
    "mitigation.module-replaced",
    Status.APPLIED,
    "the plugin may replace the module through sys.modules",
    "",
)
EXCEPTION_HANDLED = DiagnosticCode(
    "mitigation.exception-handled", Status.APPLIED, "the plugin catches the exception", ""
)

# Both refresh and adopt

SUPER_CALL_MOVED = DiagnosticCode(
    "copy.super-call-moved",
    Status.REVIEW,
    "{call:code} comes from another class, where `super()` resolves to a different base",
    "Check that it calls the intended method.",
)
MATCHED_BY_SIMILARITY = DiagnosticCode(
    "copy.matched-by-similarity",
    Status.REVIEW,
    "{function} is similar to {origin}, but neither overrides nor patches it",
    "Check that it is a copy of that function.",
)

# Refresh

COPY_UNREACHABLE = DiagnosticCode(
    "refresh.copy-unreachable",
    Status.UNSUPPORTED,
    "a guard prevents this copy from running on {version}",
    "Refresh it to a release that the guard accepts.",
)
ORIGIN_REMOVED = DiagnosticCode(
    "refresh.origin-removed",
    Status.UNSUPPORTED,
    "the copied function {origin} does not exist in {version}",
    "Port the copy manually, or remove it.",
)
ORIGIN_MOVED = DiagnosticCode(
    "refresh.origin-moved",
    Status.REVIEW,
    "upstream moved the copied function {old_symbol} to {origin}",
    "Check that the copy still replaces it.",
)
OLDEST_BASE = DiagnosticCode(
    "refresh.oldest-base",
    Status.APPLIED,
    "the base {base} is the oldest release that was searched",
    "If the copy is older, pass its release with --base.",
)
CHANGES_OMITTED = DiagnosticCode(
    "refresh.changes-omitted",
    Status.REVIEW,
    "the plugin targets {plugin_version}, but this copy lacked upstream's changes since {base}",
    "Check whether it omitted them on purpose.",
)
NAME_COLLISION = DiagnosticCode(
    "refresh.name-collision",
    Status.REVIEW,
    "upstream's new code uses `{name}`, which has a different definition in the plugin",
    "Check that the plugin's definition is the intended one.",
)
GLOBAL_REBOUND = DiagnosticCode(
    "refresh.global-rebound",
    Status.REVIEW,
    "{module} rebinds `{name}` at run time, but the added import keeps the earlier value",
    "Access the name through its module.",
)
ATTRIBUTE_UNSET = DiagnosticCode(
    "refresh.attribute-unset",
    Status.REVIEW,
    "upstream's new code reads `self.{name}`, which the plugin's class may not set",
    "Check that the class initializes the attribute.",
)
ASSIGNMENT_REMOVED = DiagnosticCode(
    "refresh.assignment-removed",
    Status.REVIEW,
    "upstream no longer sets `self.{name}`, which the plugin may still read",
    "Set the attribute in the plugin, or stop reading it.",
)
MERGED_CODE_FAILS = DiagnosticCode(
    "refresh.merged-code-fails",
    Status.CONFLICT,
    "the merged code fails the audit: {finding}",
    "Resolve the conflict markers.",
)
PLUGIN_CODE_FAILS = DiagnosticCode(
    "refresh.plugin-code-fails",
    Status.CONFLICT,
    "the plugin's own code still fails the audit: {finding}",
    "Fix it manually.",
)
FILE_UNPARSABLE = DiagnosticCode(
    "refresh.unparsable-file",
    Status.CONFLICT,
    "the file was not refreshed: {reason}",
    "Fix the file, and run the refresh again.",
)
FILE_UNENCODABLE = DiagnosticCode(
    "refresh.unencodable-code",
    Status.CONFLICT,
    "the file was not refreshed, because its encoding {encoding} cannot represent upstream's code",
    "Convert the file to UTF-8, and run the refresh again.",
)
COMPARED_RELEASES = DiagnosticCode(
    "refresh.compared-releases", Status.APPLIED, "compared with the releases {versions}", ""
)
COPY_HAS_CONFLICT = DiagnosticCode(
    "refresh.copy-has-conflict",
    Status.CONFLICT,
    "{function} has a conflict",
    "Resolve the conflict markers.",
    is_aggregate=True,
)
COPY_NEEDS_REVIEW = DiagnosticCode(
    "refresh.copy-needs-review",
    Status.REVIEW,
    "{function} needs a review",
    "Check the merged code.",
    is_aggregate=True,
)
ALL_COPIES_UNSUPPORTED = DiagnosticCode(
    "refresh.all-copies-unsupported",
    Status.UNSUPPORTED,
    "none of the selected copies can be refreshed to {version}",
    "Select other copies or another release.",
    is_aggregate=True,
)

# Adopt

CONDITIONAL_PATCH = DiagnosticCode(
    "adopt.conditional-patch",
    Status.REVIEW,
    "the plugin patches {target} only if {condition:code}, but a set always applies",
    "Check that the change is correct without the condition.",
)
ALIAS_PATCHED = DiagnosticCode(
    "adopt.alias-patched",
    Status.REVIEW,
    "the plugin patches only {target}, but the set changes its definition {definition}",
    "Check the other users of the definition.",
)
IMPORT_SIDE_EFFECT = DiagnosticCode(
    "adopt.import-side-effect",
    Status.REVIEW,
    "the plugin calls {callee:code} on import, but the set does not",
    "Check that the adopted code does not depend on the call.",
)
INHERITED_METHOD = DiagnosticCode(
    "adopt.inherited-method",
    Status.REVIEW,
    "{base_class} inherits {method}, so the set also changes every other class that inherits it",
    "Check that the change is correct for those classes.",
)
DECORATORS_KEPT = DiagnosticCode(
    "adopt.decorators-kept",
    Status.REVIEW,
    "upstream's function is renamed to {new_name}, and keeps its decorators",
    "Check whether the decorators belong on the wrapper instead.",
)
PLUGIN_DEPENDENCY = DiagnosticCode(
    "adopt.plugin-dependency",
    Status.REVIEW,
    ("the adopted code imports the plugin's module {module}", " for `{name}`"),
    "Install the plugin together with the set, or remove the dependency.",
)
CLOSURE_VARIABLE = DiagnosticCode(
    "adopt.closure-variable",
    Status.REVIEW,
    "the adopted code reads `{name}`, which is not a module-level name in {scope}",
    "Define the variable in the set.",
)
CIRCULAR_IMPORT = DiagnosticCode(
    "adopt.circular-import",
    Status.REVIEW,
    "the module-level import of {module} may be circular",
    "Check that the patched module can be imported.",
)
OVERRIDES_NOT_ADOPTED = DiagnosticCode(
    "adopt.overrides-not-adopted",
    Status.APPLIED,
    "these overrides remain in the plugin: {overrides:5}",
    "Check that the adopted code does not depend on them.",
)
DUPLICATE_OVERRIDE = DiagnosticCode(
    "adopt.duplicate-override",
    Status.CONFLICT,
    "{function} and another selected function both replace {symbol}",
    "Adopt only one of them.",
)
INITIALIZER_NOT_ADOPTED = DiagnosticCode(
    "adopt.initializer-not-adopted",
    Status.CONFLICT,
    "the adopted code uses `self.{name}`, which {method} sets",
    "Adopt that method too.",
)
TARGET_REMOVED = DiagnosticCode(
    "adopt.target-removed",
    Status.CONFLICT,
    "{symbol} replaces {target}, which does not exist in this release",
    "Omit the function, or adopt it on an earlier release.",
)
UNSUPPORTED_PATCH = DiagnosticCode(
    "adopt.unsupported-patch",
    Status.CONFLICT,
    "the replacement for {target} is not a plain function, a subclass or the value of a constant",
    "Omit the patch, and make that change with `vpatch edit`.",
)
NOTHING_TO_ADOPT = DiagnosticCode(
    "adopt.nothing-to-adopt",
    Status.UNSUPPORTED,
    "the selected code is the same as upstream's, so there is nothing to adopt",
    "Select other code, or delete it from the plugin.",
)
SET_NEEDS_REVIEW = DiagnosticCode(
    "adopt.set-needs-review",
    Status.REVIEW,
    "the set {name} needs a review",
    "Check the reasons above.",
    is_aggregate=True,
)
SET_HAS_CONFLICT = DiagnosticCode(
    "adopt.set-has-conflict",
    Status.CONFLICT,
    "the set {name} has a conflict",
    "Resolve the causes above.",
    is_aggregate=True,
)
