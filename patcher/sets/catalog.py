"""Find sets by name, the user's before the bundled ones, and select the sets of a command."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from patcher.errors import BadInputError, suggest_close_match
from patcher.fs.paths import StrPath
from patcher.sets.directory import get_sets_directory, lock_for_reading
from patcher.sets.manifest import MANIFEST_FILE_NAME, PatchSet, read_manifest
from patcher.sets.names import SERIES_FILE_NAME


def get_bundled_sets_directory() -> Path:
    """Return the directory of the sets that ship with vpatch, installed or in a checkout."""
    package_directory = Path(__file__).resolve().parent
    installed_directory = package_directory / "bundled"
    if installed_directory.is_dir():
        return installed_directory
    return package_directory.parents[1] / "patches"


class Catalog:
    """The sets in the user's directory and the bundled sets, each loaded on first use.

    The caller holds a lock on `directory` for as long as it loads sets.
    """

    def __init__(self, patches: StrPath | None = None, may_be_empty: bool = False) -> None:
        """`patches` is the user's directory. If given, it must have sets unless `may_be_empty`."""
        self._patches = patches
        self.directory = get_sets_directory(patches)
        bundled_directory = get_bundled_sets_directory()
        user_sets = _find_set_directories(self.directory)
        bundled_sets = _find_set_directories(bundled_directory)
        if patches and not user_sets:
            _check_empty_directory(patches, may_be_empty)
        self.user_set_names = list(user_sets)
        self.bundled_set_names = list(bundled_sets)
        self._set_directories = bundled_sets | user_sets
        self._series_path = (self.directory if user_sets else bundled_directory) / SERIES_FILE_NAME
        self._loaded_sets: dict[str, PatchSet] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._set_directories

    def reload(self) -> Catalog:
        """Return a new catalog of the same directory, with its current content."""
        return Catalog(self._patches, may_be_empty=True)

    def load_set(self, name: str, required_by: PatchSet | None = None) -> PatchSet:
        """Return the set `name`. If it does not exist, the error names the set `required_by`."""
        if name not in self:
            problem = f"There is no patch set named '{name}'."
            if required_by:
                problem = (
                    f"{required_by.directory / MANIFEST_FILE_NAME}: the set requires '{name}', "
                    "but there is no patch set of that name."
                )
            suggestion = suggest_close_match(name, self._set_directories)
            raise BadInputError(f"{problem}{suggestion} Run `vpatch list` to see the sets.")
        if name not in self._loaded_sets:
            self._loaded_sets[name] = read_manifest(self._set_directories[name])
        return self._loaded_sets[name]

    def is_bundled(self, patch_set: PatchSet) -> bool:
        return patch_set.directory.resolve().parent == get_bundled_sets_directory()

    def list_default_names(self) -> list[str]:
        """Return the user's sets, or the bundled ones if there is none, in order of the series."""
        default_names = self.user_set_names or self.bundled_set_names
        ordered_names = dict.fromkeys(self.read_series() + default_names)
        return [name for name in ordered_names if name in default_names]

    def register_set(self, set_directory: Path) -> None:
        """Load the set of that name from `set_directory` from now on, discarding a loaded copy."""
        self._set_directories[set_directory.name] = set_directory
        self._loaded_sets.pop(set_directory.name, None)

    def read_series(self) -> list[str]:
        """Return the set names in the series file, which is optional and gives their order."""
        if not self._series_path.is_file():
            return []
        lines = self._series_path.read_text("utf-8-sig", "replace").splitlines()
        names = []
        for line_number, line in enumerate(lines, 1):
            name = line.partition("#")[0].strip()
            if not name:
                continue
            if name not in self:
                raise BadInputError(
                    f"{self._series_path}:{line_number}: there is no patch set named {name!r}."
                    f"{suggest_close_match(name, self._set_directories)} "
                    "Correct or remove that line."
                )
            names.append(name)
        return names


@dataclass(frozen=True)
class Selection:
    """The sets that a command applies, and the catalog that has the sets that they require."""

    catalog: Catalog
    sets: tuple[PatchSet, ...]
    explicit_names: frozenset[str]
    """The sets that the user named, as opposed to those selected by default."""
    is_fallback: bool = False
    """Whether these are the bundled sets only because no others were found."""

    def list_user_sets(self) -> list[PatchSet]:
        return [patch_set for patch_set in self.sets if not self.catalog.is_bundled(patch_set)]

    def with_catalog(self, catalog: Catalog) -> Selection:
        """Return the selection with the same sets loaded from `catalog`."""
        patch_sets = tuple(catalog.load_set(patch_set.name) for patch_set in self.sets)
        return replace(self, catalog=catalog, sets=patch_sets)

    @contextmanager
    def lock(self) -> Iterator[Selection]:
        """Yield the selection reloaded. No command writes to its sets until the block ends."""
        with lock_for_reading(self.catalog.directory):
            yield self.with_catalog(self.catalog.reload())

    def check_not_fallback(self) -> None:
        """Raise if `is_fallback`, so that a wrong working directory cannot deploy other code."""
        if self.is_fallback:
            raise BadInputError(
                f"{self.catalog.directory.absolute()} contains no patch sets. Specify your "
                "directory with --patches. To use bundled sets, name them or add --bundled."
            )


def select_sets(
    names: Sequence[str] = (), patches: StrPath | None = None, bundled: bool = False
) -> Selection:
    """Select the sets `names`, from the directory `patches` (default ./patches) or bundled.

    Without `names`, select all sets in `patches`, or the bundled ones if it has none. With
    `bundled`, also select all bundled sets.
    """
    with lock_for_reading(get_sets_directory(patches)):
        catalog = Catalog(patches)
        selected_names = list(names) or catalog.list_default_names()
        if bundled:
            selected_names += catalog.bundled_set_names
        patch_sets = tuple(map(catalog.load_set, dict.fromkeys(selected_names)))
    is_fallback = not (names or catalog.user_set_names or bundled)
    return Selection(catalog, patch_sets, frozenset(names), is_fallback)


def _check_empty_directory(patches: StrPath, may_be_empty: bool) -> None:
    """Raise `BadInputError` unless `patches`, which has no sets, can be the sets directory."""
    problem = f"--patches {patches} contains no patch sets."
    if Path(patches, MANIFEST_FILE_NAME).exists():
        raise BadInputError(f"{problem} It is itself a set, so specify its parent directory.")
    if Path(patches).is_file() or not may_be_empty:
        raise BadInputError(f"{problem} Each set is a subdirectory with a {MANIFEST_FILE_NAME}.")


def _find_set_directories(parent: Path) -> dict[str, Path]:
    """Return the sets in `parent` by name, in order of name."""
    paths = sorted(parent.iterdir()) if parent.is_dir() else []
    return {path.name: path for path in paths if _resembles_set(path)}


def _resembles_set(path: Path) -> bool:
    """Return whether `path` is a set, even with a misnamed or missing manifest.

    Loading such a set fails, whereas skipping it would silently drop a change.
    """
    if not path.is_dir() or path.name.startswith("."):
        return False
    return any(
        child.name.lower().startswith(MANIFEST_FILE_NAME) or child.name == "rules.py"
        for child in path.iterdir()
    )
