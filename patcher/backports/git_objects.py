"""Write git blobs, trees and commits without using the user's index or working tree."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from patcher.backports.source_commit import SourceCommit
from patcher.git.commit_files import TreeEntry
from patcher.git.runner import Repository


@contextmanager
def create_temporary_index(repository: Repository, tree: str) -> Iterator[dict[str, str]]:
    """Read `tree` into a temporary index, and yield the environment that makes git use it."""
    with TemporaryDirectory(prefix="vpatch-") as directory:
        env = {"GIT_INDEX_FILE": f"{directory}/index"}
        repository.run("read-tree", "--no-sparse-checkout", tree, env=env)
        yield env


def format_index_info(
    path: str, entry: TreeEntry | None, object_id_length: int, stage: int = 0
) -> bytes:
    """Return a record for `git update-index -z --index-info`. An `entry` of None removes `path`."""
    mode, object_id = entry or (0, "0" * object_id_length)
    return os.fsencode(f"{mode:o} {object_id} {stage}\t{path}\0")


def write_blob(repository: Repository, content: bytes) -> str:
    """Store `content`, and return its object ID."""
    return repository.run("hash-object", "-w", "--stdin", stdin=content).decode().strip()


def write_tree(
    repository: Repository, base_commit: str, entries: Mapping[str, TreeEntry | None]
) -> str:
    """Store the tree of `base_commit` with `entries` replaced, and return its object ID."""
    # Deletions come first, because a directory may replace a file.
    paths = sorted(entries, key=lambda path: entries[path] is not None)
    records = b"".join(format_index_info(path, entries[path], len(base_commit)) for path in paths)
    with create_temporary_index(repository, base_commit) as env:
        repository.run("update-index", "-z", "--index-info", stdin=records, env=env)
        return repository.run("write-tree", env=env).decode().strip()


def write_commit(
    repository: Repository, tree: str, parent: str, source: SourceCommit, subject_prefix: str
) -> str:
    """Store a commit of `tree` with the author and message of `source`, and return its ID."""
    arguments = ["-c", "i18n.commitEncoding=UTF-8", "commit-tree", tree, "-p", parent]
    # Unlike `git commit`, `commit-tree` ignores this setting.
    if repository.run_text("config", "--type=bool", "--default=false", "commit.gpgSign") == "true":
        arguments.append("-S")
    message = source.format_backport_message(subject_prefix)
    return repository.run(*arguments, stdin=message, env=source.author_env).decode().strip()
