"""Decide whether a fault exists only because a conflicting edit is missing from the result."""

import re
from collections.abc import Mapping

from patcher.diagnostics.codes import verify as codes
from patcher.merge.merged_file import MergedFile, MergedHunk
from patcher.semantic.program import get_module_name
from patcher.semantic.resolver import Resolver
from patcher.semantic.values import ClassValue, FunctionValue, ImportedValue, InstanceValue
from patcher.verify import Fault
from patcher.verify.checks.attributes import build_external_assignment_regex
from patcher.verify.faults import CheckFinding, FaultKind

# These are about a plain name, which no edit in another file can supply or remove.
_FILE_LOCAL_KINDS = (FaultKind.UNDEFINED, FaultKind.UNSET, FaultKind.DUPLICATE)
_RESULT_KEYWORD = re.compile(r"\b(def|return|yield)\b|^\s*@", re.MULTILINE)


def is_caused_by_conflict(
    fault: Fault, merged_files: Mapping[str, MergedFile], resolver: Resolver
) -> bool:
    """Return whether an unapplied edit would declare or remove what `fault` is about.

    `merged_files` are by tree path, and `resolver` reads the merged tree.
    """
    finding = fault.finding
    if finding.kind is FaultKind.VERSION:
        return False
    for tree_path, file in merged_files.items():
        hunks = [hunk for hunk in file.hunks if not hunk.is_applied]
        if not hunks:
            continue
        if tree_path == fault.path:
            # A partly applied change need not compile.
            if finding.kind is FaultKind.SYNTAX or any(
                _changes_declaration(hunk, finding) for hunk in hunks
            ):
                return True
        elif _declares_subject(tree_path, finding, resolver):
            if any(_changes_declaration(hunk, finding) for hunk in hunks):
                return True
        elif any(_adds_external_reference(hunk, finding) for hunk in hunks):
            return True
    return False


def _declares_subject(tree_path: str, finding: CheckFinding, resolver: Resolver) -> bool:
    """Return whether `tree_path` has the module, function or class that `finding` is about."""
    match finding.subject:
        case ImportedValue(module_name):
            return get_module_name(tree_path) == module_name
        case FunctionValue(scope):
            return scope.module.path == tree_path
        case ClassValue(scope) | InstanceValue(scope):
            ancestors = resolver.get_hierarchy(scope).resolved_classes
            return any(ancestor.module.path == tree_path for ancestor in ancestors)
    return False


def _changes_declaration(hunk: MergedHunk, finding: CheckFinding) -> bool:
    """Return whether `hunk` declares or removes a name of `finding`, or changes its definition."""
    names = "|".join(map(re.escape, {finding.name, *finding.related_names}))
    declaration = re.compile(
        rf"\b(?:def|class|import|as) (?:{names})\b|\b(?:{names})[\"']? *(?:[:,]|=(?!=))"
    )
    if bool(declaration.search(hunk.base_text)) != bool(declaration.search(hunk.alternative_text)):
        return True
    if finding.kind in _FILE_LOCAL_KINDS:
        return False
    callee = finding.subject
    name = callee.scope.node.name if isinstance(callee, FunctionValue) else finding.name
    if not f".{hunk.base_symbol}".endswith((f".{name}", f".{name}.__init__")):
        return False
    # In a function, only the header and the `return` and `yield` statements concern a caller.
    text = hunk.base_text + hunk.alternative_text
    if isinstance(callee, FunctionValue) and finding.kind is FaultKind.CALL:
        return f"def {name}" in text
    return not isinstance(callee, FunctionValue) or bool(_RESULT_KEYWORD.search(text))


def _adds_external_reference(hunk: MergedHunk, finding: CheckFinding) -> bool:
    """Return whether `hunk` sets the missing attribute from outside, or uses the unused member."""
    name = re.escape(finding.name)
    if finding.diagnostic.code in (codes.ORPHANED_OVERRIDE, codes.UNUSED_ATTRIBUTE):
        regex = rf"""[."']{name}\b"""
    elif finding.kind is FaultKind.ATTRIBUTE:
        regex = build_external_assignment_regex(name)
    else:
        return False
    return bool(re.search(regex, hunk.alternative_text)) and not re.search(regex, hunk.base_text)
