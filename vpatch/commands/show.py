"""`vpatch show`."""

from typing import Annotated

import typer

import patcher
from vpatch import options
from vpatch.output import print_json
from vpatch.schema import serialize_set_details
from vpatch.set_selection import complete_set_name
from vpatch.terminal import echo, escape_line
lazy from patcher.sets.manifest import PatchSet
lazy from patcher.sets.steps import Step

_LABEL_WIDTH = len("Remove when: ")

SetName = Annotated[
    str, typer.Argument(metavar="SET", help="The patch set.", autocompletion=complete_set_name)
]


def run_show(
    set_name: SetName, patches_directory: options.Patches = None, as_json: options.Json = False
) -> None:
    """Show why a set exists, and which releases it supports.

    No code of the set is executed.

    Example: vpatch show recompute-forwarding
    """
    (patch_set,) = patcher.select_sets([set_name], patches_directory).sets
    if as_json:
        print_json(serialize_set_details(set_name, patch_set))
        return
    echo(escape_line(f"{set_name} {patch_set.version}: {patch_set.summary}") + "\n")
    if patch_set.why:
        echo(f"{patch_set.why}\n")
    for label, value in _list_fields(patch_set):
        if value:
            echo(f"{label + ':':<{_LABEL_WIDTH}}{escape_line(value)}")


def _list_fields(patch_set: PatchSet) -> list[tuple[str, str]]:
    return [
        ("Author", patch_set.author),
        ("Date", patch_set.date),
        ("Source", patch_set.source),
        ("Remove when", patch_set.remove_when),
        ("Requires", ", ".join(patch_set.requires)),
        ("Directory", str(patch_set.directory)),
        *(("Step", _format_step(step)) for step in patch_set.steps),
    ]


def _format_step(step: Step) -> str:
    clauses = [f"{step.file_name} for {step.requirement}"]
    if step.base:
        clauses.append(f"based on {step.base_from or step.base}")
    if step.replaces:
        clauses.append(f"replaces {', '.join(step.replaces)}")
    if step.requires:
        clauses.append(f"requires {', '.join(step.requires)}")
    return "; ".join(clauses)
