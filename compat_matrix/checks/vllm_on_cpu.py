"""Set up vLLM's scheduler and model runner to run from source, without a GPU or weights."""

import json
import sys
from pathlib import Path

from compat_matrix.checks import CHECK_SUPPORT_DIRECTORY
from patcher import Release

_TOKENIZER_VOCABULARY = {"</s>": 0, "<|endoftext|>": 1}
# The JSON files of each model stub, by the model's name and then by the file's stem.
_MODEL_STUBS: dict[str, dict[str, object]] = {
    "facebook/opt-125m": {
        "config": {
            "architectures": ["OPTForCausalLM"],
            "model_type": "opt",
            "torch_dtype": "float16",
        },
    },
    "llava-hf/llava-1.5-7b-hf": {
        "config": {
            "architectures": ["LlavaForConditionalGeneration"],
            "model_type": "llava",
            "torch_dtype": "float16",
            "image_token_index": 2,
            "text_config": {"model_type": "llama", "max_position_embeddings": 4096},
        },
        "tokenizer_config": {
            "tokenizer_class": "GPT2Tokenizer",
            "added_tokens_decoder": {"2": {"content": "<image>", "special": True}},
        },
        "preprocessor_config": {
            "image_processor_type": "CLIPImageProcessor",
            "processor_class": "LlavaProcessor",
            "crop_size": 336,
            "size": 336,
        },
        "processor_config": {
            "processor_class": "LlavaProcessor",
            "patch_size": 14,
            "num_additional_image_tokens": 1,
            "vision_feature_select_strategy": "default",
        },
    },
}


def write_model_stubs(working_directory: Path) -> None:
    """Write models without weights, which the model names in upstream's tests then resolve to."""
    for model_name, documents in _MODEL_STUBS.items():
        model_directory = working_directory / model_name
        model_directory.mkdir(parents=True)
        (model_directory / "merges.txt").write_text("#version: 0.2\n")
        for stem, document in {"vocab": _TOKENIZER_VOCABULARY, **documents}.items():
            (model_directory / f"{stem}.json").write_text(json.dumps(document))


def provide_import_shims(release: Release, working_directory: Path) -> list[Path]:
    """Return the directories that must precede an older vLLM `release` on the import path."""
    shim_directories = []
    if b"VLLM_TARGET_DEVICE" not in (release.read("vllm/platforms/__init__.py") or b""):
        # These releases select the CPU platform only if their installed version contains "cpu".
        version = f"{release.version.public}+cpu"
        shim_directory = working_directory / "as-cpu-build"
        metadata_file = shim_directory / f"vllm-{version}.dist-info" / "METADATA"
        metadata_file.parent.mkdir(parents=True)
        metadata_file.write_text(f"Metadata-Version: 2.1\nName: vllm\nVersion: {version}\n")
        shim_directories.append(shim_directory)
    if b"_cpu._is_avx512_supported" in (release.read("vllm/platforms/cpu.py") or b""):
        # These releases call a private function that newer versions of torch do not have.
        shim_directories.append(CHECK_SUPPORT_DIRECTORY / "old_torch")
    return shim_directories


def build_cpu_env(working_directory: Path) -> dict[str, str]:
    """Return the environment variables that make vLLM run on the CPU, offline."""
    return {
        "VLLM_TARGET_DEVICE": "cpu",
        "VLLM_PLUGINS": "",
        "CUDA_VISIBLE_DEVICES": "",
        "VLLM_CACHE_ROOT": str(working_directory / "cache"),
        # With the following, vLLM opens no connection to another host.
        "VLLM_NO_USAGE_STATS": "1",
        "DO_NOT_TRACK": "1",
        "HF_HUB_OFFLINE": "1",
        "VLLM_HOST_IP": "127.0.0.1",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    }
