"""Run uv, and find or install an interpreter with it."""

import json
import os
import ssl
import subprocess
from collections.abc import Mapping
from pathlib import Path
from tempfile import NamedTemporaryFile

import certifi
from uv import find_uv_bin

from patcher._util.environment import get_subprocess_env
from patcher.errors import EnvironmentFailedError
from patcher.fs.python_versions import PythonVersion
from patcher.releases.config.settings import IndexSettings, IndexStrategy, read_index_settings

_MIN_HTTP_TIMEOUT_SECONDS = 30


def run_uv(
    *arguments: str, stdin: str = "", env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Run uv with `env` added to the environment. The caller checks the exit code."""
    return subprocess.run(
        [find_uv_bin(), *arguments],
        input=stdin,
        capture_output=True,
        text=True,
        env={**get_subprocess_env(), **(env or {})},
    )


def run_uv_pip(*arguments: str, stdin: str) -> subprocess.CompletedProcess[str]:
    """Run `uv pip` against the indexes that vpatch itself uses."""
    settings = read_index_settings()
    flags = ["--no-index"] if settings.no_index else []
    env = _get_index_env(settings)
    with NamedTemporaryFile(suffix=".pem") as bundle:
        # uv trusts only SSL_CERT_FILE, whereas pip adds its `cert` to the default CAs.
        if ca_files := [file for file in map(Path, settings.ca_bundles) if file.is_file()]:
            default_paths = ssl.get_default_verify_paths().cafile, certifi.where()
            ca_files += [Path(path) for path in default_paths if path]
            bundle.write(b"\n".join(file.read_bytes() for file in dict.fromkeys(ca_files)))
            bundle.flush()
            env["SSL_CERT_FILE"] = bundle.name
        return run_uv("pip", *arguments, *flags, stdin=stdin, env=env)


def list_installed_pythons() -> dict[PythonVersion, Path]:
    """Return one CPython for each version that is on PATH, or that uv or pyenv manages."""
    pyenv_root = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    search_path = os.pathsep.join(
        [*map(str, pyenv_root.glob("versions/*/bin")), *os.get_exec_path()]
    )
    options = "--only-installed", "--output-format=json", "--no-config"
    result = run_uv("python", "list", *options, env={"PATH": search_path})
    if result.returncode:
        raise EnvironmentFailedError(f"uv cannot list the interpreters:\n{result.stderr.strip()}")
    installed: dict[PythonVersion, Path] = {}
    # A pyenv shim has the lowest priority: its interpreter depends on the working directory.
    for entry in sorted(json.loads(result.stdout), key=lambda entry: "/shims/" in entry["path"]):
        if (entry["implementation"], entry["variant"]) == ("cpython", "default"):
            parts = entry["version_parts"]
            version = PythonVersion(parts["major"], parts["minor"])
            installed.setdefault(version, Path(entry["path"]).resolve())
    return installed


def find_or_install_python(candidates: list[PythonVersion]) -> Path:
    """Return the first of `candidates` that is installed, or else download the first."""
    installed = list_installed_pythons()
    for version in candidates:
        if version in installed:
            return installed[version]
    # --no-bin adds no executable to the user's PATH.
    result = run_uv("python", "install", "--no-bin", str(candidates[0]))
    if executable := list_installed_pythons().get(candidates[0]):
        return executable
    raise EnvironmentFailedError(
        f"Python {' or '.join(map(str, candidates))} is needed. None is installed, and uv cannot "
        f"download one:\n{result.stderr.strip()}\nInstall one, and run the command again."
    )


def _get_index_env(settings: IndexSettings) -> dict[str, str]:
    """Return the environment variables that add pip's settings to uv's own.

    Unlike arguments, they do not expose a password in the output of `ps`.
    """
    default_index, *extra_indexes = settings.indexes
    extra_urls = os.environ.get("UV_EXTRA_INDEX_URL", "").split()
    extra_urls += [index.url for index in extra_indexes]
    env = {
        "UV_DEFAULT_INDEX": None if default_index.is_flat else default_index.url,
        "UV_EXTRA_INDEX_URL": " ".join(extra_urls),
        # pip takes the best file of all its indexes, and so prefers a "+cpu" build of torch.
        "UV_INDEX_STRATEGY": None if settings.priority_indexes else IndexStrategy.BEST_MATCH,
        "UV_FIND_LINKS": ",".join(location.url for location in settings.find_links),
        "UV_INSECURE_HOST": " ".join(settings.trusted_hosts),
        "UV_HTTP_TIMEOUT": str(max(int(settings.timeout), _MIN_HTTP_TIMEOUT_SECONDS)),
        "UV_HTTP_RETRIES": str(settings.retries),
        "UV_KEYRING_PROVIDER": "subprocess" if settings.uses_keyring else None,
        "SSL_CLIENT_CERT": settings.client_cert,
        "ALL_PROXY": settings.proxy,
    }
    return {name: value for name, value in env.items() if value}
