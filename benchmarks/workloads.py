"""Generate patch sets, edits and repositories of any size from a real release."""

import ast
import subprocess
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import run_command

import patcher
from patcher.sets.catalog import Selection

SET_COUNTS = frozendict({"1 set": 1, "bundled": 0, "100 sets": 100})
"""The number of sets to generate for each workload. With none, commands use the bundled sets."""
_TRACED_DIRECTORIES = ("vllm/v1/", "vllm/utils/", "vllm/lora/")
_MANIFEST = """format = 1
version = "1.0.0"
summary = "Trace a function"

[[step]]
for = "vllm"
rules = "rules.py"
"""
_RULES_TEMPLATE = """from patcher.rules import rule


@rule({path!r}, {function!r})
def trace(function):
    function.prepend("print('traced')")
"""


def write_sets(release: patcher.Release, directory: Path, set_count: int) -> list[str]:
    """Write sets that each trace one function of a different file, and return those files."""
    traced_paths: list[str] = []
    for path in sorted(release.list_paths()):
        if len(traced_paths) == set_count:
            break
        if not (path.startswith(_TRACED_DIRECTORIES) and path.endswith(".py")):
            continue
        statements = ast.parse(release.read(path) or b"").body
        names = [node.name for node in statements if isinstance(node, ast.FunctionDef)]
        if names and names.count(names[0]) == 1:
            set_directory = directory / f"trace-{len(traced_paths)}"
            set_directory.mkdir(parents=True)
            (set_directory / "patch.toml").write_text(_MANIFEST)
            (set_directory / "rules.py").write_text(
                _RULES_TEMPLATE.format(path=path, function=names[0])
            )
            traced_paths.append(path)
    if len(traced_paths) < set_count:
        raise SystemExit(
            f"vLLM {release.version} has files for only {len(traced_paths)} of {set_count} sets."
        )
    return traced_paths


def list_patched_files(release: patcher.Release, sets: Selection) -> list[str]:
    """Return the existing files of `release` to which `sets` add lines."""
    report, _ = patcher.diff(release, sets)
    files = (file for result in report.sets for file in result.files)
    return list(
        dict.fromkeys(file.path for file in files if file.added and release.read(file.path))
    )


def insert_print_calls(
    content: bytes, message: str = "traced", *, max_count: int | None = 3, statement_index: int = -1
) -> bytes:
    """Return `content` with `print(message)` in each of its `max_count` longest functions.

    The call precedes the statement at the negative `statement_index` of the function's body.
    """
    functions = [node for node in ast.walk(ast.parse(content)) if isinstance(node, ast.FunctionDef)]
    functions.sort(key=lambda node: (node.end_lineno or 0) - node.lineno, reverse=True)
    statements = [
        node.body[statement_index] for node in functions if len(node.body) >= abs(statement_index)
    ]
    # The line of a definition is below its decorators, where no statement can be inserted.
    statements = [statement for statement in statements if not hasattr(statement, "decorator_list")]
    lines = content.splitlines(keepends=True)
    for statement in sorted(statements[:max_count], key=lambda node: node.lineno, reverse=True):
        lines.insert(
            statement.lineno - 1, f"{' ' * statement.col_offset}print({message!r})\n".encode()
        )
    return b"".join(lines)


def write_tracing_patch(release: patcher.Release, paths: Iterable[str], patch_file: Path) -> None:
    """Write to `patch_file` a unified diff that inserts `print` calls into each of `paths`."""
    with TemporaryDirectory() as directory:
        for path in paths:
            content = release.read(path) or b""
            for side, side_content in (("a", content), ("b", insert_print_calls(content))):
                file = Path(directory, side, path)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(side_content)
        diff = subprocess.run(["diff", "-ru", "a", "b"], cwd=directory, capture_output=True)
    patch_file.write_bytes(diff.stdout)


def initialize_repository(directory: Path) -> None:
    """Commit the unpacked release in `directory` to a new repository, with the tag `pristine`."""
    _run_git(directory, "init")
    for setting in ("user.name Bench", "user.email bench@localhost", "gc.auto 0"):
        _run_git(directory, f"config {setting}")
    for arguments in ("add --all --force", "commit --message Release", "tag pristine", "gc"):
        _run_git(directory, arguments)


def create_release_branch(repository: Path, branch: str, paths: list[str]) -> None:
    """Create `branch` with its own edit to each of `paths`, so that a backport has to merge."""
    _run_git(repository, f"checkout -b {branch} pristine")
    for path in paths:
        file = repository / path
        file.write_bytes(b"# On the release branch.\n" + file.read_bytes())
    _run_git(repository, "commit --all --message Fix")


def _run_git(repository: Path, arguments: str) -> None:
    run_command(["git", "-C", str(repository), *arguments.split()])
