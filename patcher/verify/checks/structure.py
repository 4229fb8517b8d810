"""Check for duplicate keys and definitions, unreachable code, and misordered dataclass fields."""

import ast
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from patcher.diagnostics.codes import verify as codes
from patcher.semantic.parameters import get_call_signature
from patcher.semantic.resolver import Resolver
from patcher.semantic.sites import NodeSite
from patcher.semantic.values import ClassValue
from patcher.syntax.nodes import DefinitionNode, ExitNode, get_decorator_names, iter_blocks
from patcher.verify.faults import CheckFinding, FaultKind

# A function with one of these decorators reuses a name on purpose.
_REDEFINING_DECORATORS = frozenset({"overload", "getter", "setter", "deleter", "register"})


def check_structure(site: NodeSite, resolver: Resolver) -> Iterator[CheckFinding]:
    node = site.node
    if isinstance(node, ast.Dict):
        yield from _find_duplicate_keys(node)
    if not isinstance(node, ast.stmt | ast.Module):
        return
    for block in iter_blocks(node):
        yield from _find_duplicate_definitions(block, node)
        yield from _find_unreachable_code(block)
    if isinstance(node, ast.ClassDef) and any(
        isinstance(statement, ast.AnnAssign) for statement in node.body
    ):
        yield from _find_misordered_fields(ClassValue(site.scope.get_child_scope(node)), resolver)


def _find_duplicate_keys(node: ast.Dict) -> Iterator[CheckFinding]:
    """Yield one finding for each repetition of a constant key."""
    key_counts = Counter(key.value for key in node.keys if isinstance(key, ast.Constant))
    for key, count in key_counts.items():
        for _ in range(count - 1):
            diagnostic = codes.DUPLICATE_KEY.create(key=repr(key))
            yield CheckFinding(FaultKind.STRUCTURE, str(key), diagnostic)


def _find_unreachable_code(block: list[ast.stmt]) -> Iterator[CheckFinding]:
    for statement, next_statement in pairwise(block):
        # A `yield` after a `return` is the idiom for an empty generator.
        if isinstance(statement, ExitNode) and not isinstance(
            getattr(next_statement, "value", None), ast.Yield
        ):
            keyword = type(statement).__name__.lower()
            diagnostic = codes.UNREACHABLE_CODE.create(keyword=keyword)
            nodes = (next_statement, statement)
            yield CheckFinding(FaultKind.STRUCTURE, keyword, diagnostic, nodes=nodes)


def _find_misordered_fields(class_value: ClassValue, resolver: Resolver) -> Iterator[CheckFinding]:
    signature = get_call_signature(class_value, resolver)
    for previous_field, field in pairwise(signature.positional if signature else []):
        if field.is_required and not previous_field.is_required:
            yield CheckFinding(
                FaultKind.STRUCTURE,
                class_value.scope.node.name,
                codes.FIELD_WITHOUT_DEFAULT.create(
                    field=field.name, previous_field=previous_field.name
                ),
                related_names=(field.name, previous_field.name),
                subject=class_value,
            )


def _find_duplicate_definitions(block: list[ast.stmt], parent: ast.AST) -> Iterator[CheckFinding]:
    origins: dict[str, object] = {}
    definitions: dict[str, ast.stmt] = {}
    for statement in block:
        for name, origin in _get_defined_names(statement, parent).items():
            is_redefinition = origins.get(name, origin) != origin
            if is_redefinition and name != "_" and not _reads_previous_value(statement, name):
                diagnostic = codes.DUPLICATE_DEFINITION.create(name=name)
                nodes = (statement, definitions[name])
                yield CheckFinding(FaultKind.DUPLICATE, name, diagnostic, nodes=nodes)
            origins[name], definitions[name] = origin, statement


def _get_defined_names(statement: ast.stmt, parent: ast.AST) -> dict[str, object]:
    """Return the names that `statement` defines, each with a value that identifies its origin."""
    if isinstance(statement, DefinitionNode):
        is_intended = get_decorator_names(statement) & _REDEFINING_DECORATORS
        return {} if is_intended else {statement.name: statement}
    match statement:
        case ast.ImportFrom(module, aliases):
            return {
                alias.asname or alias.name: (module, alias.name)
                for alias in aliases
                if alias.name != "*"
            }
        case ast.AnnAssign(ast.Name(name)) | ast.Assign([ast.Name(name)]):
            # Outside a class body, reassigning a variable is normal.
            return {name: statement} if isinstance(parent, ast.ClassDef) else {}
    return {}


def _reads_previous_value(statement: ast.stmt, name: str) -> bool:
    """Return whether `statement` uses `name`, as `class Layer(Layer)` and `run = wrap(run)` do."""
    expressions = getattr(statement, "bases", [getattr(statement, "value", None)])
    return any(
        getattr(node, "id", None) == name
        for expression in filter(None, expressions)
        for node in ast.walk(expression)
    )
