"""Read blobs from a repository's object database."""

from collections.abc import Iterable
from io import BytesIO

from patcher.errors import EnvironmentFailedError
from patcher.git.runner import Repository


def read_blobs(repository: Repository, object_ids: Iterable[str]) -> dict[str, bytes]:
    """Return the content of each of `object_ids`, omitting objects that `repository` lacks."""
    unique_ids = list(dict.fromkeys(object_ids))
    output = BytesIO(repository.run("cat-file", "--batch", stdin="\n".join(unique_ids).encode()))
    blobs = {}
    for object_id in unique_ids:
        # The header is `ID TYPE SIZE`, followed by the content and a newline, or `ID missing`.
        if (size := output.readline().split()[-1]).isdigit():
            blobs[object_id] = output.read(int(size) + 1)[:-1]
    return blobs


def create_missing_blob_error(repository: Repository, path: str) -> EnvironmentFailedError:
    return EnvironmentFailedError(
        f"The repository {repository.directory} lacks the blob of {path}. "
        "Run `git fsck`, or clone it again."
    )
