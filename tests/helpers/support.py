"""Builders for a small synthetic release and its sets, and runners for vpatch and git."""

import base64
import hashlib
import io
import json
import subprocess
import sys
import tarfile
import textwrap
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
CORE_PATH = "demo/core.py"
DEMO_FILES = {
    "PKG-INFO": "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n",
    "demo/__init__.py": "",
    CORE_PATH: "def run(task):\n    prepare = task.start()\n    return prepare\n",
    "demo/other.py": "LIMIT = 1\n",
}
LOGGING_RULES = """
    @rule("demo/core.py", "run")
    def log(run):
        run.find("return $_").insert_before("print(task)")
"""
MULTI_FILE_RULES = (
    LOGGING_RULES
    + """
    @rule("demo/other.py")
    def raise_limit(file):
        file.find("1").replace("2")

    @rule("demo/extra/new.py")
    def add(file):
        file.create("NEW = True\\n")
"""
)


def dedent_text(text):
    return textwrap.dedent(text).removeprefix("\n")


def encode_content(content):
    return dedent_text(content).encode() if isinstance(content, str) else content


def write_files(root, files):
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(encode_content(content))
    return root


def write_set(patches, name, rules=LOGGING_RULES, *, for_="demo", requires=(), files=None):
    manifest = f"""
        format = 1
        version = "1.0.0"
        summary = "About {name}"
        requires = {json.dumps(list(requires))}

        [[step]]
        for = "{for_}"
        rules = "rules.py"
    """
    code = "from patcher.rules import added, marker, rule\n" + dedent_text(rules)
    return write_files(patches / name, {"patch.toml": manifest, "rules.py": code, **(files or {})})


def take_snapshot(root):
    """Return every directory under `root`, and every file with its mode and content."""
    return {
        str(path.relative_to(root)): path.is_file() and (path.stat().st_mode, path.read_bytes())
        for path in root.rglob("*")
    }


def build_sdist_bytes(version="1.0", files=DEMO_FILES, extra=()):
    buffer = io.BytesIO()
    files = {**files, "PKG-INFO": f"Metadata-Version: 2.1\nName: demo\nVersion: {version}\n"}
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for entry in extra:
            archive.addfile(entry, io.BytesIO())
        for path, content in files.items():
            entry = tarfile.TarInfo(f"demo-{version}/{path}")
            entry.size, entry.mode = (
                len(encode_content(content)),
                0o755 if path.endswith(".sh") else 0o644,
            )
            archive.addfile(entry, io.BytesIO(encode_content(content)))
    return buffer.getvalue()


def build_wheel_bytes(version="1.0", library=b"", tampered=None):
    dist_info = f"demo-{version}.dist-info"
    files = {
        path: encode_content(text) for path, text in DEMO_FILES.items() if path.startswith("demo/")
    }
    files = {"demo/_C.abi3.so": library, **files}
    files[f"{dist_info}/METADATA"] = f"Name: demo\nVersion: {version}\n".encode()
    digests = {p: base64.urlsafe_b64encode(hashlib.sha256(c).digest()) for p, c in files.items()}
    record = "".join(f"{p},sha256={d.decode().rstrip('=')},\n" for p, d in digests.items())
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in {**files, **(tampered or {}), f"{dist_info}/RECORD": record}.items():
            archive.writestr(path, content)
    return buffer.getvalue()


def run_vpatch(*arguments, **options):
    command = [sys.executable, "-m", "vpatch", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def assert_refused(process, exit_code, *phrases):
    assert process.returncode == exit_code, process.stdout + process.stderr
    assert process.stderr.count("error: ") == 1, process.stderr
    assert "Traceback" not in process.stderr
    for phrase in phrases:
        assert phrase in process.stderr


def run_git(directory, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    command = ["git", "-C", directory, *identity, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def create_checkout(root, tag="v1.0"):
    write_files(root, {path: text for path, text in DEMO_FILES.items() if path != "PKG-INFO"})
    run_git(root, "init", "-b", "main")
    run_git(root, "add", ".")
    run_git(root, "commit", "-m", "First")
    if tag:
        run_git(root, "tag", "-a", tag, "-m", tag)
    return root
