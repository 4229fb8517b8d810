"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from vpatch.set_selection import complete_set_name

Sets = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="SET",
        help="The patch sets. Default: all in ./patches, or else the bundled ones.",
        autocompletion=complete_set_name,
    ),
]
ExistingOrNewSet = Annotated[
    str,
    typer.Argument(
        metavar="SET",
        help="An existing patch set, or the name of a new one.",
        autocompletion=complete_set_name,
    ),
]
Vllm = Annotated[
    str | None, typer.Option("--vllm", metavar="VERSION", help="A vLLM version, or 'latest'.")
]
Upstream = Annotated[
    str | None,
    typer.Option(
        "--upstream",
        metavar="SPEC",
        help="A release of any package: NAME==VERSION, or 'NAME @ URL' with a git or file URL.",
    ),
]
Tree = Annotated[
    Path | None,
    typer.Option("--tree", metavar="DIR", help="A checkout or unpacked release, used in place."),
]
PatchedTree = Annotated[
    Path | None,
    typer.Option(
        "--tree",
        "--out",
        metavar="DIR",
        help="The patched tree. Default: the working directory, or the only tree in build/.",
    ),
]
Python = Annotated[
    str | None,
    typer.Option(
        "--python", metavar="EXE", help="An interpreter whose installed packages are the target."
    ),
]
Bundled = Annotated[bool, typer.Option("--bundled", help="Also select the bundled sets.")]
Patches = Annotated[
    Path | None,
    typer.Option(
        "--patches", metavar="DIR", help="The directory of your sets. Default: ./patches."
    ),
]
OutputDirectory = Annotated[
    Path | None,
    typer.Option(
        "--out", metavar="DIR", help="The directory for the tree. Default: build/NAME-VERSION."
    ),
]
AcceptReview = Annotated[
    bool, typer.Option("--accept-review", help="Accept results whose status is 'review'.")
]
Strict = Annotated[
    bool,
    typer.Option("--strict", help="Fail if a set has a fault, even one that it has on its base."),
]
NoVerify = Annotated[
    bool, typer.Option("--no-verify", help="Record your edits even if they fail verification.")
]
RecordUrl = Annotated[
    bool,
    typer.Option(
        "--record-url", help="Record an archive's full URL in the set, not only its file name."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON document.")]
