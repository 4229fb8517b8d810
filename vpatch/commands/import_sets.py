"""`vpatch import`."""

from pathlib import Path
from typing import Annotated

import typer

import patcher
from patcher.errors import BadInputError
from patcher.report import Report
from patcher.statuses import Status
from vpatch import options
from vpatch.output import finish_command, is_rejected_by_strict
from vpatch.progress import TerminalProgress

Sources = Annotated[
    list[str],
    typer.Argument(metavar="FILE|RANGE", help="Patch files, or with --repo a range of commits."),
]
SetName = Annotated[
    str | None,
    typer.Option(
        "--name",
        metavar="SET",
        help="The set's name, or with --repo a prefix for the names. Default: the file's name.",
    ),
]
Repository = Annotated[
    Path | None, typer.Option("--repo", metavar="DIR", help="A git clone of your fork.")
]
UpstreamSpecs = Annotated[
    list[str] | None,
    typer.Option(
        "--upstream",
        metavar="SPEC",
        help="The base release: NAME==VERSION, 'NAME @ URL', or a NAME or range to search. "
        "Repeat it for each upstream that the patch changes.",
    ),
]
BaseTree = Annotated[
    Path | None,
    typer.Option(
        "--tree", metavar="DIR", help="The base as a checkout or unpacked release. Not modified."
    ),
]
RequiredSets = Annotated[
    list[str] | None,
    typer.Option("--requires", metavar="SET", help="A set that the patch depends on. Repeatable."),
]
ExcludedGlobs = Annotated[
    list[str] | None,
    typer.Option("--exclude", metavar="GLOB", help="Omit the paths that match. Repeatable."),
]
AddToExistingSet = Annotated[bool, typer.Option("--add", help="Add the diff to an existing set.")]
KeepConflicts = Annotated[
    bool,
    typer.Option(
        "--keep-conflicts", help="Record a patch that does not apply, to resolve it with rebase."
    ),
]
KeepUnshipped = Annotated[
    bool,
    typer.Option(
        "--keep-unshipped",
        help="Treat Python files that the release lacks as its own, not as another upstream's.",
    ),
]


def run_import(
    sources: Sources,
    set_name: SetName = None,
    repository: Repository = None,
    vllm: options.Vllm = None,
    upstream_specs: UpstreamSpecs = None,
    tree: BaseTree = None,
    patches_directory: options.Patches = None,
    required_sets: RequiredSets = None,
    excluded_globs: ExcludedGlobs = None,
    add_to_existing_set: AddToExistingSet = False,
    accept_review: options.AcceptReview = False,
    strict: options.Strict = False,
    keep_conflicts: KeepConflicts = False,
    keep_unshipped: KeepUnshipped = False,
    record_url: options.RecordUrl = False,
    as_json: options.Json = False,
) -> None:
    """Create sets from patch files, or from the commits of a fork.

    Example: vpatch import fix.patch --name my-fix --vllm 0.16.0

    Example: vpatch import --repo ~/vllm v0.16.0..my-branch
    """
    targets = _list_targets(vllm, upstream_specs or [], tree)
    if repository is not None and (len(sources) > 1 or len(targets) > 1 or add_to_existing_set):
        raise BadInputError(
            "--repo takes one range and at most one release, and cannot be combined with --add. "
            "Import each range with a separate command."
        )
    import_options = patcher.ImportOptions(
        patches=patches_directory,
        requires=required_sets or (),
        exclude=excluded_globs or (),
        add=add_to_existing_set,
        accept_review=accept_review,
        strict=strict,
        keep_conflicts=keep_conflicts,
        keep_unshipped=keep_unshipped,
        record_url=record_url,
    )
    with TerminalProgress() as progress:
        if repository is None:
            patch_files = [Path(source) for source in sources]
            report = patcher.import_patches(
                patch_files, targets, name=set_name, options=import_options, progress=progress
            )
        else:
            report = patcher.import_commits(
                repository,
                sources[0],
                targets[0] if targets else None,
                prefix=set_name,
                options=import_options,
                progress=progress,
            )
    closing_line = _format_closing_line(report, patches_directory or Path("patches"))
    finish_command(report, as_json, closing_line, verbose=True)


def _list_targets(
    vllm: str | None, upstream_specs: list[str], tree: Path | None
) -> list[patcher.Tree | str]:
    """Return the base of each upstream. The first release, if any, is the version of `tree`."""
    specs = upstream_specs if vllm is None else [f"vllm=={vllm}", *upstream_specs]
    if tree is None:
        return list(specs)
    return [patcher.Tree(tree, specs[0] if specs else None), *specs[1:]]


def _format_closing_line(report: Report, patches_directory: Path) -> str:
    if not report.problems:
        return f"Imported to {patches_directory}. Port it to another release with `vpatch rebase`."
    if report.written:
        release_spec = f"{report.upstream}=={report.version}"
        return f"Imported unresolved. Resolve it with `vpatch rebase --upstream {release_spec}`."
    if is_rejected_by_strict(report):
        return "Nothing was written."
    statuses = {result.status for result in report.sets}
    if statuses == {Status.UPSTREAMED}:
        return ""
    actions = ["Name the release that the patch was made on"]
    if Status.CONFLICT not in statuses:
        actions.append("add --accept-review if the result is correct")
    actions.append("or add --keep-conflicts and resolve it with `vpatch rebase`")
    return f"Nothing was written. {', '.join(actions)}."
