import os

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("helpers")

from helpers.local_index import LocalIndex  # noqa: E402
from helpers.support import DEMO_FILES, write_files  # noqa: E402

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=150
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--vllm", action="append", help="a release for the behaviour checks")


def pytest_generate_tests(metafunc):
    if "vllm_version" in metafunc.fixturenames:
        is_slow = metafunc.definition.get_closest_marker("behaviour")
        older = pytest.param("0.13.0", marks=[pytest.mark.nightly] if is_slow else [])
        versions = metafunc.config.getoption("vllm") or [older, "0.16.0"]
        metafunc.parametrize("vllm_version", versions)


@pytest.fixture(autouse=True)
def isolated(request, tmp_path, monkeypatch):
    """Tests of real releases share the user's cache and index. The others see neither."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    if not request.node.get_closest_marker("releases"):
        for name in list(os.environ):
            if name.startswith(("PIP_", "UV_")) or name.lower().endswith("_proxy"):
                monkeypatch.delenv(name)
        monkeypatch.setenv("VPATCH_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_NO_INDEX", "1")
        monkeypatch.setenv("PIP_RETRIES", "0")
        monkeypatch.setenv("UV_NO_CONFIG", "1")


@pytest.fixture
def index(isolated, monkeypatch):
    server = LocalIndex()
    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.setenv("PIP_INDEX_URL", server.url)
    yield server
    server.stop()


@pytest.fixture
def work(tmp_path):
    return tmp_path / "work"


@pytest.fixture
def patches(work):
    return work / "patches"


@pytest.fixture
def tree(work):
    return write_files(work / "tree", DEMO_FILES)
