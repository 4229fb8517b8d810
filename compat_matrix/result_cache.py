"""A disk cache of evaluated cells, keyed by a hash of everything that determines the result."""

import hashlib
import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import NamedTemporaryFile

import patcher
from compat_matrix.cells import Cell, Level
from compat_matrix.schema import parse_cached_cell, serialize_cached_cell
from patcher.fs.cache import get_cache_directory
from patcher.releases.config.settings import read_index_settings
from patcher.sets.catalog import Catalog
from patcher.sets.kernels import get_kernels_directory


class ResultCache:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        code_directories = [
            Path(patcher.__file__).parent,
            Path(__file__).parent,
            get_kernels_directory(),
        ]
        self._code_hashes = [_hash_directory(directory) for directory in code_directories]
        self._initial_set_hashes: dict[str, str] = {}
        """The hash of each set's directory when the set was first part of a cache key."""

    def get_entry_path(
        self, cell: Cell, set_names: Sequence[str], extra_inputs: Iterable[object] = ()
    ) -> Path:
        """Return the cache file for `cell`, which applies the sets `set_names`.

        `extra_inputs` are further values that determine the result. Each needs a stable `repr`.
        """
        set_inputs = []
        for name in self._list_with_requirements(set_names):
            if name not in self._initial_set_hashes:
                self._initial_set_hashes[name] = self._hash_set(name)
            is_user_set = name in self._catalog.user_set_names
            set_inputs.append((name, is_user_set, self._initial_set_hashes[name]))
        inputs = [
            read_index_settings().get_cache_key(cell.upstream),
            sys.version,
            cell.key,
            list(extra_inputs),
            self._code_hashes,
            self._catalog.read_series(),
            list(set_names),
            set_inputs,
        ]
        digest = hashlib.sha256(repr(inputs).encode()).hexdigest()
        return get_cache_directory("results", f"{digest}.json")

    def read(self, entry_path: Path) -> Cell | None:
        """Return the cached cell, or None if the entry is missing or corrupt."""
        try:
            return parse_cached_cell(entry_path.read_bytes())
        except FileNotFoundError, ValueError:
            return None

    def write(self, entry_path: Path, cell: Cell, set_names: Sequence[str]) -> None:
        """Store `cell`, unless another run with the same key could have a different result."""
        if cell.is_fault or cell.level is Level.DEVICE:
            return  # a fault can be transient, and the device is not part of the key
        if any(
            self._hash_set(name) != self._initial_set_hashes[name]
            for name in self._list_with_requirements(set_names)
        ):
            return  # a set was edited during the run, so the key no longer describes it
        entry_path.parent.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(
            "w", dir=entry_path.parent, suffix=".partial", delete=False
        ) as temporary_file:
            json.dump(serialize_cached_cell(cell), temporary_file)
        Path(temporary_file.name).replace(entry_path)

    def _hash_set(self, name: str) -> str:
        return _hash_directory(self._catalog.load_set(name).directory)

    def _list_with_requirements(self, set_names: Sequence[str]) -> list[str]:
        """Return `set_names` and the sets that they transitively require.

        Every step counts, whichever release it is for: the base of a diff is built from the sets
        that the diff required on the release that it was recorded on.
        """
        names = list(set_names)
        for name in names:  # the list grows during the iteration
            patch_set = self._catalog.load_set(name)
            step_requirements = (required for step in patch_set.steps for required in step.requires)
            for required in (*patch_set.requires, *step_requirements):
                if required not in names and required in self._catalog:
                    names.append(required)
        return names


def _hash_directory(directory: Path) -> str:
    """Return a hash of the paths and contents of the files in `directory`, without bytecode."""
    digest = hashlib.sha256()
    for file in sorted(directory.rglob("*")):
        relative_path = file.relative_to(directory)
        if file.is_file() and "__pycache__" not in relative_path.parts:
            digest.update(bytes(relative_path) + b"\0" + hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()
