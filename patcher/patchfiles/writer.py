"""Write diffs and commits of in-memory files, using git."""

from collections.abc import Collection
from typing import NamedTuple

from patcher.fs.views import Files, InMemoryFiles, PatchedFiles
from patcher.git.runner import Repository, create_temporary_repository
from patcher.patchfiles.file_names import quote_path

DIFF_OPTIONS = ("--patch", "--binary", "--find-renames", "--no-ext-diff", "--no-textconv")
_DEFAULT_AUTHOR = "vpatch <vpatch@localhost> 946684800 +0000"


class PendingCommit(NamedTuple):
    """A commit that has not been written yet."""

    files: Files
    paths: Collection[str]
    """The paths that differ from the parent commit."""
    message: str = ""
    author: str = _DEFAULT_AUTHOR
    """The name, address and timestamp, as git stores them."""


def render_git_diff(old: Files, new: Files, paths: Collection[str]) -> bytes:
    """Return the diff of `paths` in the format that `git apply` and `patch -p1` accept."""
    if not (paths := old.list_differing_paths(new, paths)):
        return b""
    with create_temporary_repository() as repository:
        write_commits(repository, "diff", [PendingCommit(old, paths), PendingCommit(new, paths)])
        return repository.run("diff-tree", *DIFF_OPTIONS, "--abbrev=12", "diff~", "diff")


def render_import_path_diff(old: Files, new: Files, paths: Collection[str]) -> bytes:
    """Return the diff of the tree paths `paths`, with import paths in its headers."""
    tree_paths = {
        (old if new.read(path) is None else new).to_import_path(path): path for path in paths
    }

    def rekey_files(files: Files) -> Files:
        return PatchedFiles(
            InMemoryFiles({}),
            {import_path: files.read(path) for import_path, path in tree_paths.items()},
            {import_path: files.get_mode(path) for import_path, path in tree_paths.items()},
        )

    return render_git_diff(rekey_files(old), rekey_files(new), tree_paths)


def write_commits(
    repository: Repository, branch: str, commits: list[PendingCommit], parent: str | None = None
) -> None:
    """Write `commits` to `branch` with `git fast-import`, bypassing the index and the worktree."""
    stream = []
    for commit in commits:
        header = f"commit refs/heads/{branch}\nauthor {commit.author}\ncommitter {commit.author}\n"
        stream += [header.encode(), _encode_data_block(commit.message.encode())]
        if parent and commit is commits[0]:
            stream.append(f"from {parent}\n".encode())
        # Deletions come first, because a directory may replace a file of the same name.
        states = {path: commit.files.read_state(path) for path in commit.paths}
        stream += [b"D %b\n" % quote_path(path) for path, state in states.items() if state is None]
        for path, state in states.items():
            if state:
                content, is_executable = state
                mode = b"100755" if is_executable else b"100644"
                stream.append(b"M %b inline %b\n" % (mode, quote_path(path)))
                stream.append(_encode_data_block(content))
    repository.run("-c", "core.compression=1", "fast-import", "--quiet", stdin=b"".join(stream))


def _encode_data_block(content: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(content), content)
