"""Remove the `method == "mtp"` test from the two conditions under which vllm-ascend pads."""

from patcher.rules import Code, marker, rule

PATCH_IMPORT = "import vllm_ascend.patch.worker.patch_model_runner"


@rule(
    "vllm_ascend/platform.py",
    "NPUPlatform.check_and_update_config",
    upstreamed=[
        f"if vllm_config.speculative_config and vllm_config.kv_transfer_config: {PATCH_IMPORT}",
        marker(
            PATCH_IMPORT, path="vllm_ascend/patch/worker/__init__.py"
        ),  # 0.13.0rc3 always loads it
    ],
)
def load_worker_patch_for_all_methods(update_config: Code) -> None:
    conditional_import = update_config.find(f"if $_: {PATCH_IMPORT}")
    conditional_import.find('vllm_config.speculative_config.method == "mtp"').remove()


@rule(
    "vllm_ascend/patch/worker/patch_model_runner.py",
    upstreamed="self.is_kv_consumer and self.speculative_config and self.use_async_scheduling",
)
def record_drafts_for_all_methods(file: Code) -> None:
    loop = file.find("for request in reqs_to_add:")
    loop.find('self.speculative_config.method == "mtp"').remove()
