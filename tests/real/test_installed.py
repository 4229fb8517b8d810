"""Test vpatch as a user installs it: outside the checkout, with its bundled sets."""

import shutil
import subprocess
import sys

import pytest
from helpers.support import ROOT, run_git
from uv import find_uv_bin

pytestmark = pytest.mark.releases


def run_command(*command):
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_vpatch_applies_bundled_sets(work, monkeypatch, source):
    clone = work / "clone"
    listing = run_git(ROOT, "ls-files", "--cached", "--others", "--exclude-standard")
    for path in listing.splitlines():
        if (ROOT / path).is_file():
            (clone / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / path, clone / path)
    if source == "wheel":
        run_command(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", "dist", clone)
        run_command(sys.executable, "-m", "venv", "--without-pip", "tools/vpatch")
        run_command(
            sys.executable,
            "-m",
            "pip",
            "--python",
            "tools/vpatch",
            "install",
            *work.glob("dist/*.whl"),
        )
    else:
        for command in (["init"], ["add", "."], ["commit", "-m", "All"]):
            run_git(clone, *command)
        monkeypatch.setenv("UV_TOOL_DIR", str(work / "tools"))
        monkeypatch.setenv("UV_TOOL_BIN_DIR", str(work / "bin"))
        run_command(
            find_uv_bin(), "tool", "install", "--python", sys.executable, f"git+{clone.as_uri()}"
        )
    shutil.rmtree(clone)

    assert run_command("tools/vpatch/bin/vpatch", "apply", "--vllm", "0.16.0").count("applied") == 6
    (site_packages,) = work.glob("tools/vpatch/lib/*/site-packages")
    assert not (site_packages / "patches").exists()
    assert not (site_packages / "kernels").exists()
    assert "1 pass" in run_command(
        "tools/vpatch/bin/vpatch", "matrix", "npu-top-k-top-p", "--vllm", "0.16.0"
    )
