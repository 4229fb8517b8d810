"""vpatch selects the index and the file that pip and uv select."""

import ast
import os
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass

import pytest
from helpers.demo_package import make_wheel
from helpers.local_index import LocalIndex
from helpers.support import write_files, write_set
from uv import find_uv_bin

import patcher
from patcher.releases.config.pip_config import read_pip_options


@pytest.fixture
def servers(isolated, work, monkeypatch):
    """The indexes `a`, `b` and `c`, with demo 1.0, 2.0 and 3.0, and `empty`."""
    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.delenv("UV_NO_CONFIG")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(work / "user"))
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(write_files(work / "system", {"uv/uv.toml": ""})))
    servers_by_name = {name: LocalIndex() for name in ("a", "b", "c", "empty")}
    for name, version in zip("abc", ("1.0", "2.0", "3.0"), strict=True):
        wheel = make_wheel(work / "wheels" / name, version=version)
        servers_by_name[name].publish(wheel.name, wheel.read_bytes())
    servers_by_name["empty"].status = 404
    yield servers_by_name
    for server in servers_by_name.values():
        server.stop()


def resolve_with_uv():
    command = [find_uv_bin(), "pip", "compile", "-", "--quiet", "--no-header", "--no-annotate"]
    command += ["--no-cache", "--python", sys.executable]
    result = subprocess.run(command, input="demo", capture_output=True, text=True)
    return result.stdout.strip().removeprefix("demo==") or None


@dataclass(frozen=True, kw_only=True)
class UvCase:
    """A configuration of uv, in which `{a}` is the URL of the server `a`."""

    env: Mapping[str, str] = frozendict()
    files: Mapping[str, str] = frozendict()
    expected_version: str


DEFAULT_INDEX_C_TOML = '[[index]]\nurl = "{c}"\ndefault = true\n'
UV_CASES = {
    "named default": UvCase(env={"UV_DEFAULT_INDEX": "corp={b}"}, expected_version="2.0"),
    "first index wins": UvCase(
        env={"UV_INDEX": "{empty} x={a} {b}", "UV_INDEX_URL": "{c}"}, expected_version="1.0"
    ),
    "extra index": UvCase(
        env={"UV_EXTRA_INDEX_URL": "{a}", "UV_INDEX_URL": "{c}"}, expected_version="1.0"
    ),
    "best match": UvCase(
        env={"UV_INDEX": "{a}", "UV_INDEX_STRATEGY": "unsafe-best-match"},
        files={"uv.toml": DEFAULT_INDEX_C_TOML},
        expected_version="3.0",
    ),
    "pyproject in a parent": UvCase(
        files={"../pyproject.toml": '[[tool.uv.index]]\nurl = "{b}"\ndefault = true\n'},
        expected_version="2.0",
    ),
    "uv.toml hides pyproject": UvCase(
        files={
            "uv.toml": DEFAULT_INDEX_C_TOML,
            "pyproject.toml": '[[tool.uv.index]]\nurl = "{a}"\n',
        },
        expected_version="3.0",
    ),
    "project before user": UvCase(
        files={
            "uv.toml": '[[index]]\nurl = "{b}"\n',
            "user/uv/uv.toml": '[[index]]\nurl = "{a}"\n',
        },
        expected_version="2.0",
    ),
    "user before system": UvCase(
        files={
            "user/uv/uv.toml": 'index-url = "{a}"\n',
            "system/uv/uv.toml": 'index-url = "{b}"\n',
        },
        expected_version="1.0",
    ),
    "explicit index": UvCase(
        files={
            "uv.toml": '[[index]]\nname = "x"\nurl = "{a}"\nexplicit = true\n'
            + DEFAULT_INDEX_C_TOML
        },
        expected_version="3.0",
    ),
    "variable replaces a name": UvCase(
        env={"UV_INDEX": "x={empty}"},
        files={"uv.toml": '[[index]]\nname = "x"\nurl = "{a}"\n' + DEFAULT_INDEX_C_TOML},
        expected_version="3.0",
    ),
    "index by name": UvCase(
        env={"UV_INDEX": "y"},
        files={
            "uv.toml": '[[index]]\nname = "x"\nurl = "{a}"\n[[index]]\nname = "y"\nurl = "{b}"\n'
        },
        expected_version="2.0",
    ),
    "pip table": UvCase(files={"uv.toml": '[pip]\nindex-url = "{b}"\n'}, expected_version="2.0"),
    "flat index": UvCase(
        files={"uv.toml": '[[index]]\nurl = "wheels/a"\nformat = "flat"\n' + DEFAULT_INDEX_C_TOML},
        expected_version="1.0",
    ),
    "find-links": UvCase(
        env={"UV_FIND_LINKS": "wheels/c", "UV_DEFAULT_INDEX": "{a}"}, expected_version="3.0"
    ),
    "no config": UvCase(
        env={"UV_NO_CONFIG": "1", "UV_DEFAULT_INDEX": "{b}"},
        files={"uv.toml": '[[index]]\nurl = "{a}"\n'},
        expected_version="2.0",
    ),
}


@pytest.mark.parametrize("case", UV_CASES.values(), ids=UV_CASES)
def test_uv_settings_select_same_release_as_uv(servers, work, monkeypatch, case):
    urls = {name: server.url for name, server in servers.items()}
    for name, value in case.env.items():
        monkeypatch.setenv(name, value.format(**urls))
    write_files(work, {path: text.format(**urls) for path, text in case.files.items()})
    assert resolve_with_uv() == case.expected_version
    assert str(patcher.fetch_release("demo").version) == case.expected_version


def test_uv_source_pins_a_project_to_an_explicit_index(servers, work):
    text = f"""
        [tool.uv]
        sources = {{ Demo = {{ index = "x" }} }}
        index = [
            {{ name = "x", url = "{servers["a"].url}", explicit = true }},
            {{ url = "{servers["c"].url}", default = true }},
        ]
    """
    write_files(work, {"pyproject.toml": text})
    assert str(patcher.fetch_release("demo").version) == "1.0"


def test_uv_index_credentials_are_read_from_environment(servers, monkeypatch):
    servers["a"].authorization = "Basic bWU6cEAvdw=="  # me:p@/w
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"my-corp={servers['a'].url}")
    monkeypatch.setenv("UV_INDEX_MY_CORP_USERNAME", "me")
    monkeypatch.setenv("UV_INDEX_MY_CORP_PASSWORD", "p@/w")
    assert resolve_with_uv() == str(patcher.fetch_release("demo").version) == "1.0"


@pytest.mark.parametrize("status", [401, 403])
def test_denied_uv_index_is_not_replaced_by_the_default(servers, work, monkeypatch, status):
    servers["a"].status = status
    index = f'[[index]]\nurl = "{servers["a"].url}"\n'
    monkeypatch.setenv("UV_DEFAULT_INDEX", servers["c"].url)
    write_files(work, {"uv.toml": index})
    assert resolve_with_uv() is None
    with pytest.raises(patcher.EnvironmentFailedError, match=f"HTTP {status}"):
        patcher.fetch_release("demo==3.0")
    write_files(work, {"uv.toml": f"{index}ignore-error-codes = [{status}]\n"})
    assert resolve_with_uv() == str(patcher.fetch_release("demo").version) == "3.0"


# `pip config list` prints each file's values in the order of the file names, not of precedence.
PRINT_PIP_OPTIONS_SCRIPT = """
from pip._internal.commands import create_command
parser = create_command("install").parser
parser.config.load()
print(dict(parser._get_ordered_configuration_items()))
"""


@pytest.mark.parametrize("explicit_file", [None, "explicit.conf", "missing.conf", os.devnull])
def test_pip_options_equal_those_that_pip_uses(work, monkeypatch, explicit_file):
    config_paths = [
        "system/pip/pip.conf",
        "home/.pip/pip.conf",
        "user/pip/pip.conf",
        "explicit.conf",
    ]
    for index, path in enumerate(config_paths):
        keys = [f"Key_{number}" for number in range(index, len(config_paths))]
        write_files(work, {path: "[global]\n" + "".join(f"{key} = {path}\n" for key in keys)})
    for name, path in {
        "XDG_CONFIG_DIRS": "system",
        "HOME": "home",
        "XDG_CONFIG_HOME": "user",
    }.items():
        monkeypatch.setenv(name, str(work / path))
    monkeypatch.delenv("PIP_CONFIG_FILE")
    if explicit_file:
        monkeypatch.setenv("PIP_CONFIG_FILE", explicit_file)
    options = ast.literal_eval(
        subprocess.check_output([sys.executable, "-c", PRINT_PIP_OPTIONS_SCRIPT], text=True)
    )
    expected = {key: value for key, value in options.items() if key.startswith("key-")}
    assert bool(expected) == (explicit_file != os.devnull)
    actual = {key: value for key, value in read_pip_options().items() if key.startswith("key-")}
    assert actual == expected


@pytest.mark.parametrize("denied_variable", ["PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"])
def test_403_from_one_pip_index_is_ignored(servers, monkeypatch, denied_variable):
    servers["a"].status = 403
    monkeypatch.setenv("PIP_INDEX_URL", servers["b"].url)
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", servers["b"].url)
    monkeypatch.setenv(denied_variable, servers["a"].url)
    assert str(patcher.fetch_release("demo>=1").version) == "2.0"
    servers["b"].status = 404
    with pytest.raises(patcher.EnvironmentFailedError, match="HTTP 403"):
        patcher.fetch_release("demo>=1")


def test_cache_is_separate_for_each_index(servers, work, patches, monkeypatch):
    write_set(patches, "mine", '@rule("demo/__init__.py")\ndef add(file): file.append("y = 1")')
    for name in "ab":
        wheel = make_wheel(work / name, {"demo/__init__.py": f"x = {name!r}\n"}, version="9.0")
        servers[name].publish(wheel.name, wheel.read_bytes())
    for name in "abab":
        monkeypatch.setenv("PIP_INDEX_URL", servers[name].url)
        for request in ("demo==9.0", "demo"):
            assert repr(name).encode() in patcher.fetch_release(request).read("demo/__init__.py")
        wheel = patcher.build_wheel("demo==9.0", patcher.select_sets()).wheel
        built_release = patcher.fetch_release(f"demo @ file://{wheel}")
        assert repr(name).encode() in built_release.read("demo/__init__.py")
    servers["c"].stop()
    monkeypatch.setenv("PIP_INDEX_URL", servers["c"].url)
    for request in ("demo==9.0", "demo"):
        with pytest.raises(patcher.EnvironmentFailedError, match="Cannot get"):
            patcher.fetch_release(request)


def test_cache_key_ignores_password_and_no_index(servers, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", servers["a"].url.replace("//", "//me:old@"))
    file = patcher.fetch_release("demo==1.0").file
    servers["a"].stop()
    monkeypatch.setenv("PIP_INDEX_URL", servers["a"].url.replace("//", "//me:new@") + "/")
    assert patcher.fetch_release("demo==1.0").file == file
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    assert patcher.fetch_release("demo==1.0").file == file


def test_wheel_selected_while_index_is_down_is_not_reused(servers, work, patches, monkeypatch):
    write_set(patches, "mine")
    wheel = make_wheel(work, version="1.0+cpu")
    servers["b"].publish(wheel.name, wheel.read_bytes())
    monkeypatch.setenv("PIP_INDEX_URL", servers["a"].url)
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", servers["b"].url)
    for status, expected in ((503, "1.0"), (None, "1.0+cpu")):
        servers["b"].status = status
        assert patcher.build_wheel("demo==1.0", patcher.select_sets()).version == expected
