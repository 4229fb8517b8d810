"""Run the checks on the lines that a change can affect, and keep the faults that are new."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from copy import copy
from functools import cache
from types import UnionType
from typing import Any

from patcher._util.line_diff import diff_lines
from patcher._util.operation_cache import operation_scope
from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import verify as codes
from patcher.fs.views import Files
from patcher.semantic.program import Program
from patcher.semantic.resolver import Resolver
from patcher.semantic.scopes import SourceModule
from patcher.semantic.sites import NodeSite, find_site, iter_sites
from patcher.syntax.imports import ImportNode
from patcher.syntax.nodes import FunctionNode, get_line_range, overlaps_lines
from patcher.syntax.source import ParseError, compile_without_warnings, decode_source, parse_source
from patcher.verify.breaking_changes import AffectedName, iter_affected_names
from patcher.verify.checks import (
    attributes,
    calls,
    enums,
    handlers,
    imports,
    names,
    overrides,
    results,
    returns,
    stores,
    structure,
    usages,
)
from patcher.verify.class_dependents import iter_class_dependents
from patcher.verify.faults import CheckFinding, Fault, FaultKind, FaultSeverity
from patcher.verify.target_python import find_new_syntax_faults

type Check = Callable[[NodeSite, Resolver], Iterator[CheckFinding]]
type _NodeTypesByCheck = Mapping[Check, type | UnionType]

# These read only one file, so they are cheap enough to run on the whole of each changed function.
_FILE_CHECKS: _NodeTypesByCheck = frozendict(
    {
        names.check_name: ast.Name | ast.Constant,
        structure.check_structure: ast.Dict | ast.stmt | ast.Module,
    }
)
# These may parse other modules, so they run only on changed lines and on uses of affected names.
_PROGRAM_CHECKS: _NodeTypesByCheck = frozendict(
    {
        imports.check_import: ast.alias,
        attributes.check_attribute: ast.Attribute,
        attributes.check_reflection: ast.Call,
        stores.check_store: ast.Attribute,
        stores.check_undeclared_store: ast.Attribute,
        calls.check_call: ast.Call,
        usages.check_result_usage: ast.Call,
        usages.check_called_attribute: ast.Call,
        usages.check_uncalled_function: ast.Attribute | ast.Name,
        overrides.check_override: FunctionNode,
        overrides.check_abstract_methods: ast.ClassDef,
        enums.check_enum_values: ast.ClassDef,
        handlers.check_handlers: ast.Try | ast.TryStar,
        results.check_unpacking: ast.Assign,
        returns.check_returns: FunctionNode,
    }
)
_BLOCK_TYPES = FunctionNode | ast.ClassDef | ast.Try | ast.TryStar


@operation_scope()
def find_new_faults(
    old_files: Files, new_files: Files, changed_paths: Collection[str], *, is_merge: bool = False
) -> list[Fault]:
    """Return the faults that `new_files` has and `old_files` lacks, due to `changed_paths`.

    With `is_merge`, include the findings that an author could have written on purpose.
    """
    verifier = _ChangeVerifier(old_files, new_files, is_merge=is_merge)
    python_paths = [path for path in changed_paths if path.endswith(".py")]
    faults: list[Fault] = []
    for path in python_paths:
        try:
            for fault in verifier.iter_new_faults(path):
                faults.append(fault._replace(changed_path=path))
        except RecursionError:
            faults.append(_build_file_fault(path, codes.RECURSION_LIMIT.create()))
    parsable_paths = list(filter(verifier.new_program.get_module_at, python_paths))
    faults += find_new_syntax_faults(old_files, new_files, parsable_paths)
    # Several changed files can introduce the same fault.
    unique_faults = {fault._replace(changed_path=""): fault for fault in faults}
    return list(unique_faults.values())


class _ChangeVerifier:
    """Compares the findings of two versions of a tree."""

    def __init__(self, old_files: Files, new_files: Files, *, is_merge: bool) -> None:
        self._is_merge = is_merge
        self.old_program, self.new_program = Program(old_files), Program(new_files)
        self._old_resolver = Resolver(self.old_program)
        self._new_resolver = Resolver(self.new_program)

    def iter_new_faults(self, path: str) -> Iterator[Fault]:
        """Yield the faults that the change to `path` introduces, in that file and in others."""
        old_module = self.old_program.get_module_at(path)
        new_module = self.new_program.get_module_at(path)
        line_changes = diff_lines(
            old_module.source.lines if old_module else [],
            new_module.source.lines if new_module else [],
        )
        context_lines = _list_context_lines(change.new for change in line_changes)
        error = _find_compile_error(self.new_program.files, path, context_lines)
        if error and not _find_compile_error(self.old_program.files, path):
            diagnostic = codes.COMPILE_ERROR.create(line=error.line, reason=error.reason)
            yield _build_file_fault(path, diagnostic)
        if old_module and self.new_program.files.read(path) is None:
            yield from self._iter_faults_in_importers(old_module)
        if error or new_module is None:
            return

        changed_lines = [index + 1 for change in line_changes for index in change.new]
        yield from self._find_introduced_faults(new_module, changed_lines, context_lines)
        if old_module is not None:
            old_lines = _list_context_lines(change.old for change in line_changes)
            yield from self._iter_faults_in_dependents(old_module, new_module, old_lines)

    def _iter_faults_in_importers(self, deleted_module: SourceModule) -> Iterator[Fault]:
        name = deleted_module.name.rpartition(".")[2]
        regex = _build_usage_regex([AffectedName(name)])
        for importer in self.new_program.search_modules(name, regex, near=deleted_module):
            import_lines = {
                line
                for site in iter_sites(importer, importer.source.find_matching_lines(regex))
                if isinstance(site.node, ImportNode)
                for line in get_line_range(site.node)
            }
            yield from self._find_introduced_faults(importer, sorted(import_lines))

    def _iter_faults_in_dependents(
        self, old_module: SourceModule, new_module: SourceModule, old_lines: list[int]
    ) -> Iterator[Fault]:
        """Yield the faults in uses of the declarations that changed on `old_lines`."""
        affected_names = set(
            iter_affected_names(
                old_module.scope,
                new_module.scope,
                old_lines,
                self._old_resolver,
                self._new_resolver,
            )
        )
        # A search for `__init__` would match every class. Its callers name the class instead,
        # which is affected too.
        dependents = dict.fromkeys(
            dependent
            for affected in sorted(affected_names)
            if not affected.name.startswith("__")
            for dependent in self.new_program.search_modules(
                affected.search_text, _build_usage_regex([affected]), near=new_module
            )
        )
        regex = _build_usage_regex(affected_names)
        for module in dependents:
            yield from self._find_introduced_faults(
                module, module.source.find_matching_lines(regex)
            )
        for module, lines in iter_class_dependents(
            old_module.scope, new_module.scope, old_lines, self._old_resolver, self._new_resolver
        ):
            yield from self._find_introduced_faults(module, lines)

    def _find_introduced_faults(
        self, module: SourceModule, lines: list[int], context_lines: Iterable[int] = ()
    ) -> list[Fault]:
        """Return the faults whose finding occurs more often in `module` than in its old version.

        Upstream has faults of its own, and the checks have false positives.
        """
        faults = [
            fault
            for fault in _run_checks(module, lines, self._new_resolver, context_lines)
            if self._is_merge or fault.finding.severity is FaultSeverity.ERROR
        ]
        old_module = self.old_program.get_module_at(module.path)
        if not faults or old_module is None:
            return faults
        regex = _build_usage_regex({AffectedName(fault.finding.name) for fault in faults})
        old_counts = _count_findings(old_module, regex, self._old_resolver)
        new_counts = _count_findings(module, regex, self._new_resolver)
        return [
            fault
            for fault in faults
            if max(new_counts[fault.finding], 1) > old_counts[fault.finding]
        ]


def _count_findings(module: SourceModule, regex: str, resolver: Resolver) -> Counter[CheckFinding]:
    """Count the findings on the lines of `module` that match `regex`."""
    faults = _run_checks(module, module.source.find_matching_lines(regex), resolver)
    return Counter(fault.finding for fault in faults)


def _run_checks(
    module: SourceModule, lines: list[int], resolver: Resolver, context_lines: Iterable[int] = ()
) -> list[Fault]:
    """Run all checks on `lines`, and the file checks on the functions that span `context_lines`."""
    file_check_lines = {*lines, *context_lines}
    block_lines = sorted(file_check_lines)
    for site in iter_sites(module, sorted(context_lines)):
        if isinstance(site.node, FunctionNode):
            file_check_lines.update(get_line_range(site.node))

    faults: list[Fault] = []
    for site in iter_sites(module, sorted(file_check_lines)):
        checks, program_checks = _select_checks(site.node.__class__)
        # A deletion changes no line, but may remove a method, a handler or a `yield`.
        relevant_lines = block_lines if isinstance(site.node, _BLOCK_TYPES) else lines
        if program_checks and overlaps_lines(relevant_lines, site.node):
            checks += program_checks
        for check in checks:
            faults += (_locate_finding(finding, site, lines) for finding in check(site, resolver))
    return sorted(faults, key=_get_sort_key)


def _locate_finding(finding: CheckFinding, site: NodeSite, changed_lines: list[int]) -> Fault:
    """Return the fault for `finding`, which a check of `site` yielded."""
    module = site.scope.module
    if finding.nodes:
        changed_nodes = (node for node in finding.nodes if overlaps_lines(changed_lines, node))
        site = find_site(next(changed_nodes, finding.nodes[0]), module)
    line = getattr(site.node, "lineno", 0)
    source_line = module.source.lines[line - 1].strip() if line else ""
    return Fault(module.path, site.scope.symbol, source_line, finding, line)


def _get_sort_key(fault: Fault) -> tuple[int | str, ...]:
    finding = fault.finding
    return fault.line, fault.symbol, finding.kind, finding.name, finding.diagnostic.summary


@cache
def _select_checks(node_type: Any) -> tuple[tuple[Check, ...], ...]:
    """Return the file checks and the program checks that apply to `node_type`."""
    return tuple(
        tuple(check for check, node_types in table.items() if issubclass(node_type, node_types))
        for table in (_FILE_CHECKS, _PROGRAM_CHECKS)
    )


def _find_compile_error(
    files: Files, path: str, lines: list[int] | None = None
) -> ParseError | None:
    """Compile the file at `path`, skipping the functions that span none of `lines`, if given.

    The compiler rejects more than the parser, such as a repeated keyword or a stray `continue`.
    """
    try:
        text, _ = decode_source(files.read(path) or b"")
        tree = parse_source(text).tree
        compile_without_warnings(tree if lines is None else _stub_other_functions(tree, lines))
    except ParseError as error:
        return error
    return None


def _stub_other_functions(node: Any, lines: list[int]) -> Any:
    """Return a copy of `node` in which each function that spans none of `lines` is only `pass`.

    This hides no error on `lines`, because a function's body compiles independently of the others.
    """
    node_copy = copy(node)
    if isinstance(node, ast.Module | ast.ClassDef):
        node_copy.body = [_stub_other_functions(statement, lines) for statement in node.body]
    elif isinstance(node, FunctionNode) and not overlaps_lines(lines, node):
        node_copy.body = [ast.copy_location(ast.Pass(), node)]
    return node_copy


def _build_file_fault(path: str, diagnostic: Diagnostic) -> Fault:
    finding = CheckFinding(FaultKind.SYNTAX, "", diagnostic)
    return Fault(path, "", "", finding, diagnostic.line or 0, changed_path=path)


def _list_context_lines(index_ranges: Iterable[range]) -> list[int]:
    """Return the one-based lines of `index_ranges`. An empty range gives its two adjacent lines."""
    widened = (indexes or range(indexes.start - 1, indexes.start + 1) for indexes in index_ranges)
    return sorted({index + 1 for indexes in widened for index in indexes})


def _build_usage_regex(affected_names: Iterable[AffectedName]) -> str:
    """Return a regex for the uses of `affected_names` as whole words."""
    alternatives = []
    for affected in affected_names:
        # A literal prefix, with the word boundary as a lookbehind, makes the search much faster.
        literal = re.escape(affected.search_text)
        suffix = rf"(?<!def {literal})" if affected.affects_only_calls else r"(?!\w)"
        alternatives.append(rf"{literal}(?<!\w{literal}){suffix}")
    return "|".join(alternatives)
