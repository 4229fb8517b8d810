"""The result of a command for each set and file."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.serialization import (
    deserialize_diagnostic,
    serialize_diagnostics,
    wrap_stored_note,
)
from patcher.schemas import DiagnosticJson, FileResultJson, ReportJson, SetResultJson
from patcher.statuses import Status, get_worst_status


@dataclass
class FileResult:
    """What one set did to one of its files."""

    path: str
    """The file as the set names it."""
    status: Status
    targets: list[str] = field(default_factory=list)
    """The files of the tree that hold its change."""
    added: int = field(default=0, kw_only=True)
    removed: int = field(default=0, kw_only=True)
    diagnostics: list[Diagnostic] = field(default_factory=list, kw_only=True)

    @property
    def notes(self) -> Sequence[str]:
        """The message of each diagnostic."""
        return [diagnostic.message for diagnostic in self.diagnostics]

    def escalate_status(self, status: Status) -> None:
        """Set the status to `status` if that is more severe."""
        self.status = get_worst_status([self.status, status])

    def add_diagnostics(self, *diagnostics: Diagnostic) -> None:
        """Add each diagnostic that is new. A blocking one escalates the file's status.

        A diagnostic without a path gets the file's first target, or else the file's own path.
        """
        for diagnostic in diagnostics:
            located = diagnostic.locate(path=diagnostic.path or (self.targets or [self.path])[0])
            if located.status.is_blocking:
                self.escalate_status(located.status)
            if located not in self.diagnostics:
                self.diagnostics.append(located)

    def to_json(self) -> FileResultJson:
        return {
            "path": self.path,
            "status": self.status,
            "targets": list(self.targets),
            "notes": list(self.notes),
            "added": self.added,
            "removed": self.removed,
        }


@dataclass
class SetResult:
    """What one set did to a release."""

    name: str
    version: str
    status: Status
    files: list[FileResult] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list, kw_only=True)
    """Those about the whole set. Each file has its own."""

    @property
    def notes(self) -> Sequence[str]:
        """The message of each diagnostic about the whole set."""
        return [diagnostic.message for diagnostic in self.diagnostics]

    def add_diagnostics(self, *diagnostics: Diagnostic) -> None:
        """Add diagnostics about the whole set. They do not change its status."""
        self.diagnostics += diagnostics

    def without_transient_diagnostics(self) -> SetResult:
        kept = [diagnostic for diagnostic in self.diagnostics if not diagnostic.code.is_transient]
        return replace(self, diagnostics=kept)

    def to_json(self) -> SetResultJson:
        return {
            "name": self.name,
            "version": self.version,
            "status": self.status,
            "files": [file.to_json() for file in self.files],
            "notes": list(self.notes),
        }


@dataclass
class Report:
    """The result of a command on one release or tree."""

    upstream: str
    version: str
    tree: str | None = None
    sets: list[SetResult] = field(default_factory=list)
    written: bool = False
    diagnostics: list[Diagnostic] = field(default_factory=list, kw_only=True)
    """Those about the whole command. Each set and each file has its own."""

    @property
    def problems(self) -> Sequence[str]:
        """The reasons why the command requires an action from the user and exits with 1."""
        return [item.message for item in self.diagnostics if item.status.is_blocking]

    @property
    def notes(self) -> Sequence[str]:
        """The messages about the whole command that require no action."""
        return [item.message for item in self.diagnostics if not item.status.is_blocking]

    def add_diagnostics(self, *diagnostics: Diagnostic) -> None:
        """Add diagnostics about the whole command. A blocking one is a problem, else a note."""
        self.diagnostics = [*self.diagnostics, *diagnostics]

    def iter_diagnostics(self) -> Iterator[tuple[str | None, Diagnostic]]:
        """Yield every diagnostic of the report, with the name of its set if it has one."""
        yield from iter_set_diagnostics(self.sets)
        for diagnostic in self.diagnostics:
            yield None, diagnostic

    def to_json(self) -> ReportJson:
        return {
            "upstream": self.upstream,
            "version": self.version,
            "tree": self.tree,
            "sets": [result.to_json() for result in self.sets],
            "problems": list(self.problems),
            "notes": list(self.notes),
            "written": self.written,
            "diagnostics": serialize_diagnostics(self.iter_diagnostics()),
        }


def iter_set_diagnostics(sets: Iterable[SetResult]) -> Iterator[tuple[str, Diagnostic]]:
    """Yield the diagnostics of `sets` and of their files, each with the name of its set."""
    for result in sets:
        file_diagnostics = (diagnostic for file in result.files for diagnostic in file.diagnostics)
        for diagnostic in (*result.diagnostics, *file_diagnostics):
            yield result.name, diagnostic


def deserialize_sets(
    documents: Iterable[SetResultJson], diagnostics: Iterable[DiagnosticJson] = ()
) -> list[SetResult]:
    """Return the set results in `documents`. Each note becomes its entry of `diagnostics`."""
    entries = {(entry["set"], entry["message"]): entry for entry in diagnostics}

    def restore_diagnostics(
        set_name: str, document: SetResultJson | FileResultJson, path: str | None
    ) -> list[Diagnostic]:
        return [
            deserialize_diagnostic(entries[set_name, note])
            if (set_name, note) in entries
            else wrap_stored_note(note, document["status"], path)
            for note in document["notes"]
        ]

    def restore_file(set_name: str, document: FileResultJson) -> FileResult:
        path, targets = document["path"], document["targets"]
        return FileResult(
            path,
            document["status"],
            targets,
            added=document["added"],
            removed=document["removed"],
            diagnostics=restore_diagnostics(set_name, document, (targets or [path])[0]),
        )

    return [
        SetResult(
            document["name"],
            document["version"],
            document["status"],
            [restore_file(document["name"], file) for file in document["files"]],
            diagnostics=restore_diagnostics(document["name"], document, None),
        )
        for document in documents
    ]
