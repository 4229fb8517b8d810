"""The state of a stopped rebase, which its tree stores for `--continue` and `--abort`."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name
from packaging.version import Version

from patcher._util.json_parser import parse_json
from patcher.errors import BadInputError
from patcher.fs.paths import MAX_NAME_BYTES, describe_exceeded_path_limit, is_patchable_path
from patcher.fs.transaction import compute_digest
from patcher.fs.views import DirectoryFiles
from patcher.trees.rebase_guard import REBASE_STATE_PATH, read_rebase_state_file
from patcher.workflows.rebase.schema import FORMAT, RebaseStateJson


class ReplacedFile(NamedTuple):
    """A file of a set that the rebase has written."""

    original_content: bytes | None
    """None if the rebase created the file."""
    written_digest: str | None


@dataclass(frozen=True, kw_only=True)
class RebaseState:
    """The arguments of a rebase, where it stopped, and how to undo it."""

    upstream: str
    version: str
    reference: str | None
    sets_directory: str
    """An absolute path."""
    set_names: list[str]
    explicit_names: list[str]
    """The sets that the user named."""
    stopped_set_name: str = ""
    base_fingerprint: str = ""
    """The fingerprint of the edits of the sets before the stopped set."""
    has_conflict: bool = False
    """Whether the stopped set has a conflict, as opposed to needing a review."""
    overlapping_sets: tuple[str, ...] = ()
    """The sets that the stopped set overlaps."""
    replaced_files: Mapping[str, ReplacedFile] = frozendict()
    """By path in the sets directory."""
    has_resolutions: bool = False
    """Whether `--continue` has recorded the user's work, which `--abort` must then keep."""

    @classmethod
    def from_json(cls, document: RebaseStateJson) -> RebaseState:
        replaced_files = {
            path: ReplacedFile(None if hex_content is None else bytes.fromhex(hex_content), digest)
            for path, (hex_content, digest) in document.get("replaced", {}).items()
        }
        return cls(
            upstream=document["upstream"],
            version=document["version"],
            reference=document["reference"],
            sets_directory=document["patches"],
            set_names=document["sets"],
            explicit_names=document["named"],
            stopped_set_name=document.get("stopped_at", ""),
            base_fingerprint=document.get("start", ""),
            has_conflict=document.get("has_conflict", False),
            overlapping_sets=tuple(document.get("overlapping", ())),
            replaced_files=replaced_files,
            has_resolutions=document.get("has_resolutions", False),
        )

    def to_json(self) -> RebaseStateJson:
        return {
            "upstream": self.upstream,
            "version": self.version,
            "reference": self.reference,
            "patches": self.sets_directory,
            "sets": self.set_names,
            "named": self.explicit_names,
            "stopped_at": self.stopped_set_name,
            "start": self.base_fingerprint,
            "has_conflict": self.has_conflict,
            "overlapping": list(self.overlapping_sets),
            "replaced": {
                path: (None if content is None else content.hex(), digest)
                for path, (content, digest) in self.replaced_files.items()
            },
            "has_resolutions": self.has_resolutions,
            "format": FORMAT,
        }

    def to_edits(self) -> dict[str, bytes]:
        """Return the edit that writes this state to a tree."""
        return {REBASE_STATE_PATH: json.dumps(self.to_json(), indent=2).encode()}

    def with_replaced_files(self, edits: Mapping[str, bytes]) -> RebaseState:
        """Return a state that can also undo `edits`, which are about to be written to the sets."""
        current_files = DirectoryFiles(Path(self.sets_directory))
        replaced_files = dict(self.replaced_files)
        for path, content in edits.items():
            earlier = replaced_files.get(path)
            original_content = earlier.original_content if earlier else current_files.read(path)
            replaced_files[path] = ReplacedFile(original_content, compute_digest(content))
        return replace(self, replaced_files=replaced_files)


def read_rebase_state(root: Path) -> RebaseState | None:
    """Return the state of the rebase that has stopped in the tree at `root`, if there is one."""
    content = read_rebase_state_file(root)
    if content is None:
        return None
    try:
        document = parse_json(content, RebaseStateJson)
        if unknown_keys := json.loads(content).keys() - document.keys():
            raise ValueError(f"unknown key {min(unknown_keys)!r}")
        state = RebaseState.from_json(document)
        _validate_state(state)
    except ValueError as error:
        raise BadInputError(
            f"{root / REBASE_STATE_PATH} is damaged: {error}. "
            f"Move {root} elsewhere, and start the rebase again."
        ) from None
    return state


def _validate_state(state: RebaseState) -> None:
    """Raise `ValueError` unless the values that become paths are safe to use."""
    canonicalize_name(state.upstream, validate=True)
    Version(state.version)
    longest_name_length = max(map(len, state.sets_directory.split("/")))
    if "\0" in state.sets_directory or longest_name_length > MAX_NAME_BYTES:
        raise ValueError("'patches' is not a valid path")
    for path in state.replaced_files:
        if not is_patchable_path(path) or describe_exceeded_path_limit(os.fsencode(path)):
            raise ValueError(f"{path!r} is not a valid path inside the sets directory")
