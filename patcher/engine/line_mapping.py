"""Keep the line numbers of diagnostics correct when later edits shift the lines of a file."""

from dataclasses import replace

from patcher._util.line_diff import diff_contents, map_line_number, split_byte_lines
from patcher.diagnostics import Diagnostic
from patcher.fs.views import Files
from patcher.report import FileResult


def remap_line(line: int, old_content: bytes | None, new_content: bytes | None) -> int | None:
    """Return the one-based line of `new_content` that corresponds to `line` of `old_content`.

    A replaced line maps into its replacement, and a deleted line to the line that follows it.
    Return None if either version of the file is missing or empty.
    """
    if not old_content or not new_content:
        return None
    if old_content == new_content:
        return line
    new_line = map_line_number(line, diff_contents(old_content, new_content))
    return min(new_line, len(split_byte_lines(new_content)))


def remap_diagnostic(diagnostic: Diagnostic, old_files: Files, new_files: Files) -> Diagnostic:
    """Return `diagnostic`, whose line refers to `old_files`, with its line in `new_files`."""
    path, line = diagnostic.path, diagnostic.line
    if path is None or line is None:
        return diagnostic
    old_content, new_content = old_files.read(path), new_files.read(path)
    if old_content == new_content:
        return diagnostic
    return replace(diagnostic, line=remap_line(line, old_content, new_content))


def remap_file_result(result: FileResult, old_files: Files, new_files: Files) -> FileResult:
    """Return a copy of `result` in which each diagnostic has its line in `new_files`."""
    return FileResult(
        result.path,
        result.status,
        list(result.targets),
        added=result.added,
        removed=result.removed,
        diagnostics=[
            remap_diagnostic(diagnostic, old_files, new_files) for diagnostic in result.diagnostics
        ],
    )
