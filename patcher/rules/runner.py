"""Run the rules of one rules file on a workspace in memory."""

import traceback
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path

from patcher._util.operation_cache import cache_per_operation
from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import rules as codes
from patcher.errors import BadInputError, VpatchError
from patcher.fs.views import Files
from patcher.ownership_map import OwnershipMap
from patcher.report import FileResult
from patcher.rules.anchor import Anchor
from patcher.rules.code import Code
from patcher.rules.declarations import Rule, UpstreamMarker, load_rules
from patcher.rules.errors import InvalidRuleError, MissingFileError, RuleConflictError
from patcher.rules.existing_code import iter_repeated_statements
from patcher.rules.file_editor import FileEditor, RuleContext, map_line
from patcher.rules.mismatch_reports import report_missing_file
from patcher.rules.pattern import CodePattern
from patcher.rules.pattern_matcher import find_matches
from patcher.rules.symbols import find_definitions
from patcher.statuses import Status
from patcher.syntax.source import ParsedSource, ParseError, decode_source, parse_source
from patcher.workspace import Workspace

_CACHED_MARKER_COUNT = 8


def run_rules(
    rules_path: Path,
    context: RuleContext,
    workspace: Workspace,
    skipped_indexes: Container[int] = (),
) -> Iterator[tuple[int, FileResult]]:
    """Apply each rule in `rules_path` to `workspace`, and then yield its index and its result.

    A rule that fails leaves `workspace` unchanged.
    """
    with _convert_rule_errors(rules_path, "the rules cannot be loaded"):
        rules = load_rules(rules_path)
    runner = _RuleRunner(context, workspace)
    for index, rule in enumerate(rules):
        if index not in skipped_indexes:
            with _convert_rule_errors(rules_path, f"rule {rule.name} failed"):
                result = runner.run_rule(rule)
            yield index, result


class _RuleRunner:
    """Runs successive rules, passing each file's latest parse from one to the next."""

    def __init__(self, context: RuleContext, workspace: Workspace) -> None:
        self._context = context
        self._workspace = workspace
        self._release_files = workspace.pristine
        self._sources_by_path: dict[str, ParsedSource] = {}

    def run_rule(self, rule: Rule) -> FileResult:
        import_path = self._select_path(rule)
        for marker in rule.markers:
            if result := self._check_marker(marker, rule, import_path):
                return result
        tree_path = self._release_files.to_tree_path(import_path)
        self._release_files.check_writable(tree_path)
        old_content = self._workspace.files.read(tree_path)
        editor = FileEditor(
            self._context,
            import_path,
            release_content=self._release_files.read(tree_path),
            initial_content=old_content,
            ownership=self._workspace.ownership.get(tree_path, OwnershipMap()),
            cached_source=self._sources_by_path.get(tree_path),
        )
        if failure := self._call_rule_function(rule, editor, tree_path):
            # The failed rule's edits are discarded, so the line must refer to the file before them.
            diagnostic = failure.with_arguments(rule=rule.name).locate(
                path=tree_path,
                line=failure.line and editor.to_initial_line(failure.line),
                symbol=failure.symbol or rule.symbol,
            )
            return FileResult(import_path, Status.CONFLICT, diagnostics=[diagnostic])

        new_content = editor.content
        diagnostics = [
            diagnostic.locate(path=tree_path)
            for diagnostic in (*editor.list_diagnostics(), *iter_repeated_statements(editor))
        ]
        if new_content is None or new_content == old_content:
            notes = [item for item in diagnostics if item.status is Status.UPSTREAMED]
            is_release_file = editor.is_created_by_rule and new_content == editor.release_content
            if notes or editor.has_upstreamed_import or is_release_file:
                return FileResult(import_path, Status.UPSTREAMED, [tree_path], diagnostics=notes)
            raise InvalidRuleError(
                f"it changed nothing in {tree_path}. If the release already has the change, "
                "pass a pattern that detects it as upstreamed=."
            )
        self._workspace.edits[tree_path] = new_content
        self._workspace.ownership[tree_path] = editor.ownership
        result = FileResult(import_path, Status.APPLIED, [tree_path])
        result.add_diagnostics(*diagnostics)
        return result

    def _call_rule_function(
        self, rule: Rule, editor: FileEditor, tree_path: str
    ) -> Diagnostic | None:
        """Return the conflict, or None if the edited file can be parsed and encoded."""
        try:
            file = Code(Anchor(editor), {})
            rule.function(file.symbol(rule.symbol) if rule.symbol else file)
            if editor.edits:
                self._sources_by_path[tree_path] = editor.source
            editor.check_encodable()
        except RuleConflictError as error:
            return error.diagnostic
        except MissingFileError:
            return report_missing_file(self._release_files, tree_path)
        except ParseError as error:
            code = codes.UNPARSABLE_RESULT if editor.edits else codes.UNPARSABLE_FILE
            return code.create(line=error.line, reason=error.reason)
        except UnicodeEncodeError as error:
            return codes.UNENCODABLE_CODE.create(encoding=error.encoding)
        return None

    def _select_path(self, rule: Rule) -> str:
        """Return the first of the rule's paths that defines its symbol, or else that exists.

        Existence alone is not enough, because a file often remains after its code has moved.
        """
        files = self._release_files
        existing_paths = [
            path for path in rule.paths if files.read(files.to_tree_path(path)) is not None
        ]
        if len(existing_paths) > 1:
            for path in existing_paths:
                source = _try_parse_file(files, files.to_tree_path(path))
                if source and find_definitions(source.tree, rule.symbol):
                    return path
        return (existing_paths or rule.paths)[0]

    def _check_marker(
        self, marker: UpstreamMarker, rule: Rule, import_path: str
    ) -> FileResult | None:
        """Return an `upstreamed` result if `marker` matches.

        Only the pristine release is searched, because code that a set added proves nothing.
        """
        tree_path = self._release_files.to_tree_path(marker.path or import_path)
        default_symbol = "" if marker.path else rule.symbol
        symbol = default_symbol if marker.symbol is None else marker.symbol
        source = _try_parse_file(self._release_files, tree_path)
        if not source or not (line := _find_first_match_line(marker.pattern, source, symbol)):
            return None
        diagnostic = codes.UPSTREAMED.create(
            path=tree_path,
            line=map_line(line, source.text, self._workspace.edits.get(tree_path)),
            symbol=symbol,
            pattern=marker.pattern,
        )
        return FileResult(import_path, Status.UPSTREAMED, [tree_path], diagnostics=[diagnostic])


def _try_parse_file(files: Files, path: str) -> ParsedSource | None:
    """Return None if the file cannot be parsed. A missing file parses as an empty one."""
    try:
        return parse_source(decode_source(files.read(path) or b"")[0])
    except ParseError:
        return None


# The rules of a set usually share one marker.
@cache_per_operation(maxsize=_CACHED_MARKER_COUNT)
def _find_first_match_line(pattern: CodePattern, source: ParsedSource, symbol: str) -> int | None:
    matches = find_matches(pattern, source, find_definitions(source.tree, symbol))
    return int(matches[0].nodes[0].lineno) if matches else None


@contextmanager
def _convert_rule_errors(rules_path: Path, summary: str) -> Iterator[None]:
    """Convert any exception from a rules file to a `BadInputError` with the line in that file."""
    try:
        yield
    except VpatchError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(rules_path)]
        line = lines[-1] if lines else None
        if isinstance(error, InvalidRuleError):
            reason = str(error)
        elif isinstance(error, SyntaxError) and error.filename == str(rules_path):
            line, reason = error.lineno, f"{error.msg}. Correct that line."
        else:
            reason = (
                f"{type(error).__name__}: {error}. Correct the rule, and run the command again."
            )
        location = f"{rules_path}:{line}" if line else rules_path
        raise BadInputError(f"{location}: {summary}: {reason}") from error
