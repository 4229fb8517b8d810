"""Run the checks of the bundled kernels against their copies in a patched release."""

import json
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.version import Version

import patcher
from compat_matrix.checks.config import CheckConfig
from compat_matrix.checks.preparation import (
    fetch_check_releases,
    provide_check_python,
    write_check_trees,
)
from compat_matrix.checks.pytest_runner import (
    CHECKS_TIMEOUT_SECONDS,
    CheckTarget,
    PytestRun,
    run_pytest,
)
from compat_matrix.checks.torch_npu import build_stub_env, find_torch_npu_pin
from patcher import Release, Report, Status
from patcher.sets.kernels import find_kernel_packages, get_kernels_directory

_KERNEL_CHECK_CONFIG = CheckConfig(packages=("triton",))


def find_patched_kernels(report: Report, set_names: Sequence[str]) -> dict[str, str]:
    """Return the package in the tree of each kernel that the sets `set_names` add or modify."""
    return find_kernel_packages(
        file.path
        for result in report.sets
        if result.name in set_names
        for file in result.files
        if file.status is not Status.UPSTREAMED
    )


def check_kernels(
    release: Release,
    set_names: Sequence[str],
    patches_directory: Path | None = None,
    *,
    timeout: float = CHECKS_TIMEOUT_SECONDS,
    device_python: Path | None = None,
    torch_npu: Version | None = None,
    check_python: str | None = None,
) -> PytestRun:
    """Apply the sets `set_names` to `release`, and run the checks of their kernels.

    With `device_python`, the checks use that interpreter's NPU. Otherwise they use a CPU stub of
    the version `torch_npu`, which defaults to the version that is paired with `release`.
    """
    selection = patcher.select_sets(set_names, patches_directory)
    releases = fetch_check_releases(release, _KERNEL_CHECK_CONFIG)
    with TemporaryDirectory(prefix="vpatch-trees-") as temporary_directory:
        root = Path(temporary_directory)
        trees = write_check_trees(releases, selection, root / "trees")
        report = patcher.status(patcher.Tree(trees[0].directory))
        kernel_packages = find_patched_kernels(report, set_names)
        if not kernel_packages:
            raise patcher.BadInputError(
                f"{', '.join(set_names)}: no kernel is added to {release.upstream} "
                f"{release.version}. Name a set that adds or modifies a kernel."
            )
        env = {"VPATCH_KERNELS": json.dumps(kernel_packages)}
        if device_python:
            target = CheckTarget(device_python, trees, env, timeout=timeout, is_on_device=True)
        else:
            env |= build_stub_env(torch_npu or find_torch_npu_pin(release))
            env["TRITON_INTERPRET"] = "1"
            python = provide_check_python(releases, _KERNEL_CHECK_CONFIG, check_python)
            target = CheckTarget(python, trees, env, timeout=timeout)
        check_directories = _copy_kernels(kernel_packages, root / "kernels")
        return run_pytest(target, root / "kernels", ["--import-mode=importlib", *check_directories])


def _copy_kernels(kernel_names: Iterable[str], directory: Path) -> list[Path]:
    """Copy the bundled kernels into `directory`, and return the checks directory of each copy."""
    return [
        shutil.copytree(get_kernels_directory() / name, directory / name) / "checks"
        for name in sorted(kernel_names)
    ]
