"""A git repository with a main branch and a release branch, and versions of one of its files."""

import patcher
from helpers.support import run_git, write_files
from patcher.workflows.backport import BackportOptions

RELEASE_BRANCH = "releases/v1.0"
ENGINE_PATH = "app/engine.py"
# The file `ENGINE` at the first commit.
ORIGINAL = """\
import os


def start(name):
    path = os.path.join("run", name)
    return path


def stop(name):
    marker = os.path.basename(name)
    return marker.upper()
"""
# On the main branch, after the fix to backport.
FIXED = """\
import os
import sys


def start(name):
    path = os.path.join("run", name)
    return path


def stop(name):
    marker = os.path.basename(name)
    return marker.upper(), sys.argv
"""
# On the release branch. It adds an import at the same line as the fix, so git reports a conflict.
DRIFTED = """\
import os
import re


def start(name):
    path = os.path.join(re.escape("run"), name)
    return path


def stop(name):
    marker = os.path.basename(name)
    return marker.upper()
"""
# The expected result of backporting `FIXED` to `DRIFTED`.
MERGED = """\
import os
import re
import sys


def start(name):
    path = os.path.join(re.escape("run"), name)
    return path


def stop(name):
    marker = os.path.basename(name)
    return marker.upper(), sys.argv
"""
# On the release branch. It replaces the statement that the fix edits.
CONFLICTING = """\
import os


def start(name):
    path = os.path.join("run", name)
    return path


def stop(name):
    marker = os.path.basename(name)
    raise OSError(marker)
"""


class BackportRepository:
    """A new repository at `root`, with one commit on `main` and on `RELEASE_BRANCH`."""

    def __init__(self, root):
        self.root = write_files(
            root, {"app/__init__.py": "", ENGINE_PATH: ORIGINAL, "notes.txt": "a\n"}
        )
        self.run_git("init", "-b", "main")
        for key, value in {"user.name": "Test", "user.email": "test@example.org"}.items():
            self.run_git("config", key, value)
        self.commit_files({}, "First")
        self.run_git("branch", RELEASE_BRANCH)

    def run_git(self, *arguments):
        return run_git(self.root, *arguments)

    def commit_files(self, files, message="Fix it", on=None):
        """Commit `files` on the branch `on`, or on the current one. None deletes a file."""
        if on:
            self.run_git("switch", on)
        for path in [path for path in files if files[path] is None]:
            self.run_git("rm", "-r", path)
        write_files(self.root, {path: text for path, text in files.items() if text is not None})
        self.run_git("add", "--all")
        author = "--author=Zoë Writer <zoe@example.org>", "--date=2020-02-03T04:05:06+08:00"
        self.run_git("commit", "--allow-empty", "--cleanup=verbatim", *author, "-m", message)
        commit = self.run_git("rev-parse", "HEAD")
        if on:
            self.run_git("switch", "main")
        return commit

    def backport(self, *revisions, to=RELEASE_BRANCH, **options):
        (report,) = patcher.backport(self.root, revisions, [to], BackportOptions(**options))
        return report

    def read_file(self, report, path=ENGINE_PATH):
        """Return the text of `path` on the branch of the backport `report`."""
        return self.run_git("show", f"{report.branch}:{path}") + "\n"

    def list_subjects(self, report):
        """Return the subjects of the commits that the backport added, oldest first."""
        revision_range = f"{RELEASE_BRANCH}..{report.branch}"
        return self.run_git("log", "--reverse", "--format=%s", revision_range).splitlines()

    def create_remote(self):
        """Create a bare clone, add it as the remote `origin`, and return its path."""
        remote = self.root.with_name("remote.git")
        run_git(self.root.parent, "clone", "--bare", self.root, remote)
        self.run_git("remote", "add", "origin", remote)
        return remote
