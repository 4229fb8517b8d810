"""Keep the model's stops from pushing a request over SamplingParams' limits, from vLLM 0.35."""

from patcher.rules import Code, marker, rule

MODEL_CONFIG_PATH = "vllm/config/model.py"
GET_DEFAULTS_SYMBOL = "ModelConfig.get_diff_sampling_param"
UPSTREAM_MARKER = marker('"stop_strings"', symbol=GET_DEFAULTS_SYMBOL, path=MODEL_CONFIG_PATH)
MAX_STRINGS, MAX_IDS = "envs.VLLM_MAX_STOP_STRINGS", "envs.VLLM_MAX_STOP_TOKEN_IDS"


@rule("vllm/stops.py", upstreamed=UPSTREAM_MARKER)
def add_limit_parameter(file: Code) -> None:
    file.add_import("from vllm.logger import init_logger")
    file.find("from vllm.logger import init_logger").insert_after("""

        logger = init_logger(__name__)
    """)
    merge_stops = file.symbol("merge_stops")
    merge_stops.add_parameter("limit: int")
    merge_stops.find("return $merged").replace("""
        merged = $merged
        # Never truncate `requested`: SamplingParams rejects it if it is too long.
        max_count = max(limit, len(set(_as_list(requested))))
        if len(merged) > max_count:
            logger.warning_once(
                "Some of the model's stops are left out to stay within the limit "
                "of %d. Raise VLLM_MAX_STOP_STRINGS or VLLM_MAX_STOP_TOKEN_IDS to "
                "keep them.",
                limit,
            )
        return merged[:max_count]
    """)


@rule(MODEL_CONFIG_PATH, GET_DEFAULTS_SYMBOL, upstreamed=UPSTREAM_MARKER)
def limit_model_stops(method: Code) -> None:
    method.find('merge_stops($_, config.get("stop_strings"))').add_argument(MAX_STRINGS)
    method.find('merge_stops($_, config.get("stop_token_ids"))').add_argument(MAX_IDS)


@rule(
    "vllm/entrypoints/openai/chat_completion/protocol.py",
    "ChatCompletionRequest.to_sampling_params",
    upstreamed=UPSTREAM_MARKER,
)
def limit_merged_stops(method: Code) -> None:
    method.add_import("import vllm.envs as envs")
    method.find("merge_stops($_, default_stop)").add_argument(MAX_STRINGS)
    method.find("stop_token_ids = list(dict.fromkeys([*$own, *$defaults]))").replace(f"""
        stop_token_ids = merge_stops(
            $own, $defaults, {MAX_IDS}
        )
    """)
