"""Apply the stops in the model's generation config to chat requests and offline calls.

Based on https://github.com/vllm-project/vllm/pull/1503
"""

from patcher.rules import Code, added, marker, rule

MODEL_CONFIG_PATH = "vllm/config/model.py"
PROTOCOL_PATHS = [
    "vllm/entrypoints/openai/chat_completion/protocol.py",
    "vllm/entrypoints/openai/protocol.py",  # up to 0.14
]
GET_DEFAULTS_SYMBOL = "ModelConfig.get_diff_sampling_param"
CHAT_PARAMS_SYMBOL = "ChatCompletionRequest.to_sampling_params"
UPSTREAM_MARKER = marker('"stop_strings"', symbol=GET_DEFAULTS_SYMBOL, path=MODEL_CONFIG_PATH)
MERGE_STOPS_IMPORT = "from vllm.stops import merge_stops"


@rule("vllm/stops.py", upstreamed=UPSTREAM_MARKER)
def add_stops_module(file: Code) -> None:
    file.create(added("stops.py"))


@rule(MODEL_CONFIG_PATH, GET_DEFAULTS_SYMBOL, upstreamed=UPSTREAM_MARKER)
def read_model_stops(method: Code) -> None:
    method.add_import(MERGE_STOPS_IMPORT)
    # Insert before the warning that logs the model's defaults, so that it includes the stops.
    method.find("if any(...):").insert_after("""

        # Stop strings are matched in decoded text, which requires a tokenizer.
        stop = merge_stops(None, config.get("stop_strings"))
        if stop and not self.skip_tokenizer_init:
            diff_sampling_param["stop"] = stop
        stop_token_ids = merge_stops(None, config.get("stop_token_ids"))
        if stop_token_ids:
            diff_sampling_param["stop_token_ids"] = stop_token_ids
    """)


@rule(PROTOCOL_PATHS, CHAT_PARAMS_SYMBOL, upstreamed='default_sampling_params.get("stop", ...)')
def merge_stop_strings(method: Code) -> None:
    method.add_import(MERGE_STOPS_IMPORT)
    call = method.find("SamplingParams.from_optional(...)")
    call.insert_before('default_stop = default_sampling_params.get("stop")')
    call.change_argument("stop", "merge_stops($it, default_stop)")


@rule(PROTOCOL_PATHS, CHAT_PARAMS_SYMBOL, upstreamed="default_stop_ids")
def merge_stop_token_ids(method: Code) -> None:
    method.add_import(MERGE_STOPS_IMPORT)
    call = method.find("SamplingParams.from_optional(...)")
    call.insert_before('default_stop_ids = default_sampling_params.get("stop_token_ids")')
    call.change_argument("stop_token_ids", "merge_stops($it, default_stop_ids)")


@rule(
    "vllm/entrypoints/llm.py",
    "LLM.get_default_sampling_params",
    upstreamed=[
        UPSTREAM_MARKER,
        marker("self.stop = list(...)", path="vllm/sampling_params.py"),
    ],
)
def copy_default_params(method: Code) -> None:
    method.add_import("from copy import deepcopy")
    method.find("return SamplingParams.from_optional(**$defaults)").replace("""
        # Copy the defaults, because the caller may modify the stop lists.
        defaults = deepcopy($defaults)
        return SamplingParams.from_optional(**defaults)
    """)
