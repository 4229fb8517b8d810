"""Build what the manual assumes that its reader has: patch files, a fork and an installation."""

import difflib
import json
import os
from fnmatch import fnmatch
from typing import NamedTuple
from unittest import mock

from helpers.demo_package import make_wheel
from helpers.support import run_git, write_files

import patcher


class TextEdit(NamedTuple):
    """The replacement of the first occurrence of `old_text` in the file `path`."""

    path: str
    old_text: str
    new_text: str

    def apply_to_text(self, text):
        assert self.old_text in text
        return text.replace(self.old_text, self.new_text, 1)

    def apply_to_tree(self, root):
        file = root / self.path
        file.write_text(self.apply_to_text(file.read_text()))


TIMEOUT_EDIT = TextEdit(
    "vllm/envs.py",
    "VLLM_ENGINE_READY_TIMEOUT_S: int = 600",
    "VLLM_ENGINE_READY_TIMEOUT_S: int = 900",
)
DATE_FORMAT_EDIT = TextEdit("vllm/logger.py", '"%m-%d %H:%M:%S"', '"%Y-%m-%d %H:%M:%S"')
CONFLICTING_EDIT = TextEdit(
    "vllm/envs.py", 'VLLM_USAGE_SOURCE: str = ""', 'VLLM_USAGE_SOURCE: str = "private"'
)
"""vLLM 0.17.0 changes the same line."""


def read_release_text(release_spec, path):
    return patcher.fetch_release(release_spec).read(path).decode()


def render_diff(release_spec, edit):
    old_text = read_release_text(release_spec, edit.path)
    old_lines = old_text.splitlines(keepends=True)
    new_lines = edit.apply_to_text(old_text).splitlines(keepends=True)
    return "".join(difflib.unified_diff(old_lines, new_lines, f"a/{edit.path}", f"b/{edit.path}"))


def render_mail_patch(vllm_version, edit):
    """Return a patch whose subject names its release, so that `import` need not search for it."""
    header = f"From: Zoe <zoe@example.org>\nSubject: [PATCH] Tune vLLM {vllm_version}\n\n---\n"
    return (header + render_diff(f"vllm=={vllm_version}", edit)).encode()


def unpack_vllm(directory):
    patcher.unpack(patcher.fetch_release("vllm==0.16.0"), directory)


def create_vllm_fork(directory):
    """Create a repository with vLLM 0.16.0 at its tag, and two more commits on `my-branch`."""
    unpack_vllm(directory)
    run_git(directory, "init", "-b", "my-branch")
    run_git(directory, "config", "gc.auto", "0")
    run_git(directory, "-c", "core.compression=0", "add", "--force", ".")
    # Fixed dates give the same commit hash in each run. Otherwise each would add a copy of vLLM
    # to the cache.
    fixed_dates = dict.fromkeys(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"], "946684800 +0000")
    with mock.patch.dict(os.environ, fixed_dates):
        run_git(directory, "commit", "-qm", "Release")
    run_git(directory, "tag", "v0.16.0")
    for subject, edit in {"Wait longer": TIMEOUT_EDIT, "Log the year": DATE_FORMAT_EDIT}.items():
        edit.apply_to_tree(directory)
        run_git(directory, "commit", "-am", subject)


def install_vllm_modules(environment):
    """Install the Python modules of vLLM 0.16.0, without its 500 MB of compiled libraries."""
    release = patcher.fetch_release("vllm==0.16.0")
    paths = [path for path in release.list_paths() if fnmatch(path, "vllm/*.py")]
    files = {path: release.read(path) for path in paths}
    environment.install(make_wheel(environment.root, files, "vllm", "0.16.0"))


def install_vllm_editable(environment, checkout):
    """Write the files that `pip install -e` would write for `checkout`, without building it."""
    files = {"vllm.pth": f"{checkout}\n"}
    environment.install("--reinstall", make_wheel(checkout.parent, files, "vllm", "0.16.0"))
    direct_url = json.dumps({"url": checkout.as_uri(), "dir_info": {"editable": True}})
    write_files(environment.site, {"vllm-0.16.0.dist-info/direct_url.json": direct_url})
