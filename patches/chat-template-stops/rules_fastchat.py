"""Apply the stops of the model's FastChat template to chat requests, on vLLM 0.2.

Based on https://github.com/vllm-project/vllm/pull/1503
"""

from patcher.rules import Code, added, rule


@rule("vllm/stops.py")
def add_stops_module(file: Code) -> None:
    file.create(added("stops.py"))


@rule("vllm/entrypoints/openai/api_server.py", "create_chat_completion")
def merge_template_stops(function: Code) -> None:
    function.add_import("from vllm.stops import merge_stops")
    # Insert after the call of get_gen_prompt, which raises if FastChat is not installed.
    function.find("model_name = request.model").insert_before("""
        conv = get_conversation_template(request.model)
        stop = merge_stops(request.stop, conv.stop_str)
        stop_token_ids = merge_stops(request.stop_token_ids, conv.stop_token_ids)

    """)
    call = function.find(
        "SamplingParams(stop=request.stop, stop_token_ids=request.stop_token_ids, ...)"
    )
    call.change_argument("stop", "stop")
    call.change_argument("stop_token_ids", "stop_token_ids")
