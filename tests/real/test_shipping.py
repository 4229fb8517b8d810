"""Test that a patched wheel and a patched installation agree, on a wheel with compiled code."""

import subprocess
import sys
from pathlib import Path

import pytest
from helpers.support import take_snapshot
from uv import find_uv_bin

import patcher

pytestmark = pytest.mark.releases

WHEEL_PYTHON = "3.11"
"""The newest Python for which vllm-ascend 0.13.0 has a wheel."""


def install_in_new_venv(environment, wheel):
    subprocess.run([find_uv_bin(), "venv", "--python", WHEEL_PYTHON, environment], check=True)
    command = find_uv_bin(), "pip", "install", "--no-cache", "--no-deps", "--python", environment
    subprocess.run([*command, wheel], check=True)
    return patcher.Installation(environment)


@pytest.mark.skipif(sys.platform != "linux", reason="vllm-ascend has wheels only for Linux")
def test_build_wheel_and_apply_in_place_give_identical_files(work):
    sets, upstream = patcher.select_sets(["scheduler-type-hints"]), "vllm-ascend==0.13.0"
    download_arguments = "-m", "pip", "download", "--no-deps", "--only-binary=:all:", upstream
    subprocess.run(
        [sys.executable, *download_arguments, "--python-version", WHEEL_PYTHON], check=True
    )
    (original_wheel,) = work.glob("*.whl")
    built = install_in_new_venv(work / "built", patcher.build_wheel(original_wheel, sets).wheel)
    in_place = install_in_new_venv(work / "in-place", original_wheel)
    assert patcher.apply(in_place, sets).written

    built_status, in_place_status = (
        patcher.status(installation, ["scheduler-type-hints"]) for installation in (built, in_place)
    )
    assert (built_status.problems, in_place_status.problems, built_status.sets) == (
        [],
        [],
        in_place_status.sets,
    )
    files = take_snapshot(Path(built_status.tree, "vllm_ascend"))
    assert files == take_snapshot(Path(in_place_status.tree, "vllm_ascend"))
    assert any(path.endswith(".so") for path in files)
