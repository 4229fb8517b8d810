"""The `merge` command: merge three versions of one file, as a git merge driver."""

from pathlib import Path, PurePosixPath

from patcher._util.gc import pause_gc
from patcher.errors import BadInputError
from patcher.fs.durability import replace_file
from patcher.fs.paths import StrPath
from patcher.fs.views import InMemoryFiles
from patcher.merge import ConflictLabels, merge_three_way
from patcher.report import FileResult
from patcher.statuses import Status


@pause_gc()
def merge_file(
    base: StrPath,
    ours: StrPath,
    theirs: StrPath,
    path: str | None = None,
    *,
    accept_review: bool = False,
    marker_size: int = 7,
) -> FileResult:
    """Merge the change from the file `base` to the file `theirs` into the file `ours`.

    `path` is the file's name in its repository, whose suffix tells whether it is Python. Each
    conflict gets markers of `marker_size` characters, and so does each review unless
    `accept_review` is set.
    """
    our_file = Path(ours)
    base_content, our_content, their_content = map(_read_version, (base, ours, theirs))
    path = path or str(our_file)
    if our_content == base_content and their_content != base_content:
        replace_file(our_file, their_content, expected=our_content)
        return FileResult(path, Status.APPLIED, [path])

    # Without its directories the file is in no package, so verification treats every import as
    # external instead of as missing.
    file_name = PurePosixPath(path).name
    result = merge_three_way(
        InMemoryFiles({file_name: base_content}),
        {file_name: their_content},
        InMemoryFiles({file_name: our_content}),
        ConflictLabels("ours", "base", "theirs", marker_size),
        mark_reviews=not accept_review,
    )
    if (merged_content := result.edits.get(file_name)) is not None:
        replace_file(our_file, merged_content, expected=our_content)
    file_result = result.files[0]
    diagnostics = [diagnostic.locate(path=path) for diagnostic in file_result.diagnostics]
    return FileResult(path, file_result.status, [path], diagnostics=diagnostics)


def _read_version(path: StrPath) -> bytes:
    file = Path(path)
    if not file.is_file():
        raise BadInputError(f"{file}: no such file. Pass three files: BASE, OURS and THEIRS.")
    return file.read_bytes()
