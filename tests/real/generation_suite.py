"""Compare the output of vLLM with all bundled sets and without them: `nox -s generation`.

A real model runs on a CPU. Only the compiled attention operators are stubbed.
"""

# ruff: noqa: T201

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import patcher
from compat_matrix.checks.config import CheckConfig
from compat_matrix.checks.preparation import provide_check_python
from compat_matrix.checks.pytest_runner import CheckTarget, run_pytest

pytestmark = pytest.mark.releases
VLLM_REQUIREMENT, MODEL_NAME = "vllm==0.16.0", "HuggingFaceTB/SmolLM2-135M-Instruct"
RUNNER_SCRIPT = Path(__file__).with_name("generation_run.py")
DOWNLOAD_SCRIPT = f"""
from huggingface_hub import snapshot_download
files = ["*config.json", "tokenizer.json", "model.safetensors"]
print(snapshot_download({MODEL_NAME!r}, allow_patterns=files))
"""
STOP_STRING = "Thursday"


def make_chat_request(question, **sampling):
    return {"messages": [{"role": "user", "content": question}], "max_tokens": 40, **sampling}


STORY_PROMPT = "Tell me a story about a lighthouse."
GREEDY_REQUESTS = {
    "days": make_chat_request("Name the seven days of the week in order.", temperature=0),
    "story": make_chat_request(STORY_PROMPT, temperature=0),
}
SAMPLED_REQUESTS = {
    "top-k": make_chat_request(STORY_PROMPT, temperature=1, seed=1, top_k=2),
    "top-p": make_chat_request(STORY_PROMPT, temperature=1, seed=1, top_p=0.8),
    "both": make_chat_request(STORY_PROMPT, temperature=1, seed=1, top_k=5, top_p=0.8),
    "another seed": make_chat_request(STORY_PROMPT, temperature=1, seed=2, top_k=5, top_p=0.8),
    "neither": make_chat_request(STORY_PROMPT, temperature=1, seed=1),
}


@pytest.fixture(scope="module")
def release():
    return patcher.fetch_release(VLLM_REQUIREMENT)


@pytest.fixture(scope="module")
def python(release):
    return provide_check_python([release], CheckConfig())


@pytest.fixture(scope="module")
def model_directory(python):
    process = subprocess.run([python, "-c", DOWNLOAD_SCRIPT], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return Path(process.stdout.splitlines()[-1])


@pytest.fixture(scope="module")
def generate(release, python, tmp_path_factory):
    """Return a function that runs `requests` on the tree named `pristine` or `patched`."""
    directory = tmp_path_factory.mktemp("generation")
    patcher.unpack(release, directory / "pristine")
    report = patcher.apply(release, patcher.select_sets(), out=directory / "patched")
    assert report.written
    vllm_set_names = {
        patch_set.name for patch_set in patcher.select_sets().sets if patch_set.get_steps("vllm")
    }
    assert {result.name for result in report.sets if result.status == "applied"} == vllm_set_names
    print(f"\nPatched with {', '.join(sorted(vllm_set_names))}")

    def generate(tree_name, model_directory, requests, engine="vllm"):
        job_file = directory / "job.json"
        job_file.write_text(json.dumps({"model": str(model_directory), "requests": requests}))
        env = {
            "GENERATION_JOB": str(job_file),
            "VLLM_CPU_KVCACHE_SPACE": "1",
            "VLLM_CPU_OMP_THREADS_BIND": "nobind",
            "OMP_NUM_THREADS": "1",  # on a busy machine, threads mostly wait for each other
        }
        script = shutil.copy(RUNNER_SCRIPT, directory)  # avoids this project's conftest.py
        target = CheckTarget(python, [(release, directory / tree_name)], env)
        run = run_pytest(target, directory, [f"{script}::test_generate_with_{engine}"])
        assert [check.outcome for check in run.checks.values()] == ["passed"], run.log
        return json.loads(job_file.read_text())

    return generate


@pytest.fixture(scope="module")
def pristine_choices(generate, model_directory):
    return generate("pristine", model_directory, GREEDY_REQUESTS | SAMPLED_REQUESTS)


def get_text(choice):
    return choice["message"]["content"]


def test_vllm_with_stub_operators_matches_transformers(generate, model_directory, pristine_choices):
    expected = generate("pristine", model_directory, GREEDY_REQUESTS, engine="transformers")
    assert {name: get_text(pristine_choices[name]) for name in GREEDY_REQUESTS} == expected


def test_patched_tree_generates_same_text_as_pristine(generate, model_directory, pristine_choices):
    for name, choice in pristine_choices.items():
        print(f"{name}: {get_text(choice)!r}")
    # All texts must differ, or an ignored top-k, top-p or seed would go undetected.
    assert len(set(map(get_text, pristine_choices.values()))) == len(pristine_choices)
    assert (
        generate("patched", model_directory, GREEDY_REQUESTS | SAMPLED_REQUESTS) == pristine_choices
    )


def test_model_stop_string_ends_generation_only_in_patched_tree(
    generate, model_directory, tmp_path
):
    model_with_stop = shutil.copytree(
        model_directory, tmp_path / "model", copy_function=shutil.copyfile
    )
    config_file = model_with_stop / "generation_config.json"
    config_file.write_text(
        json.dumps({**json.loads(config_file.read_text()), "stop_strings": [STOP_STRING]})
    )
    unpatched, patched = (
        generate(tree_name, model_with_stop, GREEDY_REQUESTS)
        for tree_name in ("pristine", "patched")
    )
    print(f"\npristine: {get_text(unpatched['days'])!r}\npatched: {get_text(patched['days'])!r}")

    text_before_stop, _, text_after_stop = get_text(unpatched["days"]).partition(STOP_STRING)
    assert text_before_stop and text_after_stop
    assert get_text(patched["days"]) == text_before_stop
    assert (patched["days"]["finish_reason"], patched["days"]["stop_reason"]) == (
        "stop",
        STOP_STRING,
    )
    assert patched["story"] == unpatched["story"]
