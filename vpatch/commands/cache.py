"""`vpatch cache`."""

from collections.abc import Sequence
from typing import Annotated

import typer
lazy from rich.filesize import decimal as format_size

from vpatch import options
from vpatch.output import print_json
from vpatch.schema import serialize_cache
from vpatch.terminal import echo
lazy from patcher.fs.cache import get_cache_root
lazy from patcher.workflows.cache import CacheUsage, measure_or_clear_cache

Kinds = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="KIND", help="Kinds of entry, as this command lists them. Default: all."
    ),
]
Clear = Annotated[
    bool,
    typer.Option(
        "--clear", help="Delete the entries. 'trees' and 'installations' are deleted only if named."
    ),
]


def run_cache(kinds: Kinds = None, clear: Clear = False, as_json: options.Json = False) -> None:
    """Show the disk usage of the cache, or clear it.

    Exits with 1 if a kind was not cleared because another process is using it.

    Example: vpatch cache --clear wheels environments
    """
    usages = measure_or_clear_cache(kinds or (), clear)
    if as_json:
        print_json(serialize_cache(get_cache_root(), usages))
    else:
        _print_usages(usages, clear)
    if any(usage.is_in_use for usage in usages):
        raise typer.Exit(1)


def _print_usages(usages: Sequence[CacheUsage], is_clearing: bool) -> None:
    echo(str(get_cache_root()))
    for usage in usages:
        columns = f"{usage.name:<14}{usage.entry_count:>6}{format_size(usage.size):>12}"
        state_column = f"{_format_state(usage):<9}" if is_clearing else ""
        echo(f"  {columns}  {state_column}{usage.summary}")
    if is_clearing:
        echo(f"Freed {format_size(sum(usage.size for usage in usages if usage.is_cleared))}.")
    else:
        echo(f"Total: {format_size(sum(usage.size for usage in usages))}.")
    if kinds_in_use := ", ".join(usage.name for usage in usages if usage.is_in_use):
        echo(f"Another vpatch process uses {kinds_in_use}. Run the command again after it exits.")


def _format_state(usage: CacheUsage) -> str:
    if usage.is_cleared:
        return "cleared"
    return "in use" if usage.is_in_use else "kept"
