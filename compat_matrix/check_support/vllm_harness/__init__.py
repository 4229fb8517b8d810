"""A test harness for vLLM's real scheduler and model runner.

Only the model and the remote prefill node are simulated.
"""

from vllm_harness.building import BLOCK_SIZE, make_request
from vllm_harness.engine import Engine
from vllm_harness.load import run_random_load

__all__ = ["BLOCK_SIZE", "Engine", "make_request", "run_random_load"]
