"""Generate chat responses inside a vLLM check environment, for generation_suite.py.

Each test reads the model and the requests from JOB_FILE, and overwrites it with the results.
"""

import asyncio
import json
import os
from pathlib import Path

import httpx
import torch
import transformers
import vllm
from vllm.entrypoints.openai import api_server
from vllm.entrypoints.openai.cli_args import make_arg_parser
from vllm.utils.argparse_utils import FlexibleArgumentParser

JOB_FILE = Path(os.environ["GENERATION_JOB"])
MODEL, REQUESTS = map(json.loads(JOB_FILE.read_text()).get, ("model", "requests"))
SERVER_OPTIONS = [
    f"--model={MODEL}",
    "--dtype=float32",
    "--max-model-len=256",
    "--block-size=32",
    "--enforce-eager",
    # Use vLLM's PyTorch implementations of the norm, the activation and the rotary embedding.
    '--compilation-config={"custom_ops": ["none"]}',
    "--distributed-executor-backend=vllm_harness.cpu_executor.CpuExecutor",
]


async def send_chat_requests():
    """Return the first choice for each of REQUESTS, from the ASGI app. No port is opened."""
    arguments = make_arg_parser(FlexibleArgumentParser()).parse_args(SERVER_OPTIONS)
    async with api_server.build_async_engine_client(arguments) as engine:
        tasks = await engine.get_supported_tasks()
        app = api_server.build_app(arguments, tasks)
        await api_server.init_app_state(engine, app.state, arguments, tasks)
        transport, choices = httpx.ASGITransport(app), {}
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            # Send requests sequentially, so that timing cannot affect batching and rounding.
            for name, request in REQUESTS.items():
                response = await client.post("/v1/chat/completions", json=request)
                assert response.is_success, response.text
                choices[name] = response.json()["choices"][0]
        return choices


def test_generate_with_vllm(tree):
    assert Path(vllm.__file__).is_relative_to(tree)
    JOB_FILE.write_text(json.dumps(asyncio.run(send_chat_requests())))


def test_generate_with_transformers():
    """Generate reference texts greedily, without vLLM or the stubs of its operators."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    texts = {}
    for name, request in REQUESTS.items():
        prompt = tokenizer.apply_chat_template(
            request["messages"], add_generation_prompt=True, return_dict=True, return_tensors="pt"
        )
        tokens = model.generate(**prompt, do_sample=False, max_new_tokens=request["max_tokens"])
        new_tokens = tokens[0, prompt["input_ids"].shape[1] :]
        texts[name] = tokenizer.decode(new_tokens, skip_special_tokens=True)
    JOB_FILE.write_text(json.dumps(texts))
