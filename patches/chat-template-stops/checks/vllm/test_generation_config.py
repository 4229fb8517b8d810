"""Check how vLLM's real classes turn generation_config.json into a request's SamplingParams."""

import copy
import inspect
import json
import logging
import shutil
from contextlib import suppress
from pkgutil import resolve_name
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

OPENAI_PACKAGE = "vllm.entrypoints.openai"
# Each list has the locations of one class, from the newest release to the oldest.
CHAT_REQUEST_NAMES = [
    f"{OPENAI_PACKAGE}.{module}:ChatCompletionRequest"
    for module in ("chat_completion.protocol", "protocol")
]
COMPLETION_REQUEST_NAMES = [
    f"{OPENAI_PACKAGE}.{module}:CompletionRequest" for module in ("completion.protocol", "protocol")
]
RENDER_SERVER_NAMES = [
    "vllm.entrypoints.scale_out.render.serving:ServingRender",
    "vllm.entrypoints.serve.render.serving:OpenAIServingRender",
]


def resolve_first_name(names):
    for name in names:
        with suppress(ModuleNotFoundError):
            return resolve_name(name)
    raise LookupError(f"This release has none of {names}.")


def call_with_supported_arguments(function, **arguments):
    """Call `function` with those `arguments` that are parameters of it in this release."""
    parameters = inspect.signature(function).parameters
    return function(**{name: value for name, value in arguments.items() if name in parameters})


def build_sampling_params(request, defaults):
    return call_with_supported_arguments(
        request.to_sampling_params,
        max_tokens=16,
        logits_processor_pattern=None,
        default_sampling_params=defaults,
    )


def build_chat_params(defaults, **fields):
    messages = [{"role": "user", "content": "Hi"}]
    return build_sampling_params(
        resolve_first_name(CHAT_REQUEST_NAMES)(messages=messages, **fields), defaults
    )


def build_completion_params(defaults, **fields):
    return build_sampling_params(
        resolve_first_name(COMPLETION_REQUEST_NAMES)(prompt="Hi", **fields), defaults
    )


def make_offline_llm(model):
    """Return an `LLM` without an engine, which `get_default_sampling_params` does not need."""
    llm = object.__new__(resolve_name("vllm:LLM"))
    llm.model_config, llm.llm_engine = model, SimpleNamespace(model_config=model)
    llm.default_sampling_params = None
    return llm


@pytest.fixture(autouse=True)
def require_generation_config(tree):
    if not (tree / "vllm/config/model.py").exists():
        pytest.skip("this release takes its stops from FastChat")


@pytest.fixture
def upstream_merges_ids(baseline):
    """Return whether vLLM itself merges the default stop token ids, as it does from 0.25."""
    file = baseline / "vllm/entrypoints/openai/chat_completion/protocol.py"
    return file.exists() and b"default_stop_ids" in file.read_bytes()


@pytest.fixture
def require_stop_limits(baseline):
    if b"VLLM_MAX_STOP_STRINGS" not in (baseline / "vllm/sampling_params.py").read_bytes():
        pytest.skip("SamplingParams takes any number of stops in this release")


@pytest.fixture
def make_model_config(tmp_path):
    def make_model_config(generation_config_json, **options):
        model_directory = shutil.copytree("facebook/opt-125m", tmp_path / "model")
        (model_directory / "generation_config.json").write_text(json.dumps(generation_config_json))
        return resolve_name("vllm.config:ModelConfig")(model=str(model_directory), **options)

    return make_model_config


@pytest.fixture
def load_defaults(make_model_config):
    return lambda *arguments, **options: make_model_config(
        *arguments, **options
    ).get_diff_sampling_param()


@pytest.mark.parametrize("strings", ["END", ["END"], ["", "END", "END"]], ids=str)
def test_chat_with_only_stop_strings_in_config_uses_them(load_defaults, strings):
    defaults = load_defaults({"stop_strings": strings})
    assert (
        build_chat_params(defaults).stop == build_chat_params(defaults, stop=None).stop == ["END"]
    )


def test_defaults_with_stop_strings_keep_other_parameters(load_defaults):
    defaults = load_defaults({"stop_strings": ["END"], "temperature": 0.5, "do_sample": True})
    assert defaults == {"stop": ["END"], "temperature": 0.5}


@pytest.mark.parametrize(
    ("request_stops", "expected"),
    [("own", ["own", "A", "B"]), (["B", "own"], ["B", "own", "A"])],
    ids=["string", "list"],
)
def test_chat_with_own_strings_lists_them_first_without_duplicates(
    load_defaults, request_stops, expected
):
    assert (
        build_chat_params(load_defaults({"stop_strings": ["A", "B"]}), stop=request_stops).stop
        == expected
    )


def test_chat_with_own_ids_appends_config_ids(load_defaults):
    defaults = load_defaults({"stop_token_ids": [0, 9]})
    assert build_chat_params(defaults).stop_token_ids == [0, 9]
    assert build_chat_params(defaults, stop_token_ids=[9, 7]).stop_token_ids == [9, 7, 0]


def test_chat_with_server_default_ids_merges_them(upstream_merges_ids):
    if upstream_merges_ids:
        pytest.skip("this release merges default stop token ids itself")
    assert build_chat_params({"stop_token_ids": [8, 9]}, stop_token_ids=[9]).stop_token_ids == [
        9,
        8,
    ]


def test_chat_with_overridden_config_uses_override_stops(load_defaults):
    options = {"generation_config": "vllm", "override_generation_config": {"stop_strings": "OWN"}}
    assert build_chat_params(load_defaults({"stop_strings": ["END"]}, **options)).stop == ["OWN"]


def test_offline_default_params_have_copies_of_model_stops(make_model_config):
    llm = make_offline_llm(make_model_config({"stop_strings": ["END"], "stop_token_ids": [9]}))
    mutated_params = llm.get_default_sampling_params()
    mutated_params.stop.append("own")
    mutated_params.stop_token_ids.append(7)
    params = llm.get_default_sampling_params()
    assert (params.stop, params.stop_token_ids) == (["END"], [9])


def test_defaults_without_tokenizer_have_only_ids(load_defaults):
    generation_config_json = {"stop_strings": ["END"], "stop_token_ids": [9]}
    assert load_defaults(generation_config_json, skip_tokenizer_init=True) == {
        "stop_token_ids": [9]
    }


def test_model_strings_above_limit_are_truncated(require_stop_limits, make_model_config):
    model = make_model_config({"stop_strings": list("ABCDEF")})
    assert make_offline_llm(model).get_default_sampling_params().stop == list("ABCD")
    assert build_chat_params(model.get_diff_sampling_param(), stop=list("xyB")).stop == list("xyBA")


def test_model_strings_above_limit_log_one_warning(
    require_stop_limits, load_defaults, monkeypatch, caplog
):
    # The warning is logged once per limit, so use a limit that no other check uses.
    monkeypatch.setenv("VLLM_MAX_STOP_STRINGS", "3")
    monkeypatch.setattr(logging.getLogger("vllm"), "propagate", True)
    defaults = load_defaults({"stop_strings": list("AB")})
    assert build_chat_params(defaults, stop="x").stop == list("xAB")
    assert "left out" not in caplog.text
    for _ in range(2):
        assert build_chat_params(defaults, stop=list("xy")).stop == list("xyA")
    assert caplog.text.count("left out") == 1


@pytest.mark.guard
def test_chat_at_stop_limits_gets_no_model_stops(require_stop_limits, load_defaults):
    ids = list(range(resolve_name("vllm.envs:VLLM_MAX_STOP_TOKEN_IDS")))
    defaults = load_defaults({"stop_strings": ["END"], "stop_token_ids": [1000]})
    params = build_chat_params(defaults, stop=list("wxyz"), stop_token_ids=ids)
    assert (params.stop, params.stop_token_ids) == (list("wxyz"), ids)


@pytest.mark.guard
def test_chat_with_upstream_id_merge_is_unchanged(upstream_merges_ids):
    if not upstream_merges_ids:
        pytest.skip("this release does not merge default stop token ids")
    assert build_chat_params({"stop_token_ids": [8, 9]}, stop_token_ids=[9]).stop_token_ids == [
        9,
        8,
    ]


@pytest.mark.guard
@pytest.mark.parametrize(
    "generation_config_json", [{}, {"stop_strings": [""], "stop_token_ids": []}], ids=str
)
def test_chat_with_model_without_stops_adds_none(load_defaults, generation_config_json):
    defaults = load_defaults(generation_config_json)
    assert defaults == {}
    params = build_chat_params(defaults, stop="own", stop_token_ids=[7])
    assert (params.stop, params.stop_token_ids) == (["own"], [7])


@pytest.mark.guard
def test_chat_with_empty_stop_string_raises():
    with pytest.raises(Exception, match="empty string"):
        build_chat_params({"stop": ["END"]}, stop=[""])


@pytest.mark.guard
def test_completion_ignores_model_stop_strings(load_defaults, upstream_merges_ids):
    defaults = load_defaults({"stop_strings": ["END"], "stop_token_ids": [9]})
    params = build_completion_params(defaults, stop="own")
    assert params.stop == ["own"]
    if not upstream_merges_ids:
        assert params.stop_token_ids == []


@pytest.mark.guard
def test_defaults_with_generation_config_vllm_are_empty(load_defaults):
    generation_config_json = {"stop_strings": ["END"], "stop_token_ids": [9]}
    assert load_defaults(generation_config_json, generation_config="vllm") == {}


@pytest.mark.guard
@pytest.mark.parametrize("request_stops", [{}, {"stop": ["own"], "stop_token_ids": [7]}], ids=str)
def test_chat_params_when_mutated_leave_defaults_unchanged(request_stops):
    defaults = {"stop": ["END"], "stop_token_ids": [9]}
    original_defaults = copy.deepcopy(defaults)
    params = build_chat_params(defaults, **request_stops)
    params.stop.append("later")
    params.stop_token_ids.append(8)
    assert defaults == original_defaults


@pytest.mark.guard
def test_render_server_omits_model_stop_strings(tree, make_model_config):
    if not any(tree.glob("vllm/entrypoints/*/render/serving.py")):
        pytest.skip("this release has no render server")
    model = make_model_config({"stop_strings": ["END"]})
    renderer = MagicMock(model_config=model, chat_template=None)
    server = call_with_supported_arguments(
        resolve_first_name(RENDER_SERVER_NAMES),
        **dict.fromkeys(["renderer", "online_renderer"], renderer),
        **dict.fromkeys(["models", "model_registry", "io_processor"], MagicMock()),
        model_config=model,
        request_logger=None,
        chat_template=None,
        chat_template_content_format="auto",
    )
    assert build_chat_params(server.default_sampling_params, stop="own").stop == ["own"]
