"""Run the validation checks on merged files, and attach each finding to a hunk."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import validation as codes
from patcher.fs.views import Files
from patcher.merge.merged_file import MergedFile, MergedHunk
from patcher.merge.repair.verifier import find_or_add_hunk
from patcher.merge.validation import conservation, data_flow, interference
from patcher.merge.validation.bindings.checker import check_bindings
from patcher.merge.validation.cross_file import check_cross_file_interference
from patcher.merge.validation.outline import index_scopes
from patcher.merge.validation.versions import FileVersions, ScopeIndex, TreeVersions, report_line
from patcher.statuses import Status
from patcher.syntax.nodes import get_line_range
from patcher.syntax.source import ParseError, decode_source, parse_source

type Check = Callable[[FileVersions], Iterable[Diagnostic]]

# A scope with a review is exempt from these: its diagnostic already says that the edit was altered.
_CONSERVATION_CHECKS: tuple[Check, ...] = (conservation.check_scope_contents,)
# These run on every scope without a conflict.
_SEMANTIC_CHECKS: tuple[Check, ...] = (
    data_flow.check_changed_definitions,
    interference.check_interference,
    check_bindings,
    check_cross_file_interference,
)


def validate_merged_files(trees: TreeVersions, merged_files: Mapping[str, MergedFile]) -> None:
    """Add a diagnostic to `merged_files`, given by tree path, for each check that an edit fails."""
    hunks_by_change: dict[str, dict[str, list[MergedHunk]]] = {}
    for tree_path, file in merged_files.items():
        for hunk in file.hunks:
            hunks_by_change.setdefault(hunk.change_path, {}).setdefault(tree_path, []).append(hunk)

    for change_path, hunks_by_target in hunks_by_change.items():
        targets = {path: _load_versions(trees, change_path, path) for path in hunks_by_target}
        hunks = [hunk for target_hunks in hunks_by_target.values() for hunk in target_hunks]
        diagnostics = [
            diagnostic
            for tree_path, versions in targets.items()
            if versions
            for diagnostic in _run_checks(versions, hunks, hunks_by_target[tree_path])
        ]
        if all(targets.values()) and not any(hunk.status.is_blocking for hunk in hunks):
            diagnostics += conservation.check_scope_existence(list(filter(None, targets.values())))
        for diagnostic in dict.fromkeys(diagnostics):
            file = merged_files[diagnostic.path or ""]
            hunk = find_or_add_hunk(file, diagnostic.line or 0, change_path=change_path)
            hunk.add_diagnostics(diagnostic)


def _run_checks(
    versions: FileVersions, all_hunks: list[MergedHunk], own_hunks: list[MergedHunk]
) -> Iterator[Diagnostic]:
    """Run the checks. `own_hunks` are those of the change's `all_hunks` in this target file."""

    def collect_symbols(*statuses: Status) -> set[str]:
        """Return the scopes from which or into which a hunk with one of `statuses` is merged."""
        sources = {hunk.base_symbol for hunk in all_hunks if hunk.status in statuses}
        lines = [hunk.line_indexes.start + 1 for hunk in own_hunks if hunk.status in statuses]
        # A function's scope includes the definitions nested in it.
        enclosing_functions = {
            scope.symbol
            for scope in versions.base.values()
            if scope.is_function and any(name.startswith(f"{scope.symbol}.") for name in sources)
        }
        destinations = {_find_symbol_at(versions.result, line) for line in lines}
        return sources | enclosing_functions | destinations

    for checks, exempt_symbols in (
        (_CONSERVATION_CHECKS, collect_symbols(Status.REVIEW, Status.CONFLICT)),
        (_SEMANTIC_CHECKS, collect_symbols(Status.CONFLICT)),
    ):
        for check in checks:
            try:
                diagnostics = list(check(versions))
            except RecursionError, ValueError:
                diagnostics = [report_line(codes.NOT_VALIDATED, versions.result["", 0], None)]
            yield from (item for item in diagnostics if (item.symbol or "") not in exempt_symbols)


def _find_symbol_at(scopes: ScopeIndex, line: int) -> str:
    """Return the innermost of `scopes`, which are in source order, that spans `line`."""
    symbols = [s.symbol for s in scopes.values() if s.symbol and line in get_line_range(s.node)]
    return symbols[-1] if symbols else ""


def _load_versions(trees: TreeVersions, change_path: str, tree_path: str) -> FileVersions | None:
    """Return None if a version does not parse, which verification reports."""

    def load_scopes(files: Files, path: str) -> ScopeIndex:
        return index_scopes(path, parse_source(decode_source(files.read(path) or b"")[0]))

    base_path = trees.base.to_tree_path(change_path)
    try:
        return FileVersions(
            trees=trees,
            base=load_scopes(trees.base, base_path),
            ours=load_scopes(trees.ours, tree_path),
            theirs=load_scopes(trees.theirs, base_path),
            result=load_scopes(trees.result, tree_path),
            is_same_file=tree_path == trees.ours.to_tree_path(change_path),
        )
    except ParseError:
        return None
