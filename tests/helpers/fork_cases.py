"""Synthetic releases of the project `demo` in the cache, and patches to them written by git."""

import stat
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.version import Version

import patcher
from helpers.support import dedent_text, encode_content, run_git, write_files
from patcher.engine import apply_sets
from patcher.fs.views import FileMember
from patcher.releases.schema import ReleaseOrigin
from patcher.releases.store import get_index_cache_file, store_release

CORE_PATH = "demo/core.py"
UTIL_PATH = "demo/lib/util.py"
CORE_TEXT = dedent_text("""
    import os

    LIMIT = 10


    def start(task):
        name = task.name
        path = os.path.join("run", name)

        task.open(path)
        task.count = 0
        return path


    def stop(task):
        task.flush()
        task.close()
        task.count = None
        return True


    def describe(task):
        size = task.size
        owner = task.owner
        return f"{owner}: {size}"
""")
RELEASE_FILES = {
    "pyproject.toml": "[tool.demo]\nfast = true\n",
    "demo/__init__.py": "",
    CORE_PATH: CORE_TEXT,
    "demo/lib/__init__.py": "",
    UTIL_PATH: "def double(number):\n    return number * 2\n",
    "demo/run.sh": "echo run\n",
    "demo/table.bin": bytes(range(256)) * 4,
}


def replace_once(old, new, text=CORE_TEXT):
    """Return `text` with its only occurrence of `old` replaced by `new`."""
    assert text.count(old) == 1
    return text.replace(old, new)


def publish_release(version="1.0", edits=None, name="demo", files=RELEASE_FILES):
    """Store a release in the cache as if it had been downloaded. An edit of None omits a file."""
    files = {**files, "PKG-INFO": f"Name: {name}\nVersion: {version}\n", **(edits or {})}
    members = [
        FileMember(
            path, stat.S_IFREG | (0o755 if path.endswith(".sh") else 0o644), encode_content(text)
        )
        for path, text in files.items()
        if text is not None
    ]
    return store_release(
        get_index_cache_file(name, Version(version)), ReleaseOrigin(name, version, "sdist"), members
    )


def commit_edits(root, edits, message="Change", *options):
    """Commit `edits`, each a file's new content, its new mode, or None to delete it."""
    for path, edit in edits.items():
        if edit is None:
            (root / path).unlink()
        elif isinstance(edit, int):
            (root / path).chmod(edit)
        else:
            write_files(root, {path: edit})
    run_git(root, "add", "--all")
    run_git(root, "commit", "--allow-empty", "-m", message, *options)


def create_repository(root, files=RELEASE_FILES, tag="v1.0"):
    """Create a git repository at `root` with one commit of `files`, and return `root`."""
    write_files(root, files)
    run_git(root, "init", "-b", "main")
    commit_edits(root, {path: 0o755 for path in files if path.endswith(".sh")}, "First")
    if tag:
        run_git(root, "tag", tag)
    return root


def get_git_output(root, *arguments):
    return subprocess.run(["git", "-C", root, *arguments], check=True, capture_output=True).stdout


def make_git_diff(*edits, files=RELEASE_FILES, command=("diff", "--binary", "v1.0")):
    """Commit each of `edits` on top of `files`, and return the output of the git `command`."""
    with TemporaryDirectory() as directory:
        root = create_repository(Path(directory), files)
        for number, commit_changes in enumerate(edits, 1):
            commit_edits(root, commit_changes, f"Step {number}\n\nWhy {number}.")
        return get_git_output(root, *command)


def import_patch_text(text, name="mine", targets=("demo==1.0",), **options):
    """Import `text` as the set `name`. `options` are fields of `ImportOptions`."""
    patch_path = Path(f"{name}.patch")
    patch_path.write_bytes(encode_content(text))
    import_options = patcher.ImportOptions(**options)
    return patcher.import_patches([patch_path], targets, name=name, options=import_options)


def import_edits(edits, name="mine", files=RELEASE_FILES, **options):
    """Import `edits` to `files` as the set `name`, and assert that there is no problem."""
    report = import_patch_text(make_git_diff(edits, files=files), name, **options)
    assert not report.problems, report
    return report


def apply_in_memory(version="1.0", *names, upstream="demo"):
    """Apply the sets `names`, or all sets, to `version`, and return the `StackResult`."""
    release = patcher.fetch_release(f"{upstream}=={version}")
    return apply_sets(release, upstream, release.version, patcher.select_sets(names), False)


def read_patched_file(version="1.0", *names, path=CORE_PATH):
    """Return the text at `path` after applying the sets, and assert that there is no problem."""
    stack_result = apply_in_memory(version, *names)
    assert not stack_result.report.problems, stack_result.report
    return stack_result.files.read(path).decode()


def rebase_onto(version, *names, **options):
    release = patcher.fetch_release(f"demo=={version}")
    return patcher.rebase(release, patcher.select_sets(names), **options)


def get_set_statuses(report):
    return [(result.name, result.status) for result in report.sets]


def get_all_notes(report):
    """Return the notes of `report`, its sets and their files, one per line."""
    files = [file for result in report.sets for file in result.files]
    return "\n".join(note for entry in (report, *report.sets, *files) for note in entry.notes)


def find_diagnostics(report, code):
    """Return the diagnostics of `report`, its sets and their files that have `code`."""
    return [diagnostic for _, diagnostic in report.iter_diagnostics() if diagnostic.code == code]


def get_arguments(report, code):
    """Return the arguments of the only diagnostic of `report` that has `code`."""
    (diagnostic,) = find_diagnostics(report, code)
    return dict(diagnostic.arguments)


def load_patch_set(name="mine"):
    return patcher.select_sets([name]).sets[0]


CORE_WITH_OPEN_EDIT = replace_once("    task.open(path)\n", "    task.open(path, shared=True)\n")
CORE_WITH_CLOSE_EDIT = replace_once("    task.close()\n", "    task.close(wait=True)\n")
CORE_WITH_BOTH_EDITS = replace_once("task.close()", "task.close(wait=True)", CORE_WITH_OPEN_EDIT)
