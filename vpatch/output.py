"""Print reports as text or as JSON."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from textwrap import indent

import typer

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes.engine import SET_HAS_PREEXISTING_FAULT
from patcher.diagnostics.codes.merge import PREEXISTING_FAULT
from patcher.diagnostics.formatting import format_diagnostic
from patcher.report import FileResult, Report
from patcher.statuses import Status
from vpatch.terminal import colorize, echo, escape_line

STATUS_COLUMN_WIDTH = 12
_STATUS_COLORS = frozendict(
    {
        Status.APPLIED: "green",
        Status.UPSTREAMED: "cyan",
        Status.REVIEW: "yellow",
        Status.UNSUPPORTED: "yellow",
        Status.CONFLICT: "red",
    }
)
# A set's files start two columns after its name, and a file's diagnostics two columns later.
_FILE_INDENT = " " * (STATUS_COLUMN_WIDTH + 4)
_FILE_DIAGNOSTIC_INDENT = _FILE_INDENT + "  "


def print_json(document: Mapping[str, object]) -> None:
    echo(json.dumps(document, indent=2))


def finish_command(
    report: Report, as_json: bool, closing_line: str, *, err: bool = False, verbose: bool = False
) -> None:
    """Print `report`, then exit with code 1 if it has problems.

    Text output ends with `closing_line`, and goes to stderr if `err` is set. With `verbose`, it
    includes all diagnostics of files that applied cleanly, and otherwise only their faults.
    """
    if as_json:
        print_json(report.to_json())
    else:
        lines = [*_format_report(report, verbose), closing_line]
        echo("\n".join(line for line in lines if line), err=err)
    if report.problems:
        raise typer.Exit(1)


def format_result(
    title: str,
    status: Status,
    diagnostics: Iterable[Diagnostic],
    files: Sequence[FileResult],
    *,
    verbose: bool = False,
) -> list[str]:
    """Return the lines for one set or one commit: its status, its diagnostics and its files."""
    status_column = colorize(f"{status:<{STATUS_COLUMN_WIDTH}}", _STATUS_COLORS[status])
    lines = [f"  {status_column}{escape_line(title)}"]
    lines += format_diagnostics(diagnostics, _FILE_INDENT)
    path_width = max((len(file.path) for file in files), default=0)
    for file in files:
        path_column = f"{escape_line(file.path):<{path_width}}"
        lines.append(f"{_FILE_INDENT}{path_column}  {_format_file_status(file)}")
        diagnostics = file.diagnostics
        if not verbose and file.status is Status.APPLIED:
            diagnostics = [item for item in diagnostics if item.code == PREEXISTING_FAULT]
        lines += format_diagnostics(diagnostics, _FILE_DIAGNOSTIC_INDENT)
    return lines


def format_diagnostics(diagnostics: Iterable[Diagnostic], indentation: str = "") -> list[str]:
    return [indent(format_diagnostic(diagnostic), indentation) for diagnostic in diagnostics]


def format_problems(diagnostics: Iterable[Diagnostic]) -> list[str]:
    """Format those of `diagnostics` that require an action."""
    return format_diagnostics(item for item in diagnostics if item.status.is_blocking)


def format_notes(diagnostics: Iterable[Diagnostic]) -> list[str]:
    """Format those of `diagnostics` that require no action."""
    return format_diagnostics(item for item in diagnostics if not item.status.is_blocking)


def format_apply_failure(report: Report, accept_review: bool) -> str:
    """Return the closing line of a command that wrote nothing because its sets did not apply."""
    statuses = {
        result.status
        for distribution_report in list_distribution_reports(report)
        for result in distribution_report.sets
    }
    if Status.CONFLICT in statuses:
        action = "Resolve the conflicts with `vpatch rebase`, or name only the sets that apply."
    elif is_rejected_by_strict(report):
        action = "Correct the faults with `vpatch edit`."
    elif Status.REVIEW in statuses and not accept_review:
        action = "Review the result with `vpatch diff`, and add --accept-review if it is correct."
    else:
        action = (
            "`vpatch show SET` lists the releases that a set supports, and `vpatch rebase` "
            "ports it to another."
        )
    return f"Nothing was written. {action}"


def is_rejected_by_strict(report: Report) -> bool:
    return any(diagnostic.code == SET_HAS_PREEXISTING_FAULT for diagnostic in report.diagnostics)


def list_distribution_reports(report: Report) -> list[Report]:
    """Return `report`, followed for an installation by the reports of its other distributions."""
    return [report, *getattr(report, "others", ())]


def format_tree_paths(report: Report) -> str:
    """Return the distinct trees of `report` and of its other distributions, comma-separated."""
    paths = (shorten_path(item.tree) for item in list_distribution_reports(report))
    return ", ".join(dict.fromkeys(paths))


def shorten_path(path: str | None) -> str:
    """Return `path` relative to the working directory if it is below it, or else unchanged."""
    full_path = Path(path or "")
    if full_path.is_relative_to(Path.cwd()):
        return str(full_path.relative_to(Path.cwd()))
    return str(full_path)


def _format_report(report: Report, verbose: bool) -> list[str]:
    distribution_reports = list_distribution_reports(report)
    lines = []
    for distribution_report in distribution_reports:
        lines.append(f"{distribution_report.upstream} {distribution_report.version}".strip())
        for result in distribution_report.sets:
            title = f"{result.name} {result.version}"
            lines += format_result(
                title, result.status, result.diagnostics, result.files, verbose=verbose
            )
    lines += format_problems(report.diagnostics)  # these include the other distributions' problems
    for distribution_report in distribution_reports:
        lines += format_notes(distribution_report.diagnostics)
    return lines


def _format_file_status(file: FileResult) -> str:
    line_counts = f"+{file.added} -{file.removed}"
    if file.status is Status.APPLIED:
        return line_counts
    return f"{file.status} {line_counts}" if file.status is Status.REVIEW else file.status
