"""Merge three versions of a file line by line, with `git merge-file`."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from patcher._util.environment import get_subprocess_env
from patcher.errors import EnvironmentFailedError

_MAX_CONFLICT_COUNT = 127
"""git exits with the number of conflicts, capped at this value. Any other code is an error."""


def run_merge_file(
    *, ours: bytes, base: bytes, theirs: bytes, labels: tuple[str, str, str], marker_size: int
) -> tuple[bytes, bool]:
    """Return the merged content, with diff3-style conflict markers, and whether it is clean.

    `labels` name ours, base and theirs in the markers. This is the only git command that bypasses
    `Repository.run`: it needs no repository, and importing GitPython would add about 60 ms to
    each run of the merge driver.
    """
    command = ["git", "merge-file", "-p", "--diff3", f"--marker-size={marker_size}"]
    contents = {"ours": ours, "base": base, "theirs": theirs}
    with TemporaryDirectory(prefix="vpatch-") as directory:
        for (filename, content), label in zip(contents.items(), labels, strict=True):
            Path(directory, filename).write_bytes(content)
            command += ["-L", label, filename]
        result = subprocess.run(
            command, cwd=directory, env=get_subprocess_env(), capture_output=True
        )
    if not 0 <= result.returncode <= _MAX_CONFLICT_COUNT:
        stderr = result.stderr.decode(errors="replace").strip()
        raise EnvironmentFailedError(f"git failed: {stderr}")
    return result.stdout, result.returncode == 0
