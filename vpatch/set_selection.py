"""Select patch sets from command line arguments."""

from pathlib import Path

import patcher
from vpatch.progress import print_notice
lazy from patcher.sets.catalog import Catalog, Selection


def select_sets(
    names: list[str] | None,
    patches_directory: Path | None,
    *,
    include_bundled: bool = False,
    allow_fallback: bool = True,
) -> Selection:
    """Return the sets `names`, or by default all sets in `patches_directory`.

    If that directory has none, fall back to the bundled sets with a notice, or without
    `allow_fallback` raise `BadInputError`.
    """
    selection = patcher.select_sets(names or (), patches_directory, include_bundled)
    if not allow_fallback:
        selection.check_not_fallback()
    if selection.is_fallback:
        directory = selection.catalog.directory.absolute()
        print_notice(f"{directory} contains no patch sets, so the bundled ones are used.")
    return selection


def complete_set_name(incomplete: str) -> list[str]:
    """Return the set names that start with `incomplete`, for shell completion."""
    catalog = Catalog()
    names = {*catalog.user_set_names, *catalog.bundled_set_names}
    return [name for name in names if name.startswith(incomplete) and name.isprintable()]
