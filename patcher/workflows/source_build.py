"""Build a wheel from a patched release with pip, using the user's Python and environment."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

from patcher._util.commands import run_logged_command
from patcher.errors import BadInputError, EnvironmentFailedError
from patcher.fs.cache import get_cache_directory
from patcher.fs.locks import lock_path
from patcher.fs.views import IMPORT_ROOTS, PatchedFiles
from patcher.git.runner import Repository
from patcher.progress import Progress
from patcher.releases.release import Release
from patcher.targets.interpreter import Interpreter
from patcher.trees.output import write_output_tree
from patcher.workflows.unpack import create_unpacker

_FIXED_TIMESTAMP = "946684800"
"""2000-01-01T00:00:00Z, which keeps builds reproducible."""


@contextmanager
def build_wheel_with_pip(
    release: Release,
    files: PatchedFiles,
    python: Interpreter,
    build_isolation: bool,
    progress: Progress,
) -> Iterator[Path]:
    """Build `release` with the edits of `files`, and yield the wheel, which is deleted on exit."""
    project_root = _find_project_root(release, files)
    # The path is always the same, because compilers embed it in their output.
    build_directory = get_cache_directory("builds", f"{release.upstream}-{release.version}.vpatch")
    source_directory = build_directory / "source"
    log_file = build_directory.with_name(f"{build_directory.name}.log")
    with lock_path(build_directory):
        shutil.rmtree(build_directory, ignore_errors=True)
        try:
            unpack_release = create_unpacker(release)
            write_output_tree(source_directory, unpack_release, {}, files.edits, files.modes)
            if files.read("PKG-INFO") is None:
                _create_tagged_repository(source_directory, f"v{release.version}")
            progress.notice(
                f"Building {release.upstream} {release.version}. The log is {log_file}."
            )
            # The name is random, because a killed command's pip may still write another wheel.
            wheel_directory = Path(mkdtemp(dir=build_directory))
            command = [sys.executable, "-P", "-m", "pip", "--python", str(python.executable)]
            command += ["wheel", "--verbose", "--no-deps", "--wheel-dir", str(wheel_directory)]
            if not build_isolation:
                command.append("--no-build-isolation")
            command.append(str(source_directory / project_root))
            env = {"SOURCE_DATE_EPOCH": os.environ.get("SOURCE_DATE_EPOCH", _FIXED_TIMESTAMP)}
            if failure_output := run_logged_command(command, log_file, env):
                raise EnvironmentFailedError(
                    f"pip could not build {release.upstream}:\n{failure_output} "
                    "Provide what the build requires, and run the command again."
                )
            yield next(wheel_directory.glob("*.whl"))
        finally:
            shutil.rmtree(build_directory, ignore_errors=True)


def _find_project_root(release: Release, files: PatchedFiles) -> str:
    """Return the first import root that has a `pyproject.toml` or a `setup.py`."""
    for root in IMPORT_ROOTS:
        if any(files.read(root + name) is not None for name in ("pyproject.toml", "setup.py")):
            return root
    raise BadInputError(
        f"{release.upstream} {release.version} has no pyproject.toml or setup.py, probably because "
        f"it has no sdist. Pass its sources as --upstream '{release.upstream} @ git+URL@TAG'."
    )


def _create_tagged_repository(directory: Path, tag: str) -> None:
    """Commit `directory` to a new git repository, and tag the commit.

    Without an sdist's metadata, setuptools-scm gets the version and the data files from git.
    """
    repository = Repository(directory, is_isolated=True)
    repository.run("init")
    repository.run("add", "--all", "--force")
    identity = "-c", "user.name=vpatch", "-c", "user.email=vpatch@localhost"
    env = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"{_FIXED_TIMESTAMP} +0000")
    repository.run(*identity, "commit", "--message", tag, env=env)
    repository.run("tag", tag)
