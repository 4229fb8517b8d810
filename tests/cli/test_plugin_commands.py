"""`vpatch audit`, `vpatch refresh` and `vpatch adopt` on the command line."""

import json

import pytest
from helpers.plugin_cases import CLONE, store_demo_releases, write_plugin
from helpers.support import assert_refused, run_vpatch, take_snapshot

TARGET_OPTIONS = ("--upstream", "demo==2.0")
RELEASE_OPTIONS = (*TARGET_OPTIONS, "--base", "1.0")


@pytest.fixture(autouse=True)
def cached_releases(isolated):
    store_demo_releases()


def test_audit_json_without_base_option_discovers_bases():
    process = run_vpatch("audit", write_plugin(CLONE), *TARGET_OPTIONS, "--json")
    report = json.loads(process.stdout)
    assert process.returncode == 1
    assert {"severity", "kind", "path", "line", "symbol", "message"} <= report["findings"][0].keys()
    assert [(copy["path"], copy["symbol"], copy["base"]) for copy in report["copies"]] == [
        ("mine/code.py", "Mine.schedule", "1.0")
    ]


def test_audit_with_only_warnings_exits_0():
    root = write_plugin("from demo import utils\nutils.make_id = 1")
    process = run_vpatch("audit", root, *RELEASE_OPTIONS)
    assert process.returncode == 0
    assert process.stdout.startswith("plugin/mine/code.py:2: warning: ")


def test_audit_github_format_escapes_special_characters():
    root = write_plugin("", {"mine/a,b:\n::stop%.py": "from demo.utils import make_id"})
    process = run_vpatch("audit", root, *RELEASE_OPTIONS, "--since", "1.0", "--format", "github")
    assert process.stdout.splitlines()[:-1] == [
        "::error file=plugin/mine/a%2Cb%3A%0A%3A%3Astop%25.py,line=1,"
        "title=demo 2.0%3A demo.utils.make_id::cannot import 'make_id' from demo.utils; "
        "`make_id` is now in demo.ids. Update the import.%0A-def make_id(): ..."
    ]


def test_audit_unparsable_files_are_reported_with_other_findings():
    other_files = {
        "mine/a.py": "x = 1\ndef broken(:\n",
        "mine/b.py": "x = 'caf\xe9'\n".encode("latin-1"),
        "mine/c.py": "x = 1\n".encode("utf-16"),
        "mine/d.py": "import demo\nx = demo" + ".a" * 2000,
    }
    root = write_plugin("import demo.legacy", other_files)
    process = run_vpatch("audit", root, *RELEASE_OPTIONS, "--since", "1.0", "--json")
    findings = json.loads(process.stdout)["findings"]
    assert [(finding["path"], finding["line"], finding["kind"]) for finding in findings] == [
        ("mine/a.py", 2, "syntax"),
        ("mine/b.py", 1, "syntax"),
        ("mine/c.py", 1, "syntax"),
        ("mine/code.py", 1, "module"),
        ("mine/d.py", 1, "syntax"),
    ]


def test_refresh_audit_and_adopt_in_sequence_create_set():
    root = write_plugin(CLONE)
    for command in (["refresh", root], ["audit", root], ["adopt", root, "Mine", "--name", "mine"]):
        process = run_vpatch(*command, *RELEASE_OPTIONS)
        assert process.returncode == 0, process.stdout + process.stderr
    assert "+        scheduled_requests.sort()\n" in run_vpatch("diff", *TARGET_OPTIONS).stdout
    assert_refused(
        run_vpatch("adopt", root, "Mine", *RELEASE_OPTIONS), 2, "patches/mine already exists"
    )


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        (["audit", "nowhere", *RELEASE_OPTIONS], "nowhere: no such file or directory"),
        (["audit", "empty", *RELEASE_OPTIONS], "empty: contains no Python files"),
        (["audit", "plugin"], "No release is specified"),
        (["refresh", "plugin", "Mine.schedul", *RELEASE_OPTIONS], "Did you mean 'Mine.schedule'?"),
        (
            ["refresh", "plugin", *TARGET_OPTIONS, "--base", "2.0"],
            "no other release of demo to merge from",
        ),
        (["adopt", "plugin", "DEBUG", "typo", *RELEASE_OPTIONS], "no file, class or function"),
        (["adopt", "plugin", *RELEASE_OPTIONS], "plugin: nothing is selected"),
        (
            ["adopt", "plugin", "__init__.py", *RELEASE_OPTIONS],
            "contains no copy, override or monkey patch",
        ),
    ],
)
def test_plugin_command_bad_input_exits_2_and_writes_nothing(arguments, expected_text, work):
    write_plugin(CLONE)
    (work / "empty").mkdir()
    files_before = take_snapshot(work)
    assert_refused(run_vpatch(*arguments), 2, expected_text)
    assert take_snapshot(work) == files_before


def test_refresh_symlinked_file_is_refused(work):
    root = write_plugin(CLONE)
    (root / "mine/code.py").rename(work / "real.py")
    (root / "mine/code.py").symlink_to(work / "real.py")
    assert_refused(run_vpatch("refresh", root, *RELEASE_OPTIONS), 2, "is a link")
    assert (work / "real.py").read_text() == CLONE
