"""The git worktree in which a backport runs its check, or waits for the user."""

import json
import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from patcher._util.commands import run_logged_command
from patcher.backports.cherry_pick import IndexStages
from patcher.backports.git_objects import format_index_info
from patcher.backports.source_commit import SourceCommit
from patcher.backports.state import BackportState
from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import backport as codes
from patcher.errors import BadInputError
from patcher.fs.durability import replace_file
from patcher.fs.views import IMPORT_ROOTS
from patcher.git.revisions import resolve_commit
from patcher.git.runner import Repository
from patcher.trees.local_edits import is_artifact_path

_STATE_FILE = "vpatch-backport.json"
_FULL_CHECKOUT_OPTIONS = "-c", "core.sparseCheckout=false", "-c", "submodule.recurse=false"


@dataclass(frozen=True)
class BackportWorktree:
    """A linked worktree of `main_repository` at `root`. It exists only once it is needed."""

    main_repository: Repository
    root: Path

    @property
    def git(self) -> Repository:
        """Runs git in this worktree."""
        return Repository(self.root)

    def exists(self) -> bool:
        return (self.root / ".git").exists()

    def check_out(self, state: BackportState, tree: str) -> None:
        """Create the worktree if needed, store `state`, and reset the index and files to `tree`."""
        if not self.exists():
            self.main_repository.run(
                "worktree", "add", "--no-checkout", "--", str(self.root), state.branch
            )
        state_content = json.dumps(state.to_json(), indent=2).encode()
        replace_file(self._get_metadata_file(_STATE_FILE), state_content)
        self.git.run(*_FULL_CHECKOUT_OPTIONS, "read-tree", "-u", "--reset", tree)

    def start_cherry_pick(
        self, source: SourceCommit, unmerged_entries: Mapping[str, IndexStages], subject_prefix: str
    ) -> None:
        """Create the state that `git cherry-pick` leaves when it stops at `source`."""
        id_length = len(source.id)
        records = []
        for path, stages in unmerged_entries.items():
            records.append(format_index_info(path, None, id_length))  # removes stage 0
            for stage, entry in enumerate(stages, start=1):
                if entry:
                    records.append(format_index_info(path, entry, id_length, stage))
        self.git.run("update-index", "-z", "--index-info", stdin=b"".join(records))
        message = source.format_backport_message(subject_prefix)
        self._get_metadata_file("MERGE_MSG").write_bytes(message)
        self.git.run("update-ref", "CHERRY_PICK_HEAD", source.id)

    def is_cherry_pick_in_progress(self) -> bool:
        return resolve_commit(self.git, "CHERRY_PICK_HEAD") is not None

    def list_unstaged_paths(self) -> list[str]:
        """Return the unmerged, modified and untracked files, except for untracked artifacts."""
        output = self.git.run("status", "--porcelain", "-z", "--no-renames", "-uall")
        paths = []
        for record in filter(None, os.fsdecode(output).split("\0")):
            # The format is `XY PATH`, where X is the status in the index and Y in the files.
            worktree_status, path = record[1], record[3:]
            is_untracked_artifact = record.startswith("??") and is_artifact_path(path)
            if worktree_status != " " and not is_untracked_artifact:
                paths.append(path)
        return paths

    def run_check(self, command: str) -> Diagnostic | None:
        """Run the shell `command`. Return a diagnostic if it fails or modifies a tracked file."""
        # With an editable install, the tests would otherwise import the user's own checkout.
        directories = [self.root / import_root for import_root in IMPORT_ROOTS]
        python_path = [str(directory) for directory in directories if directory.is_dir()]
        if inherited_path := os.environ.get("PYTHONPATH"):
            python_path.append(inherited_path)
        env = {"PYTHONPATH": os.pathsep.join(python_path), "PYTHONDONTWRITEBYTECODE": "1"}
        head = self.git.run_text("rev-parse", "HEAD")
        log_file = self._get_metadata_file("check.log")
        failure_output = run_logged_command(["sh", "-c", command], log_file, env, self.root)
        self.git.run("clean", "-d", "--force")
        if failure_output:
            return codes.CHECK_FAILED.create(output=failure_output)
        if self.git.run_text("diff", "--name-only", head, "--"):
            return codes.CHECK_MODIFIED_FILES.create()
        return None

    def remove(self, branch_to_delete: str | None) -> list[Diagnostic]:
        """Remove the worktree, and delete `branch_to_delete` if it is given.

        If the user's shell is in the worktree, delete only the state file, and return a note with
        the commands that remove the rest.
        """
        if Path.cwd().is_relative_to(self.root):
            self._get_metadata_file(_STATE_FILE).unlink()
            command = " && ".join(self.format_removal_commands(branch_to_delete))
            return [codes.WORKTREE_IN_USE.create(command=command)]
        for arguments in self._list_removal_arguments(branch_to_delete):
            self.main_repository.run(*arguments)
        return []

    def format_finish_commands(self) -> list[str]:
        """Return the shell commands that continue the backport after the user's edits."""
        root = shlex.quote(str(self.root))
        commands = [f"git -C {root} add --all"]
        if not self.is_cherry_pick_in_progress():
            commands.append(f"git -C {root} commit")
        return [*commands, f"vpatch backport --continue --repo {root}"]

    def format_removal_commands(self, branch_to_delete: str | None) -> list[str]:
        """Return the shell commands that remove the worktree and `branch_to_delete`."""
        return [
            shlex.join(["git", "-C", str(self.main_repository.directory), *arguments])
            for arguments in self._list_removal_arguments(branch_to_delete)
        ]

    def _list_removal_arguments(self, branch_to_delete: str | None) -> list[list[str]]:
        argument_lists = [["worktree", "remove", "--force", str(self.root)]]
        if branch_to_delete:
            argument_lists.append(["branch", "-D", branch_to_delete])
        return argument_lists

    def _get_metadata_file(self, name: str) -> Path:
        """Return a path in this worktree's git directory, which `git worktree remove` deletes."""
        return Path(self.git.run_text("rev-parse", "--absolute-git-dir"), name)


def find_main_worktree(repository: Repository) -> Repository:
    """Return the main worktree. A linked one may be a backport's, which is removed at its end."""
    first_line = repository.run_text("worktree", "list", "--porcelain").partition("\n")[0]
    return Repository(Path(first_line.removeprefix("worktree ")))


def find_common_git_directory(repository: Repository) -> Path:
    return Path(repository.run_text("rev-parse", "--path-format=absolute", "--git-common-dir"))


def list_stopped_backports(repository: Repository) -> list[BackportState]:
    """Return the state of each stopped backport whose worktree still exists."""
    states = []
    for state_file in sorted(
        find_common_git_directory(repository).glob(f"worktrees/*/{_STATE_FILE}")
    ):
        try:
            state = BackportState.from_json(state_file.read_bytes())
            state.worktree_path = str(_read_worktree_root(state_file.parent))
        except ValueError:
            raise BadInputError(
                f"{state_file} is damaged. Delete it, and finish that worktree with git."
            ) from None
        if Path(state.worktree_path).is_dir():
            states.append(state)
    return states


def _read_worktree_root(git_directory: Path) -> Path:
    """Return the current location of the worktree whose git directory is `git_directory`."""
    # With `worktree.useRelativePaths`, the path of its `.git` file is relative to that directory.
    git_file = os.fsdecode((git_directory / "gitdir").read_bytes()).rstrip("\r\n")
    return (git_directory / git_file).parent.resolve()
