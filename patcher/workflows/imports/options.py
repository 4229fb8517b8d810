"""The options of an import."""

from collections.abc import Sequence
from dataclasses import dataclass

from patcher.fs.paths import StrPath


@dataclass(frozen=True)
class ImportOptions:
    """The options that `import_patches` and `import_commits` share."""

    patches: StrPath | None = None
    """The sets directory."""
    requires: Sequence[str] = ()
    """The sets that the patches were made on top of."""
    exclude: Sequence[str] = ()
    """Glob patterns for the paths to omit."""
    add: bool = False
    """Add a diff to an existing set, instead of creating a set."""
    accept_review: bool = False
    """Record a patch even if its status is `review`."""
    keep_conflicts: bool = False
    """Record a patch that does not apply unchanged, for `rebase` to resolve."""
    keep_unshipped: bool = False
    """Keep changes to files that the release lacks, even if they look like another project's."""
    record_url: bool = False
    """Record an archive's URL as the base, instead of its file name."""
    strict: bool = False
    """Record nothing if a patch has a fault on its own base, even with `keep_conflicts`."""
