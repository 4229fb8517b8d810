"""Omit the model's stop strings from rendered requests.

The render endpoints prepare a request for another server, which may have no tokenizer.
"""

from patcher.rules import Code, marker, rule

RENDER_PATHS = [
    "vllm/entrypoints/scale_out/render/serving.py",
    "vllm/entrypoints/serve/render/serving.py",  # up to 0.24
]
UPSTREAM_MARKER = marker(
    '"stop_strings"', symbol="ModelConfig.get_diff_sampling_param", path="vllm/config/model.py"
)


@rule(RENDER_PATHS, upstreamed=UPSTREAM_MARKER)
def remove_default_stop_strings(file: Code) -> None:
    file.find("self.default_sampling_params = $_").insert_after("""
        # A tokens-only server cannot match the model's stop strings.
        self.default_sampling_params.pop("stop", None)
    """)
