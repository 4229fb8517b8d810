"""The four versions of a tree, a file and a scope in a merge, and the edits of each side."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from patcher._util.line_diff import diff_lines_anchored
from patcher.diagnostics import Diagnostic, DiagnosticCode
from patcher.fs.views import Files
from patcher.merge.diagnostics import create_diagnostic
from patcher.merge.validation.outline import LogicalLine, Scope, ScopeKey

type ScopeIndex = dict[ScopeKey, Scope]


class TreeVersions(NamedTuple):
    """The base, the target (`ours`), the base with the change (`theirs`), and the merged tree."""

    base: Files
    ours: Files
    theirs: Files
    result: Files


@dataclass(frozen=True, kw_only=True)
class FileVersions:
    """The scopes of a changed file, and of one file of the target that receives its edits."""

    trees: TreeVersions
    base: ScopeIndex
    ours: ScopeIndex
    theirs: ScopeIndex
    result: ScopeIndex
    is_same_file: bool
    """False if the edits were moved to another file, whose module scope is unrelated."""

    @property
    def is_one_sided(self) -> bool:
        """Whether the target left the file unchanged, and the result is the change's version."""
        base, ours, theirs, result = (
            index["", 0].source.text for index in (self.base, self.ours, self.theirs, self.result)
        )
        return ours == base and result == theirs

    @cached_property
    def edited_scopes(self) -> list[ScopeVersions]:
        """The scopes in all four versions that the change edits, or that the merge altered."""
        indexes = self.base, self.ours, self.theirs, self.result
        scopes = [
            ScopeVersions(*(index[key] for index in indexes))
            for key, scope in self.result.items()
            if all(key in index for index in indexes) and (scope.symbol or self.is_same_file)
        ]
        return [
            versions
            for versions in scopes
            if versions.theirs.raw_text != versions.base.raw_text
            or versions.result.raw_text != versions.ours.raw_text
        ]


@dataclass(frozen=True)
class ScopeVersions:
    """One module, class or function in each of the four versions."""

    base: Scope
    ours: Scope
    theirs: Scope
    result: Scope

    @property
    def is_one_sided(self) -> bool:
        """Whether the target left the scope unchanged, and the result is the change's version."""
        return (
            self.ours.raw_text == self.base.raw_text
            and self.result.raw_text == self.theirs.raw_text
        )

    @cached_property
    def our_new_lines(self) -> list[LogicalLine]:
        """The lines of the result that the target added or modified."""
        return list_added_lines(self.result, self.theirs)

    @cached_property
    def their_new_lines(self) -> list[LogicalLine]:
        """The lines of the result that the change added or modified."""
        return list_added_lines(self.result, self.ours)

    @cached_property
    def their_counterparts(self) -> dict[LogicalLine, LogicalLine]:
        """Maps each line of the result that is unchanged from `theirs` to that line."""
        return dict(match_equal_lines(self.result, self.theirs))


def report_line(
    code: DiagnosticCode, scope: Scope, line: LogicalLine | None, /, **arguments: object
) -> Diagnostic:
    """Return a diagnostic at `line` of the result's `scope`, or else at the scope's start."""
    line_number = line.line if line else getattr(scope.node, "lineno", 1)
    return create_diagnostic(
        code, path=scope.path, line=line_number, symbol=scope.symbol, **arguments
    )


def quote_lines(scope: Scope, lines: Iterable[LogicalLine]) -> str:
    """Return the first physical line of each of `lines`, for a diagnostic's detail.

    It has no line numbers, because conflict markers and later sets shift them.
    """
    return "\n".join(scope.source.lines[line.line - 1].strip() for line in lines)


def list_added_lines(scope: Scope, other: Scope) -> list[LogicalLine]:
    """Return the lines of `scope` that `other` lacks, except those that merely moved."""
    shared_lines = {line for line, _ in match_equal_lines(scope, other)}
    return [
        line
        for line in scope.lines
        if line not in shared_lines and scope.line_counts[line.text] > other.line_counts[line.text]
    ]


def match_equal_lines(first: Scope, second: Scope) -> Iterator[tuple[LogicalLine, LogicalLine]]:
    """Yield the pairs of lines that a line diff of the two scopes leaves unchanged."""
    changes = diff_lines_anchored(
        *([line.text for line in scope.lines] for scope in (first, second))
    )
    first_changed = {index for change in changes for index in change.old}
    second_changed = {index for change in changes for index in change.new}
    return zip(
        (line for index, line in enumerate(first.lines) if index not in first_changed),
        (line for index, line in enumerate(second.lines) if index not in second_changed),
        strict=True,
    )
