"""Verify that vllm-ascend updates attention tasks in its own graphs, as it has since 0.11.

The rule edits nothing. It is `upstreamed` on a release that has the update call, and a `conflict`
on a release that does not, so that a maintainer looks at that release.
"""

from patcher.rules import Code, marker, rule

UPDATE_CALL = "torch.npu.graph_task_update_begin(...)"
UPDATE_CALL_PATHS = [
    "vllm_ascend/compilation/acl_graph.py",
    "vllm_ascend/compilation/updatable_graph.py",
    "vllm_ascend/attention/attention_v1.py",
    "vllm_ascend/attention/mla_v1.py",
]


@rule(
    "vllm_ascend/compilation/acl_graph.py",
    upstreamed=[marker(UPDATE_CALL, path=path) for path in UPDATE_CALL_PATHS],
)
def require_task_update(file: Code) -> None:
    file.find(UPDATE_CALL)
