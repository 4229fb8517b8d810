"""A release with the in-memory edits made to it so far, and which set made each of them."""

from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from patcher._util.line_diff import diff_lines
from patcher.fs.views import Edits, Files, PatchedFiles
from patcher.ownership_map import OwnershipMap, RangeEdit
from patcher.syntax.source import ParseError, decode_source


class FileRevision(NamedTuple):
    """The content of one file before and after one set. None means that there is no file."""

    set_name: str
    before: bytes | None
    after: bytes | None
    is_by_rules: bool


@dataclass
class Workspace:
    """The state of a release after some sets. Every mapping is keyed by tree path."""

    pristine: Files
    edits: dict[str, bytes | None] = field(default_factory=dict)
    modes: dict[str, int] = field(default_factory=dict)
    history: dict[str, tuple[FileRevision, ...]] = field(default_factory=dict)
    """One revision for each set that changed the file, oldest first."""
    set_names: tuple[str, ...] = ()
    """The sets that have been applied, in order."""
    ownership: dict[str, OwnershipMap] = field(default_factory=dict)
    """The text that rules have written, in character offsets."""

    @property
    def files(self) -> PatchedFiles:
        """A view of the edited release. It is live: it reflects later writes."""
        return PatchedFiles(self.pristine, self.edits, self.modes)

    def copy(self) -> Workspace:
        return Workspace(
            pristine=self.pristine,
            edits=dict(self.edits),
            modes=dict(self.modes),
            history=dict(self.history),
            set_names=self.set_names,
            ownership=dict(self.ownership),
        )

    def write_files(self, edits: Edits) -> None:
        """Replace whole files, and shift their owned spans so that they cover the same text."""
        for path, content in edits.items():
            ownership = self.ownership.pop(path, None)
            if ownership and ownership.spans:
                with suppress(ParseError):  # a file that is not text has no character offsets
                    range_edits = _compute_character_edits(self.files.read(path), content)
                    self.ownership[path] = ownership.apply_edits(*range_edits)
            self.edits[path] = content

    def list_changed_paths(self, earlier: Workspace) -> list[str]:
        """Return the sorted paths whose content or executable bit differs from `earlier`."""
        new_entries = {
            *self.edits.items() - earlier.edits.items(),
            *self.modes.items() - earlier.modes.items(),
        }
        return earlier.files.list_differing_paths(self.files, {path for path, _ in new_entries})

    def find_sets_that_changed(self, *paths: str) -> set[str]:
        """Return the names of the sets that changed any of `paths`."""
        return {revision.set_name for path in paths for revision in self.history.get(path, ())}


def _compute_character_edits(
    old_content: bytes | None, new_content: bytes | None
) -> list[RangeEdit]:
    """Return the line diff of two versions of a file, in character offsets."""
    old_lines = decode_source(old_content or b"")[0].splitlines(keepends=True)
    new_lines = decode_source(new_content or b"")[0].splitlines(keepends=True)
    line_offsets = [0, *accumulate(map(len, old_lines))]
    return [
        RangeEdit(
            start=line_offsets[change.old.start],
            end=line_offsets[change.old.stop],
            length=sum(len(new_lines[index]) for index in change.new),
        )
        for change in diff_lines(old_lines, new_lines)
    ]
