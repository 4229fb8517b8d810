"""Write the results of a matrix as JSON, JUnit XML, Markdown and HTML."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path

from compat_matrix.cells import MatrixResults
from compat_matrix.reports.junit import render_junit
from compat_matrix.reports.markdown import render_markdown
from compat_matrix.reports.page import render_page
from compat_matrix.schema import serialize_results
from patcher import NeedsPersonError
from patcher.fs.atomic import replace_atomically

RESULTS_FILE_NAME = "results.json"
PAGE_FILE_NAME = "index.html"
_MARKER_FILE_NAME = ".vpatch-matrix"
"""Marks a directory whose reports vpatch wrote, and may therefore overwrite."""


def _render_json(results: MatrixResults) -> str:
    return json.dumps(serialize_results(results), indent=1)


_RENDERERS: Mapping[str, Callable[[MatrixResults], str]] = frozendict(
    {
        RESULTS_FILE_NAME: _render_json,
        "junit.xml": render_junit,
        "summary.md": render_markdown,
        PAGE_FILE_NAME: render_page,
    }
)


def prepare_output_directory(output_directory: Path) -> None:
    """Create `output_directory`. Raise `NeedsPersonError` if a report would replace a user's file.

    Call this before a run, which can take hours, so that it fails early.
    """
    if not (output_directory / _MARKER_FILE_NAME).exists():
        for file_name in _RENDERERS:
            if (output_directory / file_name).exists():
                raise NeedsPersonError(
                    f"{output_directory / file_name}: `vpatch matrix` did not write this file, "
                    "and would overwrite it. Name another directory with --out."
                )
    output_directory.mkdir(parents=True, exist_ok=True)


def write_reports(results: MatrixResults, output_directory: Path) -> None:
    prepare_output_directory(output_directory)
    (output_directory / _MARKER_FILE_NAME).touch()
    for file_name, render in _RENDERERS.items():
        with replace_atomically(output_directory / file_name) as staged_file:
            staged_file.write_text(render(results), encoding="utf-8", errors="replace")
