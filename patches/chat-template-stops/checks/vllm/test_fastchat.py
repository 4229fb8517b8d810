"""Check vLLM 0.2's real request handlers with FastChat's real templates.

The engine requires a GPU, so it is mocked.
"""

import asyncio
import sys
from importlib import import_module
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

# This model's template has the stop string "<|end|>" and the stop token ids 0 and 49155.
STARCHAT = "starchat"


@pytest.fixture(scope="module")
def server(tree):
    if b"fastchat" not in (tree / "vllm/entrypoints/openai/api_server.py").read_bytes():
        pytest.skip("this release does not use FastChat")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "vllm.cuda_utils", Mock())  # a compiled extension
        yield import_module("vllm.entrypoints.openai.api_server")


@pytest.fixture
def send_request(server, monkeypatch):
    """Return a function that sends a request and returns the stops that the engine gets."""

    def send_request(model, is_chat=True, **fields):
        engine = Mock()
        server_globals = {
            "engine": engine,
            "served_model": model,
            "max_model_len": 100,
            "tokenizer": lambda prompt: SimpleNamespace(input_ids=[1]),
        }
        for name, value in server_globals.items():
            monkeypatch.setattr(server, name, value, raising=False)
        # The streaming response is never consumed, so the mock engine needs no output.
        fields |= {"model": model, "stream": True}
        if is_chat:
            request = server.ChatCompletionRequest(
                messages=[{"role": "user", "content": "Hi"}], **fields
            )
            asyncio.run(server.create_chat_completion(request, None))
        else:
            request = server.CompletionRequest(prompt="Hi", **fields)
            asyncio.run(server.create_completion(request, None))
        params = engine.generate.call_args.args[1]
        return params.stop, params.stop_token_ids

    return send_request


@pytest.mark.parametrize("fields", [{}, {"stop": None, "stop_token_ids": None}], ids=str)
def test_chat_without_own_stops_uses_template_stops(send_request, fields):
    assert send_request(STARCHAT, **fields) == (["<|end|>"], [0, 49155])


@pytest.mark.parametrize("stop", ["own", ["own"], ["own", "<|end|>"]], ids=str)
def test_chat_with_own_stops_lists_them_first_without_duplicates(send_request, stop):
    stops = send_request(STARCHAT, stop=stop, stop_token_ids=[49155, 7])
    assert stops == (["own", "<|end|>"], [49155, 7, 0])


def test_chat_with_template_string_list_drops_empty_strings(send_request, monkeypatch):
    from fastchat.conversation import conv_templates

    monkeypatch.setattr(conv_templates[STARCHAT], "stop_str", ["one", "", "two"])
    assert send_request(STARCHAT)[0] == ["one", "two"]


@pytest.mark.guard
def test_chat_with_template_without_stops_adds_none(send_request):
    assert send_request("vicuna-7b-v1.5") == ([], [])
    assert send_request("vicuna-7b-v1.5", stop="own", stop_token_ids=[7]) == (["own"], [7])


@pytest.mark.guard
def test_completion_ignores_template_stops(send_request):
    assert send_request(STARCHAT, is_chat=False, stop="own") == (["own"], [])


@pytest.mark.guard
def test_chat_after_mutated_stops_is_unaffected(send_request):
    strings, ids = send_request(STARCHAT, stop="own", stop_token_ids=[7])
    strings.append("later")
    ids.append(8)
    strings, ids = send_request(STARCHAT)
    assert not {"own", "later", 7, 8} & {*strings, *ids}


@pytest.mark.guard
def test_chat_without_fastchat_raises_upstream_error(server, send_request, monkeypatch):
    monkeypatch.setattr(server, "_fastchat_available", False)
    monkeypatch.delattr(server, "get_conversation_template")
    with pytest.raises(ModuleNotFoundError, match="pip install fschat"):
        send_request(STARCHAT)
