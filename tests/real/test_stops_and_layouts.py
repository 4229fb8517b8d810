"""Test chat-template-stops and ucm-ascend-layouts on the releases that they support."""

import pytest
from helpers.support import run_vpatch

import patcher
from compat_matrix.behaviour import check_behaviour

pytestmark = pytest.mark.releases
STOPS_SET, LAYOUTS_SET = "chat-template-stops", "ucm-ascend-layouts"


def get_set_result(upstream, set_name):
    report, _ = patcher.diff(patcher.fetch_release(upstream), patcher.select_sets([set_name]))
    return report.sets[0]


def get_changed_paths(upstream, set_name):
    result = get_set_result(upstream, set_name)
    assert result.status == "applied"
    return {file.path for file in result.files if file.status == "applied"}


@pytest.mark.parametrize("version", ["0.2.0", "0.2.1.post1", "0.2.2"])
def test_stops_set_on_fastchat_releases_changes_api_server(version):
    server_path = "vllm/entrypoints/openai/api_server.py"
    assert get_changed_paths(f"vllm=={version}", STOPS_SET) == {"vllm/stops.py", server_path}


@pytest.mark.parametrize("minor", range(11, 37))
def test_stops_set_on_each_series_changes_expected_files(minor):
    is_changed_by_path = {
        "openai/protocol.py": minor < 15,
        "openai/chat_completion/protocol.py": minor >= 15,
        "llm.py": minor < 35,
        "serve/render/serving.py": 18 <= minor < 25,
        "scale_out/render/serving.py": minor >= 25,
    }
    expected = {
        f"vllm/entrypoints/{path}" for path, is_changed in is_changed_by_path.items() if is_changed
    }
    expected |= {"vllm/stops.py", "vllm/config/model.py"}
    assert get_changed_paths(f"vllm==0.{minor}.0", STOPS_SET) == expected


@pytest.mark.parametrize("micro", range(7, 20))
def test_layouts_set_on_each_sglang_release_changes_host_pool(micro):
    pool = "memory_pool_host.py" if micro < 16 else "pool_host/mla.py"
    assert get_changed_paths(f"sglang==0.5.{micro}", LAYOUTS_SET) == {
        f"sglang/srt/mem_cache/{pool}"
    }


# Together, these cases cover every distribution and every version of the connector's code.
@pytest.mark.parametrize(
    "requirement_suffix",
    [
        "==0.5.0",
        *(f"-cann910-a2=={version}" for version in ("0.7.0", "0.8.0", "0.8.1", "0.9.0rc1")),
        *(f"-{backend}==0.8.1" for backend in ("cann901-a2", "cann901-a3", "cann910-a3")),
        *(f"-{backend}==0.9.0rc1" for backend in ("cann901-a5", "cann910-a5")),
        *(f"-{backend}==0.9.0rc2" for backend in ("cann900-a2", "cann900-a3", "cuda-cu129")),
        *(f"-cann920-{device}==0.9.0rc3" for device in ("a2", "a3", "a5")),
        "-cuda-cu130==0.9.0rc3",
    ],
)
def test_layouts_set_on_ucm_changes_store_and_connector(requirement_suffix):
    files = ["layouts.py", "ucm_connector.py", "unifiedcache_store.py"]
    expected = {f"ucm/integration/sglang/{file}" for file in files}
    assert get_changed_paths(f"uc-manager{requirement_suffix}", LAYOUTS_SET) == expected


@pytest.mark.parametrize(
    ("upstream", "set_name", "expected_status"),
    [
        ("vllm==0.2.3", STOPS_SET, "unsupported"),
        ("sglang==0.5.20", LAYOUTS_SET, "upstreamed"),
        ("uc-manager==0.5.0rc1", LAYOUTS_SET, "unsupported"),
        ("uc-manager==0.7.0", LAYOUTS_SET, "unsupported"),
    ],
)
def test_set_just_outside_its_range_is_not_applied(upstream, set_name, expected_status):
    assert get_set_result(upstream, set_name).status == expected_status


def test_apply_on_sglang_writes_patched_tree(work):
    assert run_vpatch("apply", "--upstream", "sglang==0.5.9").returncode == 0
    pool = work / "build/sglang-0.5.9/sglang/srt/mem_cache/memory_pool_host.py"
    assert "buffers = [self.k_buffer, self.v_buffer]" in pool.read_text()


@pytest.mark.behaviour
@pytest.mark.parametrize(
    ("upstream", "set_name"),
    [
        ("vllm==0.2.2", STOPS_SET),
        ("sglang==0.5.9", LAYOUTS_SET),
        ("uc-manager-cann910-a2==0.8.1", LAYOUTS_SET),
    ],
)
def test_checks_fail_without_set_and_pass_with_it(upstream, set_name):
    behaviour = check_behaviour(patcher.fetch_release(upstream), [set_name])
    assert not behaviour.problems, (
        f"{behaviour.unpatched_run.log[-3000:]}\n{behaviour.patched_run.log}"
    )
