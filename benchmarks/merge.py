"""Compare the rebase of a 70-file patch with `patch`, and the merge driver with git."""

import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import (
    VPATCH,
    Command,
    allow_exit_code_1,
    build_shell_command,
    measure_rounds,
    print_measurements,
    run_command,
)
from workloads import insert_print_calls, write_tracing_patch

import patcher

_BASE_VERSION = "0.13.0"
_TARGET_VERSION = "0.16.0"
_PATCHED_FILE_COUNT = 70
_ROUND_COUNT = 5
_MERGED_PATH = "vllm/v1/engine/async_llm.py"  # about 1,000 lines
_PATCH_SCRIPT = "mkdir $1 && tar xzf target.tar.gz -C $1 && patch -f -p1 -d $1 <all.patch"
# `git merge-file` exits with the number of conflicts, up to 127.
_MERGE_FILE_SCRIPT = 'git merge-file "$@" || [ $? -lt 128 ]'


def write_inputs() -> None:
    base = patcher.fetch_release(f"vllm=={_BASE_VERSION}")
    patcher.unpack(patcher.fetch_release(f"vllm=={_TARGET_VERSION}"), Path("target"))
    run_command(["tar", "czf", "target.tar.gz", "-C", "target", "."])
    paths = [
        path for path in base.list_paths() if path.startswith("vllm/v1/") and path.endswith(".py")
    ]
    paths.sort(key=lambda path: len(base.read(path) or b""), reverse=True)
    write_tracing_patch(base, paths[:_PATCHED_FILE_COUNT], Path("all.patch"))
    content = base.read(_MERGED_PATH) or b""
    Path("base.py").write_bytes(content)
    Path("theirs.py").write_bytes(insert_print_calls(content))


def build_round(index: int) -> dict[str, Command]:
    # Both tools overwrite the file that they merge into.
    vpatch_file = shutil.copy(Path("target", _MERGED_PATH), f"vpatch-{index}.py")
    git_file = shutil.copy(Path("target", _MERGED_PATH), f"git-{index}.py")
    import_arguments = f"import all.patch --vllm {_BASE_VERSION} --patches sets-{index}"
    rebase_arguments = (
        f"rebase --vllm {_TARGET_VERSION} --patches sets-{index} --out rebased-{index}"
    )
    return {
        f"`import` of a {_PATCHED_FILE_COUNT}-file patch": [VPATCH, *import_arguments.split()],
        f"`rebase` of it, {_BASE_VERSION} to {_TARGET_VERSION}": allow_exit_code_1(
            [VPATCH, *rebase_arguments.split()]
        ),
        "`tar xzf` and `patch`": allow_exit_code_1(
            build_shell_command(_PATCH_SCRIPT, f"patched-{index}")
        ),
        "`merge` of a 1,000-line file": allow_exit_code_1(
            [VPATCH, "merge", "base.py", vpatch_file, "theirs.py"]
        ),
        "`git merge-file`": build_shell_command(
            _MERGE_FILE_SCRIPT, git_file, "base.py", "theirs.py"
        ),
    }


def main() -> None:
    with TemporaryDirectory() as directory, chdir(directory):
        write_inputs()
        print_measurements(measure_rounds(build_round, _ROUND_COUNT))


if __name__ == "__main__":
    main()
