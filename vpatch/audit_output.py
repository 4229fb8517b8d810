"""Format an audit as terminal text, or as annotations for a GitHub Actions workflow."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

from patcher.plugins.findings import Audit, CloneReport, Severity
from patcher.syntax.source import split_lines
from vpatch.output import shorten_path
from vpatch.terminal import colorize

_MAX_DIFF_LINES = 24
_SEVERITY_COLORS = frozendict({Severity.ERROR: "red", Severity.WARNING: "yellow"})


def iter_text_lines(report: Audit) -> Iterator[str]:
    """Yield the copies, the warnings and last the errors, so that those stay on the screen."""
    if report.copies:
        yield f"Copies, compared with {report.upstream} {', '.join(report.searched)}:"
        for clone in report.copies:
            location = f"{_get_display_path(report, clone.path)}:{clone.line}"
            yield f"{location}: {clone.symbol}: {_describe_clone(clone)}"
        yield ""
    for finding in sorted(report.findings, key=lambda finding: finding.severity is Severity.ERROR):
        location = f"{_get_display_path(report, finding.path)}:{finding.line}"
        severity = colorize(finding.severity, _SEVERITY_COLORS[finding.severity])
        yield f"{location}: {severity}: {finding.message} [{finding.kind}]"
        if finding.change:
            yield textwrap.indent(_truncate_diff(finding.change), "    ")
    yield _format_summary(report)


def iter_github_annotations(report: Audit) -> Iterator[str]:
    """Yield a workflow command for each finding. Errors come first, as GitHub limits the number."""
    for finding in sorted(
        report.findings, key=lambda finding: finding.severity is Severity.WARNING
    ):
        file = _escape_property(_get_display_path(report, finding.path))
        title = _escape_property(
            f"{report.upstream} {report.version}: {finding.symbol or finding.kind}"
        )
        message = _escape_data(f"{finding.message}\n{_truncate_diff(finding.change)}".rstrip())
        yield f"::{finding.severity} file={file},line={finding.line},title={title}::{message}"
    yield _format_summary(report)


def _describe_clone(clone: CloneReport) -> str:
    if clone.change:
        upstream_state = f"upstream +{clone.upstream_added} -{clone.upstream_removed}"
    else:
        upstream_state = "removed upstream" if clone.is_gone else "up to date"
    return (
        f"from {clone.origin} of {clone.base}; {clone.lines} lines, "
        f"plugin +{clone.added} -{clone.removed}, {upstream_state}"
    )


def _format_summary(report: Audit) -> str:
    error_count = len(report.errors)
    warning_count = len(report.findings) - error_count
    stale_count = sum(1 for clone in report.copies if clone.change or clone.is_gone)
    since = f", since {report.since}" if report.since else ""
    return (
        f"{report.upstream} {report.version}{since}: errors {error_count}, "
        f"warnings {warning_count}, copies {len(report.copies)} ({stale_count} stale)."
    )


def _truncate_diff(diff: str) -> str:
    lines = split_lines(diff)
    text = "".join(lines[:_MAX_DIFF_LINES])
    if len(lines) > _MAX_DIFF_LINES:
        text += f"... and {len(lines) - _MAX_DIFF_LINES} more lines. Use --json for the whole diff."
    return text.rstrip()


def _get_display_path(report: Audit, relative_path: str) -> str:
    return shorten_path(str(Path(report.root, relative_path)))


def _escape_data(text: str) -> str:
    """Escape `text` for the message of a workflow command."""
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _escape_property(text: str) -> str:
    """Escape `text` for a property of a workflow command."""
    return _escape_data(text).replace(":", "%3A").replace(",", "%2C")
