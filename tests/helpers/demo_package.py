"""A small project that builds and installs without a network, and a virtual environment for it."""

import base64
import csv
import hashlib
import subprocess
import sys
import zipfile
from pathlib import Path

from uv import find_uv_bin

from helpers.support import DEMO_FILES, encode_content, write_files

PACKAGE_FILES = {path: text for path, text in DEMO_FILES.items() if path.startswith("demo/")}
PACKAGE_FILES["demo/__init__.py"] = '__version__ = "1.0"\n'
# Like vLLM's, this backend takes the local version from an environment variable, and generates a
# library from a C file.
BUILD_BACKEND = """
    import os, pathlib, zipfile

    def write_wheel(directory, files):
        version = "1.0" + os.environ.get("DEMO_DEVICE", "")
        name = f"demo-{version}-py3-none-any.whl"
        info = f"demo-{version}.dist-info"
        files[f"{info}/METADATA"] = f"Metadata-Version: 2.1\\nName: demo\\nVersion: {version}\\n"
        files[f"{info}/WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
        files[f"{info}/RECORD"] = "".join(f"{path},,\\n" for path in [*files, f"{info}/RECORD"])
        with zipfile.ZipFile(os.path.join(directory, name), "w") as wheel:
            for path, content in files.items():
                wheel.writestr(path, content)
        return name

    def build_wheel(directory, *_, **__):
        files = {str(file): file.read_text() for file in pathlib.Path("demo").rglob("*.py")}
        if "DEMO_GENERATES" in os.environ:
            files["demo/core.py"] = ""
        files["demo/_C.so"] = pathlib.Path("csrc/k.c").read_text().upper()
        return write_wheel(directory, files)

    def build_editable(directory, *_, **__):
        return write_wheel(directory, {"demo.pth": os.getcwd()})
"""
PROJECT_FILES = {
    **PACKAGE_FILES,
    "csrc/k.c": "int one;\n",
    "backend.py": BUILD_BACKEND,
    "pyproject.toml": """
        [build-system]
        requires = []
        build-backend = "backend"
        backend-path = ["."]
        # Like setuptools-scm, it takes the version from git.
    """,
}
KERNEL_DIFF = "--- a/csrc/k.c\n+++ b/csrc/k.c\n@@ -1 +1 @@\n-int one;\n+int two;\n"


def compute_record_hash(content):
    return "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode()[:-1]


def make_wheel(
    directory,
    files=PACKAGE_FILES,
    name="demo",
    version="1.0",
    tag="py3-none-any",
    tampered_files=None,
    requires_python=">=3",
):
    """Write a wheel to `directory`, and return its path. `RECORD` ignores `tampered_files`."""
    dist_info = f"{name}-{version}.dist-info"
    files = {
        **files,
        f"{dist_info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        f"Requires-Python: {requires_python}\n",
        f"{dist_info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    files = {path: encode_content(content) for path, content in files.items()}
    rows = [
        f"{path},{compute_record_hash(content)},{len(content)}\n" for path, content in files.items()
    ]
    files[f"{dist_info}/RECORD"] = "".join(rows) + f"{dist_info}/RECORD,,\n"
    directory.mkdir(parents=True, exist_ok=True)
    wheel = directory / f"{name}-{version}-{tag}.whl"
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in {**files, **(tampered_files or {})}.items():
            archive.writestr(path, content)
    return wheel


def write_diff_set(patches, name, diff, upstream="demo"):
    manifest = f"""
        format = 1
        version = "1.0.0"
        summary = "About {name}"

        [[step]]
        for = "{upstream}"
        diff = "1.0.diff"
        base = "1.0"
    """
    return write_files(patches / name, {"patch.toml": manifest, "1.0.diff": diff.encode()})


def make_new_file_diff(path, line):
    return f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+{line}\n"


def run_command(*command, **options):
    process = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout.strip()


class VirtualEnvironment:
    """A new environment at `root`, managed with `installer`. `site` is its site-packages."""

    def __init__(self, root, installer="uv"):
        self.root, self.installer, self.python = root, installer, root / "bin/python"
        self._uv_command = [find_uv_bin(), "--no-config", "--cache-dir", root.with_name("uv-cache")]
        run_command(*self._uv_command, "venv", "--python", sys.executable, root)
        (self.site,) = root.glob("lib/*/site-packages")

    def install(self, *arguments):
        self._run_pip("install", "--no-index", "--no-deps", *arguments)

    def uninstall(self, name="demo"):
        options = ["--yes"] if self.installer == "pip" else []
        self._run_pip("uninstall", *options, name)

    def evaluate(self, module, expression):
        """Import `module` in the environment, and return the printed value of `expression`."""
        return run_command(self.python, "-c", f"import {module}; print({expression})")

    def assert_record_is_accurate(self, name="demo"):
        """Assert that `RECORD` lists every file with its hash, and that each listed file exists."""
        (dist_info,) = self.site.glob(f"{name}-*.dist-info")
        rows = list(csv.reader((dist_info / "RECORD").read_text().splitlines()))
        for path, digest, size in rows:
            content = (self.site / path).read_bytes()
            if digest or not path.endswith((".pyc", "/RECORD")):
                assert (digest, size) == (compute_record_hash(content), str(len(content))), path
        files = [
            file for directory in (dist_info, self.site / name) for file in directory.rglob("*")
        ]
        installed_paths = {
            file.relative_to(self.site)
            for file in files
            if file.is_file() and file.suffix != ".pyc"
        }
        assert installed_paths <= {Path(path) for path, _, _ in rows}

    def _run_pip(self, command, *arguments):
        if self.installer == "pip":
            run_command(sys.executable, "-m", "pip", "--python", self.python, command, *arguments)
        else:
            run_command(*self._uv_command, "pip", command, "--python", self.python, *arguments)
