"""Compare the parameter that each positional argument in a side's new code reaches."""

import ast
import re
from collections.abc import Iterator

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import bindings as codes
from patcher.merge.validation.bindings.callees import (
    find_initializer,
    infer_callee,
    infer_signature,
)
from patcher.merge.validation.bindings.pairing import NodePair, SideComparison, list_line_nodes
from patcher.merge.validation.outline import Scope
from patcher.semantic.bindings import get_last_name
from patcher.semantic.parameters import CallSignature
from patcher.semantic.resolver import Resolver
from patcher.semantic.values import ClassValue, FunctionValue, InferredValue

_VAR_POSITIONAL = "*args"


def check_positional_arguments(side: SideComparison) -> Iterator[Diagnostic]:
    """Report the first argument of each call that reaches another parameter in the result."""
    for pair in side.pairs:
        call = pair.own.node
        if isinstance(call, ast.Call) and call.args and (diagnostic := _check_call(pair, side)):
            yield diagnostic


def _check_call(pair: NodePair, side: SideComparison) -> Diagnostic | None:
    own_call, result_call = pair.own.node, pair.result.node
    own_callee = infer_callee(own_call.func, pair.own.scope, side.own_resolver)
    own_signature = infer_signature(own_callee, side.own_resolver)
    if own_signature is None:
        return None
    result_callee = infer_callee(result_call.func, pair.result.scope, side.result_resolver)
    result_signature = infer_signature(result_callee, side.result_resolver)
    if result_signature is None:
        return None

    for own_index, result_index in _pair_arguments(own_call, result_call):
        expected = _list_reached_parameters(own_signature, own_call, own_index)
        actual = _list_reached_parameters(result_signature, result_call, result_index)
        mismatches = (names for names in zip(expected, actual, strict=False) if len(set(names)) > 1)
        old_name, new_name = next(mismatches, ("", ""))
        if old_name == new_name or (
            _has_argument(pair.scopes.base, own_call, own_index)
            and _has_argument(pair.scopes.other, result_call, result_index)
        ):
            continue
        own_code = _get_callee_code(own_callee, side.own_resolver)
        result_code = _get_callee_code(result_callee, side.result_resolver)
        if not _is_pure_rename(own_code, result_code, old_name, new_name):
            return pair.report(
                codes.ARGUMENT_REBOUND,
                argument=ast.unparse(result_call.args[result_index]),
                callee=get_last_name(result_call),
                expected=old_name,
                actual=new_name,
            )
    return None


def _pair_arguments(own_call: ast.Call, result_call: ast.Call) -> Iterator[tuple[int, int]]:
    """Yield the indexes of each positional argument in both calls, up to the first `*iterable`."""
    own_texts, result_texts = (list(map(ast.unparse, c.args)) for c in (own_call, result_call))
    start_index = 0
    for own_index, text in enumerate(own_texts):
        if text in result_texts[start_index:]:
            result_index = result_texts.index(text, start_index)
        elif len(own_texts) == len(result_texts) and result_texts[own_index] not in own_texts:
            result_index = own_index
        else:
            continue
        if any(earlier.startswith("*") for earlier in result_texts[:result_index]):
            return
        yield own_index, result_index
        start_index = result_index + 1


def _list_reached_parameters(signature: CallSignature, call: ast.Call, index: int) -> list[str]:
    """Return the parameters that the argument at `index` can reach: several for `*iterable`."""
    names = [parameter.name for parameter in signature.positional[index:]]
    if signature.has_var_positional:
        names.append(_VAR_POSITIONAL)
    return names if isinstance(call.args[index], ast.Starred) else names[:1]


def _has_argument(scope: Scope | None, call: ast.Call, index: int) -> bool:
    """Return whether `scope` passes the argument of `call` at `index` to the same callee there."""
    return any(
        isinstance(node, ast.Call)
        and index < len(node.args)
        and ast.compare(node.func, call.func)
        and ast.compare(node.args[index], call.args[index])
        for line in (scope.lines if scope else ())
        for node in list_line_nodes(line)
    )


def _get_callee_code(callee: InferredValue, resolver: Resolver) -> str:
    """Return the normalized code of the function, initializer or record class `callee`."""
    callee = find_initializer(callee, resolver) or callee
    return ast.unparse(callee.scope.node) if isinstance(callee, FunctionValue | ClassValue) else ""


def _is_pure_rename(old_code: str, new_code: str, old_name: str, new_name: str) -> bool:
    """Return whether the callee's two versions differ only in the name of that parameter."""
    if _VAR_POSITIONAL in (old_name, new_name) or re.search(rf"\b{new_name}\b", old_code):
        return False
    return new_code != old_code and re.sub(rf"\b{new_name}\b", old_name, new_code) == old_code
