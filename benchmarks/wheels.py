"""Compare `vpatch build` on vLLM's real wheel with `wheel unpack` and `wheel pack`."""

import sys
from argparse import ArgumentParser
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import (
    VPATCH,
    Command,
    build_shell_command,
    measure_rounds,
    print_measurements,
    run_command,
)

# The minimum for a manual rebuild: it patches nothing and keeps the version.
_REPACK_SCRIPT = '"$1" -m wheel unpack -d "$3" "$2" && "$1" -m wheel pack -d "$3" "$3"/*/'


def download_wheel(version: str) -> str:
    """Download vLLM's wheel into the current directory, and return its file name."""
    pip_download = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:"]
    run_command([*pip_download, f"vllm=={version}"])
    (wheel,) = Path().glob("*.whl")
    return wheel.name


def build_round(wheel: str, index: int) -> dict[str, Command]:
    return {
        "`build`": [
            VPATCH,
            "build",
            "recompute-forwarding",
            "--wheel",
            wheel,
            "--out",
            f"built-{index}",
        ],
        "`wheel unpack` and `wheel pack`": build_shell_command(
            _REPACK_SCRIPT, sys.executable, wheel, f"packed-{index}"
        ),
    }


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("version", nargs="?", default="0.16.0")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with TemporaryDirectory() as directory, chdir(directory):
        wheel = download_wheel(arguments.version)
        print_measurements(measure_rounds(partial(build_round, wheel), arguments.rounds))


if __name__ == "__main__":
    main()
