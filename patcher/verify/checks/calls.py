"""Check that the arguments of a call match the signature of the function or class that it calls."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import verify as codes
from patcher.semantic.bindings import get_last_name
from patcher.semantic.callees import infer_call_target, iter_overrides
from patcher.semantic.function_kinds import is_stub
from patcher.semantic.parameters import CallSignature, get_call_signature
from patcher.semantic.resolver import Resolver
from patcher.semantic.sites import NodeSite
from patcher.semantic.values import ClassValue, FunctionValue, InferredValue, InstanceValue
from patcher.verify.faults import CheckFinding, FaultKind, FaultSeverity


class MismatchKind(Enum):
    TOO_MANY_POSITIONAL = auto()
    UNKNOWN_KEYWORD = auto()
    DUPLICATE = auto()
    MISSING = auto()


_PARAMETER_CODES = frozendict(
    {
        MismatchKind.UNKNOWN_KEYWORD: codes.UNKNOWN_KEYWORD,
        MismatchKind.DUPLICATE: codes.DUPLICATE_ARGUMENT,
        MismatchKind.MISSING: codes.MISSING_ARGUMENT,
    }
)


class ArgumentMismatch(NamedTuple):
    """One reason why a call would raise `TypeError`."""

    kind: MismatchKind
    parameter: str = ""
    """Empty for `TOO_MANY_POSITIONAL`, which is the only kind that sets the two counts."""
    expected_count: int = 0
    actual_count: int = 0

    def to_diagnostic(self, callee: str) -> Diagnostic:
        """Return the diagnostic for a call to the function or class named `callee`."""
        if self.kind is MismatchKind.TOO_MANY_POSITIONAL:
            return codes.TOO_MANY_ARGUMENTS.create(
                callee=callee, expected_count=self.expected_count, actual_count=self.actual_count
            )
        return _PARAMETER_CODES[self.kind].create(callee=callee, parameter=self.parameter)


def check_call(site: NodeSite, resolver: Resolver) -> Iterator[CheckFinding]:
    """Check the arguments of a call, allowing for the overrides to which it may dispatch."""
    target = infer_call_target(site.node, site.scope, resolver)
    callee, severity = target.callee, FaultSeverity.ERROR
    if isinstance(callee, ClassValue) and resolver.get_hierarchy(callee.scope).is_torch_module:
        # A class decorator or `__new__` may accept other arguments than `__init__` does.
        callee = resolver.infer_attribute(InstanceValue(callee.scope), "__init__")
        severity = FaultSeverity.REVIEW_IF_MERGED
    findings = list(_check_arguments(site, callee, resolver))
    if findings and any(
        _accepts_call(override, site.node, resolver)
        for override in iter_overrides(target, resolver)
    ):
        is_interface = isinstance(callee, FunctionValue) and is_stub(callee.scope.node)
        severity = FaultSeverity.REVIEW_IF_MERGED if is_interface else FaultSeverity.ERROR_IF_MERGED
    yield from (replace(finding, severity=severity) for finding in findings)


def check_call_arguments(site: NodeSite, resolver: Resolver) -> Iterator[CheckFinding]:
    """Check the arguments of a call against the declared callee alone."""
    if isinstance(site.node, ast.Call):
        yield from _check_arguments(
            site, resolver.infer_value(site.node.func, site.scope), resolver
        )


def _accepts_call(callee: InferredValue, call: ast.Call, resolver: Resolver) -> bool:
    signature = get_call_signature(callee, resolver)
    return signature is None or not any(find_argument_mismatches(call, signature))


def _check_arguments(
    site: NodeSite, callee: InferredValue, resolver: Resolver
) -> Iterator[CheckFinding]:
    call = site.node
    if not isinstance(callee, FunctionValue | ClassValue) or site.catches_exception("TypeError"):
        return
    callee_name = get_last_name(call.func)
    # In a class method, `cls` may be any subclass.
    if callee_name != "cls" and (signature := get_call_signature(callee, resolver)):
        for mismatch in find_argument_mismatches(call, signature):
            yield CheckFinding(
                FaultKind.CALL,
                callee_name,
                mismatch.to_diagnostic(callee.scope.symbol),
                related_names=(mismatch.parameter,) if mismatch.parameter else (),
                subject=callee,
            )


def find_argument_mismatches(
    call: ast.Call, signature: CallSignature
) -> Iterator[ArgumentMismatch]:
    """Yield each reason why `call` does not match `signature`."""
    positional_count = sum(not isinstance(argument, ast.Starred) for argument in call.args)
    keywords = [keyword.arg for keyword in call.keywords if keyword.arg]
    positional = signature.positional
    if positional_count > len(positional) and not signature.has_var_positional:
        yield ArgumentMismatch(
            MismatchKind.TOO_MANY_POSITIONAL,
            expected_count=len(positional),
            actual_count=positional_count,
        )

    passed_by_position = positional[:positional_count]
    parameters_by_keyword = {
        parameter.name: parameter for parameter in signature.parameters if parameter.allows_keyword
    }
    for keyword in keywords:
        if keyword not in parameters_by_keyword and not signature.has_var_keyword:
            yield ArgumentMismatch(MismatchKind.UNKNOWN_KEYWORD, keyword)
        elif parameters_by_keyword.get(keyword) in passed_by_position:
            yield ArgumentMismatch(MismatchKind.DUPLICATE, keyword)

    has_unpacking = positional_count < len(call.args) or len(keywords) < len(call.keywords)
    if not has_unpacking:
        for parameter in signature.parameters:
            is_passed = parameter in passed_by_position or parameter.name in keywords
            if parameter.is_required and not is_passed:
                yield ArgumentMismatch(MismatchKind.MISSING, parameter.name)
