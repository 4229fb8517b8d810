"""Run git through GitPython, ignoring any repository that the caller's environment selects."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

lazy import git

from patcher._util.environment import GIT_REPOSITORY_VARIABLES
from patcher.errors import BadInputError, EnvironmentFailedError, VpatchError

# git has no default timeout for a server that stops sending.
_HTTP_TIMEOUT_ENV = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "120"}
# The user's configuration must not change what vpatch writes in an isolated repository.
_ISOLATED_CONFIG_ENV = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_PARAMETERS": None,
    "GIT_DEFAULT_HASH": None,
    "GIT_TEMPLATE_DIR": "",
    # `git init` enables core.ignorecase on macOS, which would merge two paths into one.
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "core.ignorecase",
    "GIT_CONFIG_VALUE_0": "false",
}


def check_protocol(url: str) -> None:
    """Reject a `url` for whose scheme git would execute a remote helper."""
    _require_git()
    try:
        git.Git.check_unsafe_protocols(url)
    except git.exc.UnsafeProtocolError:
        raise BadInputError(
            f"The git protocol '{url.partition(':')[0]}' is not supported. "
            "Use https, ssh, git or file."
        ) from None


def _require_git() -> None:
    try:
        import_module("git")
    except ImportError:  # GitPython raises it when there is no git executable
        raise EnvironmentFailedError("git is not installed. Install it, and try again.") from None


@dataclass(frozen=True)
class Repository:
    """A directory in which git commands run."""

    directory: Path
    is_isolated: bool = False
    """Whether git ignores the user's and the system's configuration."""

    @cached_property
    def promisor_remote(self) -> str | None:
        """The remote from which a partial clone fetches missing objects."""
        for entry in self.run_text("config", "--list", "--null").split("\0"):
            key, _, value = entry.partition("\n")
            if key == "extensions.partialclone":
                return value
            if (match := re.fullmatch(r"remote\.(.+)\.promisor", key)) and value == "true":
                return match[1]
        return None

    def run(
        self,
        *arguments: str,
        stdin: bytes = b"",
        error_type: type[VpatchError] = EnvironmentFailedError,
        env: Mapping[str, str] | None = None,
    ) -> bytes:
        """Run git with `env` added to its environment, and return its stdout.

        Raise `error_type` if it fails. GitPython rejects unsafe options among `arguments`.
        """
        _require_git()
        # GitPython unsets each variable whose value is None.
        git_env: dict[str, str | None] = dict.fromkeys(GIT_REPOSITORY_VARIABLES)
        git_env |= {name: os.environ.get(name, value) for name, value in _HTTP_TIMEOUT_ENV.items()}
        git_env["GIT_TERMINAL_PROMPT"] = "0"
        if self.is_isolated:
            git_env |= _ISOLATED_CONFIG_ENV | {"XDG_CONFIG_HOME": str(self.directory)}
        with TemporaryFile() as stdin_file:
            stdin_file.write(stdin)
            stdin_file.seek(0)
            try:
                # Not Git(directory), which expands `~` and `$NAME` in the path.
                output: bytes = git.Git().execute(
                    ["git", "-C", str(self.directory), *arguments],
                    env={**git_env, **(env or {})},
                    istream=stdin_file,
                    stdout_as_string=False,
                    strip_newline_in_stdout=False,
                )
            except git.exc.UnsafeOptionError as error:
                option = str(error).partition(" ")[0]
                raise BadInputError(f"The git option {option} is not allowed. Remove it.") from None
            except git.GitCommandError as error:
                # GitPython wraps git's output in a label and quotes.
                stderr = str(error.stderr).removeprefix("\n  stderr: ").strip("'")
                raise error_type(f"git failed: {' '.join(stderr.split())}") from None
        return output

    def run_text(
        self, *arguments: str, error_type: type[VpatchError] = EnvironmentFailedError
    ) -> str:
        """Like `run`, but return stdout decoded and stripped."""
        return os.fsdecode(self.run(*arguments, error_type=error_type)).strip()


@contextmanager
def create_temporary_repository() -> Iterator[Repository]:
    """Yield an empty, isolated repository, and delete it afterwards."""
    with TemporaryDirectory(prefix="vpatch-") as directory:
        repository = Repository(Path(directory), is_isolated=True)
        repository.run("init")
        yield repository
