"""Merge the Python files that both sides changed, and render the edited trees as text."""

from collections.abc import Mapping
from typing import NamedTuple

from patcher.diagnostics.codes import merge as codes
from patcher.fs.views import Files
from patcher.merge.diagnostics import create_diagnostic
from patcher.merge.edit_script.driver import merge_trees
from patcher.merge.edit_script.recorder import EditResult
from patcher.merge.matching.tree_cache import TreeCache
from patcher.merge.merged_file import MergedFile, MergedHunk
from patcher.merge.tree.editor import RenderedModule
from patcher.merge.tree.statement_parser import parse_statement_tree
from patcher.merge.tree.statements import StatementNode
from patcher.statuses import Status
from patcher.syntax.source import SourceEncoding, decode_source, split_lines
from patcher.syntax.tokens import find_comments, strip_comments


class _FileFormat(NamedTuple):
    """The properties of a file that its statement tree does not have."""

    encoding_name: str
    newline: str
    has_final_newline: bool

    @classmethod
    def from_content(cls, content: bytes) -> _FileFormat:
        text, encoding = decode_source(content)
        return cls(encoding.name, encoding.newline, not text or text.endswith("\n"))


def merge_python_files(
    base_files: Files, their_contents: Mapping[str, bytes], our_files: Files
) -> dict[str, MergedFile]:
    """Merge `their_contents`, which are given by import path, into `our_files`.

    Return, by tree path, our version of each of those files and any other that an edit moved to.
    """
    trees = TreeCache(base_files, our_files)
    their_modules = {
        path: parse_statement_tree(text, path) for path, text in their_contents.items()
    }
    editor, results = merge_trees(trees, their_modules)
    change_paths = {
        trees.our_matching.target_of[trees.get_base_module(path)]: path for path in their_contents
    }
    results_by_module: dict[StatementNode, list[EditResult]] = {
        module: [] for module in change_paths
    }
    for result in results:
        results_by_module.setdefault(result.our_nodes[0].root, []).append(result)

    merged_files = {}
    for module, module_results in results_by_module.items():
        # A file that only receives moved code is not one of theirs, so it keeps its format.
        base = ours = theirs = our_files.read(module.path) or b""
        if change_path := change_paths.get(module):
            base = base_files.read(base_files.to_tree_path(change_path)) or b""
            theirs = their_contents[change_path]
        file_format = _merge_formats(base=base, ours=ours, theirs=theirs)
        file = _build_merged_file(editor.render_module(module), module_results, file_format)
        if change_path and file.content != ours and _lacks_only_comments(file, base, ours, theirs):
            file = _omit_comments(file, ours)
        if change_path and file.content != ours:
            if all(hunk.status is Status.UPSTREAMED for hunk in file.hunks):
                # Only the format changed, such as the line endings, and no edit records that.
                file.hunks.append(MergedHunk(change_path=change_path, line_indexes=range(0)))
            if ours and not base:
                _mark_added_on_both_sides(file)
        merged_files[module.path] = file
    return merged_files


def _lacks_only_comments(file: MergedFile, base: bytes, ours: bytes, theirs: bytes) -> bool:
    """Return whether theirs edits code, and `file` differs from ours only in comments."""
    if any(hunk.status.is_blocking for hunk in file.hunks):
        return False
    base_text, our_text, their_text = (decode_source(text)[0] for text in (base, ours, theirs))
    return (
        any(hunk.status is Status.UPSTREAMED for hunk in file.hunks)
        and find_comments(file.text) != find_comments(our_text)
        and _list_code_lines(file.text) == _list_code_lines(our_text)
        and _list_code_lines(their_text) != _list_code_lines(base_text)
    )


def _list_code_lines(text: str) -> list[str]:
    return [line.rstrip() for line in split_lines(strip_comments(text)) if line.strip()]


def _omit_comments(file: MergedFile, ours: bytes) -> MergedFile:
    """Return our version of `file` as upstreamed, with a note for each comment that it lacks."""
    our_text, our_encoding = decode_source(ours)
    our_comments = set(find_comments(our_text))
    notes = [
        create_diagnostic(codes.COMMENT_OMITTED, comment=comment)
        for comment in dict.fromkeys(find_comments(file.text))
        if comment not in our_comments
    ]
    omitted_file = MergedFile(file.text, our_encoding, file.hunks)
    omitted_file.replace_text(our_text)
    edited_hunk = next(
        (hunk for hunk in file.hunks if hunk.status is Status.APPLIED), file.hunks[0]
    )
    edited_hunk.add_diagnostics(*notes)
    omitted_file.mark_unchanged()
    return omitted_file


def _merge_formats(*, base: bytes, ours: bytes, theirs: bytes) -> _FileFormat:
    """Return our format, with each property that only theirs changed."""
    formats = map(_FileFormat.from_content, (base, ours, theirs))
    return _FileFormat._make(
        their_value if our_value == base_value else our_value
        for base_value, our_value, their_value in zip(*formats, strict=True)
    )


def _build_merged_file(
    rendered: RenderedModule, results: list[EditResult], file_format: _FileFormat
) -> MergedFile:
    encoding = SourceEncoding(file_format.encoding_name, file_format.newline)
    hunks = [_build_hunk(result, rendered, encoding) for result in results]
    text = rendered.text if file_format.has_final_newline else rendered.text.removesuffix("\n")
    return MergedFile(text, encoding, hunks)


def _build_hunk(
    result: EditResult, rendered: RenderedModule, encoding: SourceEncoding
) -> MergedHunk:
    line_indexes = rendered.get_line_indexes(result.our_nodes, is_header_only=result.is_header_only)
    hunk = MergedHunk(
        change_path=result.change_path,
        line_indexes=line_indexes,
        status=result.status,
        diagnostics=list(result.diagnostics),
        is_applied=result.status is not Status.CONFLICT,
        base_text=result.base_text,
        alternative_text=result.alternative_text,
        base_symbol=result.base_symbol,
    )
    try:
        encoding.encode("".join(rendered.lines[i] for i in line_indexes) + hunk.alternative_text)
    except UnicodeEncodeError as error:
        hunk.add_diagnostics(create_diagnostic(codes.UNENCODABLE_TEXT, encoding=error.encoding))
    return hunk


def _mark_added_on_both_sides(file: MergedFile) -> None:
    """Make every hunk a review, with one diagnostic for each changed file that has a hunk."""
    reported_paths = set()
    for hunk in file.hunks:
        hunk.escalate_status(Status.REVIEW)
        if hunk.change_path not in reported_paths:
            reported_paths.add(hunk.change_path)
            hunk.add_diagnostics(create_diagnostic(codes.FILES_COMBINED))
