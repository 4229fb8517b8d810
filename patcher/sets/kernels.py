"""Locate the bundled NPU kernels, and their copies in a patched tree."""

import re
from collections.abc import Iterable
from pathlib import Path

_DEVELOPMENT_FILE_NAMES = ("benchmark.py", "reference.py")
_PACKAGE_PREFIX = "npu_"


def get_kernels_directory() -> Path:
    """Return the directory of the kernels that ship with vpatch, installed or in a checkout."""
    package_directory = Path(__file__).resolve().parents[1]
    installed_directory = package_directory / "bundled-kernels"
    if installed_directory.is_dir():
        return installed_directory
    return package_directory.parent / "kernels"


def list_kernel_names() -> list[str]:
    return sorted(path.parent.name for path in get_kernels_directory().glob("*/__init__.py"))


def list_kernel_files(name: str) -> list[Path]:
    """Return the modules of the kernel `name` that are copied into a patched tree."""
    paths = sorted((get_kernels_directory() / name).glob("*.py"))
    return [path for path in paths if path.name not in _DEVELOPMENT_FILE_NAMES]


def get_kernel_package_path(name: str, parent: str) -> str:
    """Return the import path of the copy of the kernel `name` in the package directory `parent`."""
    return f"{parent}/{_PACKAGE_PREFIX}{name}"


def find_kernel_packages(import_paths: Iterable[str]) -> dict[str, str]:
    """Return the dotted package name, by kernel name, of each kernel copy in `import_paths`."""
    kernel_names = "|".join(list_kernel_names())
    pattern = re.compile(rf"(?P<package>.+/{_PACKAGE_PREFIX}(?P<kernel>{kernel_names}))/[^/]+")
    matches = filter(None, map(pattern.fullmatch, import_paths))
    return {match["kernel"]: match["package"].replace("/", ".") for match in matches}
