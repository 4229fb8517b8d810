"""Extract the API of a real torch-npu wheel, which the CPU stub of the NPU then imitates.

The wheel is read as an archive, because importing torch_npu requires CANN.
"""

import ast
import json
import re
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypedDict

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

import patcher
from compat_matrix.environment.requirements import read_declared_requirements
from patcher import EnvironmentFailedError, Progress, Release
from patcher.fs.atomic import replace_atomically
from patcher.fs.cache import get_cache_directory
from patcher.fs.locks import lock_path
from patcher.releases.config.settings import read_index_settings
from patcher.releases.network.client import create_client
from patcher.releases.network.download import fetch_link_file
from patcher.releases.network.index import choose_source_file, list_project_files
from patcher.releases.request import ReleaseRequest
from patcher.releases.version_lists import list_versions
from patcher.sets.versions import sort_by_proximity

# The schemas come from the strings of the shared library, which are what it registers with torch.
# The wheel's YAML file differs from them for the `.out` overload.
_OPERATOR_SCHEMA_PATTERN = re.compile(
    rb"\0(?P<schema>"
    rb"(?P<name>npu_top_k_top_p|_?npu_fused_infer_attention_score(?:\.out|_get_max_workspace)?)"
    rb"\(Tensor [^\0]*\) -> [^\0]*)"
)
# The documented range of `k`, such as `[1, 1024]`, in the docstring of `npu_top_k_top_p`.
_MAX_K_PATTERN = re.compile(r'"npu_top_k_top_p",\s*"""(?:(?!""").)*?\[1, *(\d+)\]', re.DOTALL)
_API_MODULE_PATHS = tuple(
    f"torch_npu/npu/{name}.py" for name in ("graphs", "streams", "utils", "memory")
)


class _SignatureJson(TypedDict):
    parameters: list[str]
    required: int
    """The number of leading parameters that have no default."""


class _TorchNpuApiJson(TypedDict):
    """The file that the stub in check_support/ reads."""

    version: str
    schemas: dict[str, str]
    max_k: int | None
    has_weak_references: bool
    functions: dict[str, _SignatureJson]


def find_torch_npu_pin(release: Release) -> Version:
    """Return the version of torch-npu that is paired with `release`.

    It is the version that vllm-ascend requires: for vLLM, the newest vllm-ascend whose series is
    not newer than that of `release`.
    """
    if release.upstream == "vllm-ascend":
        plugin = release
    elif release.upstream == "vllm":
        next_series = f"{release.version.major}.{release.version.minor + 1}"
        plugin = patcher.fetch_release(f"vllm-ascend>=0a0,<{next_series}")
    else:
        plugin = patcher.fetch_release("vllm-ascend>=0a0")  # the bound admits pre-releases
    for requirement in map(Requirement, read_declared_requirements(plugin)):
        if canonicalize_name(requirement.name) == "torch-npu" and requirement.specifier:
            return max(Version(specifier.version) for specifier in requirement.specifier)
    raise EnvironmentFailedError(
        f"vllm-ascend {plugin.version} does not pin torch-npu, so the NPU stub cannot be built. "
        "Run the checks on another release."
    )


def build_stub_env(pin: Version) -> dict[str, str]:
    """Return the environment variables that make checks use the stub of torch-npu `pin`."""
    return {"VPATCH_TORCH_NPU": str(provide_api_file(pin))}


def read_stub_version(pin: Version) -> str:
    """Return the published version of torch-npu that the stub for `pin` imitates."""
    return str(json.loads(provide_api_file(pin).read_bytes())["version"])


def provide_api_file(pin: Version) -> Path:
    """Return the cached JSON file with the API of torch-npu `pin`, extracting it if necessary.

    No index has a development build, so for such a pin the nearest published version is used.
    """
    index_key = read_index_settings().get_cache_key("torch-npu")
    api_file = get_cache_directory("torch-npu", f"{pin}-{index_key}.json")
    with lock_path(api_file):
        if not api_file.exists():
            version = sort_by_proximity(list_versions("torch-npu"), pin)[0]
            api_file.parent.mkdir(exist_ok=True)
            with replace_atomically(api_file) as staged_file:
                staged_file.write_text(json.dumps(_extract_api(version), indent=1))
    return api_file


def _extract_api(version: Version) -> _TorchNpuApiJson:
    settings = read_index_settings()
    request = ReleaseRequest.parse(f"torch-npu=={version}")
    with create_client(settings) as client, TemporaryDirectory() as download_directory:
        link = choose_source_file(list_project_files(client, settings, request)).link
        wheel_file = fetch_link_file(client, link, Path(download_directory), Progress())
        with zipfile.ZipFile(wheel_file) as wheel:
            shared_library = wheel.read("torch_npu/lib/libtorch_npu.so")
            operator_docs = wheel.read("torch_npu/_op_plugin_docs.py").decode()
            modules = [
                ast.parse(wheel.read(path))
                for path in _API_MODULE_PATHS
                if path in wheel.namelist()
            ]
    max_k_match = _MAX_K_PATTERN.search(operator_docs)
    return {
        "version": str(version),
        "schemas": {
            match["name"].decode(): match["schema"].decode()
            for match in _OPERATOR_SCHEMA_PATTERN.finditer(shared_library)
        },
        "max_k": int(max_k_match[1]) if max_k_match else None,
        "has_weak_references": b"\0_weak_ref_tensor\0" in shared_library,
        "functions": {
            node.name: _extract_signature(node)
            for module in modules
            for node in module.body
            if isinstance(node, ast.FunctionDef | ast.ClassDef)
        },
    }


def _extract_signature(definition: ast.FunctionDef | ast.ClassDef) -> _SignatureJson:
    """Return the positional parameters of a function, or of the constructor of a class."""
    if isinstance(definition, ast.FunctionDef):
        function, first_index = definition, 0
    else:
        constructors = [
            node
            for node in definition.body
            if isinstance(node, ast.FunctionDef) and node.name in ("__new__", "__init__")
        ]
        if not constructors:
            return {"parameters": [], "required": 0}
        function, first_index = constructors[-1], 1  # skips `self` or `cls`
    names = [parameter.arg for parameter in function.args.args[first_index:]]
    return {"parameters": names, "required": len(names) - len(function.args.defaults)}
