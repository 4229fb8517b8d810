"""The entry point: register the commands, and turn expected errors into exit codes."""

import gc
import io
import sys
from collections.abc import Callable
from typing import Annotated, NoReturn
lazy from importlib import metadata

import typer

from patcher.errors import EnvironmentFailedError, VpatchError
from vpatch.commands import (
    adopt,
    apply,
    audit,
    backport,
    build,
    cache,
    capture,
    diff,
    edit,
    export,
    import_sets,
    list_sets,
    matrix,
    merge,
    rebase,
    refresh,
    revert,
    show,
    status,
)
from vpatch.output import print_json
from vpatch.terminal import echo

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
_COMMANDS: dict[str, Callable[..., None]] = {
    "apply": apply.run_apply,
    "diff": diff.run_diff,
    "list": list_sets.run_list,
    "show": show.run_show,
    "status": status.run_status,
    "revert": revert.run_revert,
    "import": import_sets.run_import,
    "rebase": rebase.run_rebase,
    "edit": edit.run_edit,
    "capture": capture.run_capture,
    "export": export.run_export,
    "merge": merge.run_merge,
    "backport": backport.run_backport,
    "build": build.run_build,
    "matrix": matrix.run_matrix_command,
    "audit": audit.run_audit,
    "refresh": refresh.run_refresh,
    "adopt": adopt.run_adopt,
    "cache": cache.run_cache,
}
for name, function in _COMMANDS.items():
    app.command(name)(function)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        echo(f"vpatch {metadata.version('vpatch')}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    """Maintain changes to vLLM as patch sets, and apply them to any release.

    Example: vpatch apply --vllm 0.16.0

    Exit codes: 0 success; 1 manual action required; 2 invalid input; 3 network, disk or git
    failure.
    """


def main() -> None:
    gc.disable()  # the engine runs the collector itself, between sets
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for file names that are not UTF-8
    try:
        app(prog_name="vpatch")
    except VpatchError as error:
        _exit_with_error(error)
    except OSError as error:
        _exit_with_error(_wrap_os_error(error))
    finally:
        gc.freeze()  # or the final collection would spend seconds on freeing syntax trees


def _wrap_os_error(error: OSError) -> EnvironmentFailedError:
    # For a rename or a link, `filename2` is the destination.
    location = f"{error.filename2 or error.filename}: " if error.filename else ""
    return EnvironmentFailedError(
        f"{location}{error.strerror or error}. "
        "Check the path, its permissions and the free space, then run the command again."
    )


def _exit_with_error(error: VpatchError) -> NoReturn:
    echo(f"error: {error}", err=True)
    if "--json" in sys.argv:
        print_json({"error": str(error)})
    sys.exit(error.exit_code)
