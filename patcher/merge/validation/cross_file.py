"""Find edits of the target, in any file, that bypass an edit or change what it depends on."""

import ast
import re
from collections.abc import Iterable, Iterator

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import bindings as codes
from patcher.fs.views import Files
from patcher.merge.validation.bindings.callees import infer_callee
from patcher.merge.validation.bindings.origins import Variable, find_variable
from patcher.merge.validation.bindings.pairing import NodePair, SideComparison, compare_their_side
from patcher.merge.validation.bindings.resolvers import (
    get_definition,
    get_resolver,
    list_subclasses,
)
from patcher.merge.validation.bindings.shapes import list_returns, summarize_shapes
from patcher.merge.validation.versions import FileVersions, ScopeVersions, report_line
from patcher.semantic.bindings import get_last_name
from patcher.semantic.program import Program
from patcher.semantic.scopes import Scope, SourceModule
from patcher.semantic.sites import NodeSite, iter_sites
from patcher.syntax.nodes import DefinitionNode, FunctionNode, is_bare_string

_MAX_QUOTED_LINES = 5
_TEST_PATH = re.compile(r"(^|/)(tests?|testing)/")
"""An override in such a directory is a mock, which does not need the edit."""


def check_cross_file_interference(file: FileVersions) -> Iterator[Diagnostic]:
    if file.trees.base is file.trees.ours:
        return
    for versions in file.edited_scopes:
        is_edited = versions.result.raw_text != versions.ours.raw_text
        if versions.result.symbol and is_edited and _edits_code(versions):
            yield from _check_added_overrides(file, versions)
            yield from _check_edited_references(file, versions)

    side = compare_their_side(file)
    reported = set()
    for pair in side.pairs:
        if pair.scopes.other and pair.scopes.other.raw_text == pair.scopes.result.raw_text:
            continue  # the target already has this code
        key = pair.scopes.result, get_last_name(pair.own.node)
        if key not in reported and (diagnostic := _check_dependency(pair, side)):
            reported.add(key)
            yield diagnostic


def _edits_code(versions: ScopeVersions) -> bool:
    """Return whether the merge changes more of the scope than comments, docstrings and layout."""
    our_lines, lines = ([line.text for line in s.lines] for s in (versions.ours, versions.result))
    return our_lines != lines


def _check_added_overrides(file: FileVersions, versions: ScopeVersions) -> Iterator[Diagnostic]:
    """Report the target's new overrides of the edited method that never call it."""
    resolver = get_resolver(file.trees.result)
    method = get_definition(versions.result, resolver)
    owner, name = method.parent, method.node.name
    if not (versions.result.is_function and owner and owner.is_class):
        return
    excerpts = []
    for subclass in list_subclasses(owner, resolver):
        override = next((b.node for b in subclass.bindings.get(name, ())), None)
        if not isinstance(override, FunctionNode) or _calls_inherited_method(override):
            continue
        if _TEST_PATH.search(subclass.module.path):
            continue
        ancestors = resolver.get_hierarchy(subclass).resolved_classes[1:]
        is_direct = next(scope for scope in ancestors if name in scope.bindings) is owner
        if is_direct and not _defines_method(file.trees.theirs, subclass, name):
            header = subclass.module.source.lines[override.lineno - 1].strip()
            excerpts.append(f"{subclass.module.path}: {subclass.symbol}: {header}")
    if excerpts:
        line = next(iter(versions.their_new_lines), None)
        excerpt = "\n".join(sorted(excerpts)[:_MAX_QUOTED_LINES])
        yield report_line(codes.OVERRIDE_ADDED, versions.result, line, name=name, excerpt=excerpt)


def _calls_inherited_method(override: FunctionNode) -> bool:
    """Return whether `override` has `super().NAME` or `Class.NAME` for its own name."""
    return any(
        isinstance(node, ast.Attribute)
        and node.attr == override.name
        and re.match(r"super$|_*[A-Z]", get_last_name(node.value))
        for node in ast.walk(override)
    )


def _defines_method(files: Files, subclass: Scope, method_name: str) -> bool:
    """Return whether a class of `files` with the name of `subclass` defines `method_name`."""
    program, class_name = get_resolver(files).program, subclass.node.name
    regex = rf"class {class_name}\b"
    module = program.get_module_at(subclass.module.path)
    is_in_same_file = module and re.search(regex, module.source.text)
    modules = (
        [module]
        if module and is_in_same_file
        else program.search_modules(f"class {class_name}", regex, subclass.module)
    )
    return any(
        method_name in site.scope.get_child_scope(site.node).bindings
        for candidate in modules
        for site in iter_sites(candidate, candidate.source.find_matching_lines(regex))
        if isinstance(site.node, ast.ClassDef) and site.node.name == class_name
    )


def _check_edited_references(file: FileVersions, versions: ScopeVersions) -> Iterator[Diagnostic]:
    """Report if the target dropped all references to the edited definition or to its class."""
    definition: Scope | None = get_definition(versions.result, get_resolver(file.trees.result))
    while definition and definition.parent:
        if excerpt := _find_dropped_reference(file, definition):
            line, name = next(iter(versions.their_new_lines), None), definition.node.name
            yield report_line(codes.UNREFERENCED, versions.result, line, name=name, excerpt=excerpt)
            return
        definition = definition.parent


def _find_dropped_reference(file: FileVersions, definition: Scope) -> str:
    """Return a line of the base that refers to `definition`, if the target has no such line."""
    name, near = definition.node.name, definition.module
    if name.startswith("__") and name.endswith("__"):
        return ""
    ours, base = (get_resolver(files).program for files in (file.trees.ours, file.trees.base))
    if _find_reference([ours.get_module_at(near.path)], name) or _has_external_call(
        ours, name, near
    ):
        return ""
    regex = _build_use_regex(name)
    if _find_reference(ours.search_modules(name, regex, near), name):
        return ""
    return _find_reference(base.search_modules(name, regex, near), name)


def _build_use_regex(name: str) -> str:
    """Match `name` except where it is defined. The regex starts with a literal, for speed."""
    return rf"{name}\b(?<!\w{name})(?<!def {name})(?<!class {name})"


def _has_external_call(program: Program, name: str, near: SourceModule) -> bool:
    """Return whether another file has a line that clearly calls `name`, without parsing it."""
    call = re.compile(rf"[ \t]*(return |[\w., ]+ = )?(await )?[\w.()]*\b{name}\(".encode())
    use = re.compile(_build_use_regex(name).encode())
    return any(
        call.match(content, content.rfind(b"\n", 0, match.start()) + 1)
        for path, content in program.iter_candidate_files(name, near)
        if path != near.path
        for match in use.finditer(content)
    )


def _find_reference(modules: Iterable[SourceModule | None], name: str) -> str:
    """Return the path and text of a line in `modules` that uses `name`, or an empty string."""
    for module in filter(None, modules):
        for site in iter_sites(module, module.source.find_matching_lines(_build_use_regex(name))):
            if _is_reference(site, name):
                return f"{module.path}: {module.source.lines[site.node.lineno - 1].strip()}"
    return ""


def _is_reference(site: NodeSite, name: str) -> bool:
    """Return whether `site` uses `name` outside its definition. A plain import is no use."""
    match site.node:
        case ast.Name(word, ast.Load()) | ast.Attribute(_, word, ast.Load()):
            is_match = word == name
        case ast.alias(word, str(alias)):
            is_match = word == name and alias != name
        case ast.Constant(str(text)):  # as in `getattr` or a registry of dotted names
            is_match = bool(re.fullmatch(rf"([\w.]+[.:])?{name}", text))
        case _:
            return False
    return is_match and not any(
        isinstance(parent, DefinitionNode) and parent.name == name and not _is_delegation(site)
        for _, parent in site.iter_child_parent_pairs()
    )


def _is_delegation(site: NodeSite) -> bool:
    """Return whether `site` is an attribute of another object than `self` or `cls`."""
    node = site.node
    return isinstance(node, ast.Attribute) and get_last_name(node.value) not in ("self", "cls")


def _check_dependency(pair: NodePair, side: SideComparison) -> Diagnostic | None:
    """Check the callee or the constant that the change newly uses at `pair`."""
    match pair.own.node:
        case ast.Call() if pair.is_new_use:
            return _check_callee(pair, side)
        case ast.Name(ctx=ast.Load()) | ast.Attribute(ctx=ast.Load()):
            return _check_constant(pair, side)
    return None


def _check_callee(pair: NodePair, side: SideComparison) -> Diagnostic | None:
    own = infer_callee(pair.own.node.func, pair.own.scope, side.own_resolver)
    result = own and infer_callee(pair.result.node.func, pair.result.scope, side.result_resolver)
    if not (own and result):
        return None
    callee, name = result.scope, result.scope.node.name
    is_local = callee.parent and callee.parent.parent and not callee.parent.is_class
    if not is_local and (excerpt := _find_dropped_reference(side.file, callee)):
        return pair.report(codes.UNREFERENCED, name=name, excerpt=excerpt)

    is_discarded = pair.result.parent and isinstance(pair.result.parent.node, ast.Expr)
    if is_discarded or own.scope.text == callee.text or callee.is_class or own.scope.is_class:
        return None
    old_constant, constant = map(_get_returned_constant, (own.scope, callee))
    if old_constant and constant and not ast.compare(old_constant, constant):
        excerpt = _quote_line(callee, callee.node.body[-1])
        return pair.report(codes.CONSTANT_CHANGED, name=f"{name}()", excerpt=excerpt)
    expected, actual = summarize_shapes(own.scope), summarize_shapes(callee)
    if actual.is_compatible_with(expected):
        return None
    old_lines = {_quote_line(own.scope, statement) for statement in list_returns(own.scope)}
    lines = [_quote_line(callee, statement) for statement in list_returns(callee)]
    new_lines = [line for line in lines if line not in old_lines]
    excerpt = "\n".join(new_lines[:_MAX_QUOTED_LINES]) or _quote_line(callee, callee.node)
    return pair.report(codes.RETURN_SHAPE_CHANGED, name=name, excerpt=excerpt)


def _get_returned_constant(function: Scope) -> ast.Constant | None:
    """Return the constant that `function` returns, if it does nothing else."""
    match [statement for statement in function.node.body if not is_bare_string(statement)]:
        case [ast.Return(ast.Constant() as constant)]:
            return constant
    return None


def _check_constant(pair: NodePair, side: SideComparison) -> Diagnostic | None:
    own = find_variable(pair.own.node, pair.own.scope, side.own_resolver)
    if own is None or own.is_local or not (expected := own.assigned_value):
        return None
    result = find_variable(pair.result.node, pair.result.scope, side.result_resolver)
    if result is None or not (actual := result.assigned_value):
        return None
    if _is_same_value(expected, actual, pair.result) or not pair.is_new_use:
        return None
    # The lines of a scope are the subject of `data_flow`.
    if pair.result.scope is result.scope:
        return None
    excerpt = _quote_variable(result)
    return pair.report(codes.CONSTANT_CHANGED, name=result.name, excerpt=excerpt)


def _is_same_value(expected: ast.expr, actual: ast.expr, reader: NodeSite) -> bool:
    """Return whether `reader` sees no difference between the two values of a constant."""
    parent = reader.parent.node if reader.parent else None
    match expected, actual, parent:
        case ast.Dict(), ast.Dict(), ast.Subscript(_, ast.Constant() as key):
            key_text = ast.unparse(key)
            return _index_entries(expected).get(key_text) == _index_entries(actual).get(key_text)
        case ast.Dict(), ast.Dict(), _:  # a registry may gain entries
            return _index_entries(expected).items() <= _index_entries(actual).items()
        case (
            ast.Set(old) | ast.List(old) | ast.Tuple(old),
            ast.Set(new) | ast.List(new) | ast.Tuple(new),
            _,
        ):
            old_items, new_items = list(map(ast.unparse, old)), list(map(ast.unparse, new))
            if isinstance(parent, ast.Compare) or isinstance(actual, ast.Set):
                return set(old_items) <= set(new_items)
            match parent:
                case ast.Subscript(_, ast.Constant(int(index))):
                    return old_items[index : index + 1] == new_items[index : index + 1]
            return old_items == new_items
    return ast.compare(expected, actual)


def _index_entries(mapping: ast.Dict) -> dict[str, str]:
    """Return the code of each value by that of its key, or by its own for `**mapping`."""
    entries = zip(mapping.keys, mapping.values, strict=True)
    return {ast.unparse(key or value): ast.unparse(value) for key, value in entries}


def _quote_variable(variable: Variable) -> str:
    statement = variable.scope.bindings[variable.name][0].statement
    lines = variable.scope.module.source.get_code(statement).splitlines()
    return "\n".join(lines[:_MAX_QUOTED_LINES])


def _quote_line(scope: Scope, statement: ast.stmt) -> str:
    return scope.module.source.lines[statement.lineno - 1].strip()
