"""Finding, ordering and validating sets."""

import json

import pytest
from helpers.support import assert_refused, run_vpatch, take_snapshot, write_set
from packaging.version import Version

import patcher
from patcher.sets.plan import plan_sets


def get_planned_order(*names):
    return [
        planned_set.patch_set.name
        for planned_set in plan_sets(patcher.select_sets(names), "demo", Version("1"))
    ]


def test_plan_sets_orders_by_requirements_then_series_then_name(patches):
    for name, requires in {"a": ["d"], "b": [], "c": [], "d": []}.items():
        write_set(patches, name, requires=requires)
    assert get_planned_order() == ["b", "c", "d", "a"]
    assert get_planned_order("a") == ["d", "a"]
    (patches / "series").write_bytes(b"\xef\xbb\xbf# First\r\na\r\nd  # early\r\n")
    assert get_planned_order() == ["d", "a", "b", "c"]


def test_select_sets_user_sets_hide_bundled_unless_named(patches):
    assert len(patcher.select_sets().sets) == 7
    write_set(patches, "mine")
    assert [patch_set.name for patch_set in patcher.select_sets().sets] == ["mine"]
    assert patcher.select_sets(["recompute-forwarding"]).sets[0].name == "recompute-forwarding"


def test_list_and_show_run_no_rule(patches):
    write_set(patches, "mine", "raise SystemExit(9)")
    assert json.loads(run_vpatch("list", "--json").stdout) == {
        "sets": [{"name": "mine", "version": "1.0.0", "summary": "About mine"}]
    }
    assert "rules.py for demo" in run_vpatch("show", "mine").stdout
    assert json.loads(run_vpatch("show", "mine", "--json").stdout)["steps"][0]["for"] == "demo"


def test_select_sets_manifest_with_bom_and_crlf_reads_the_same(patches):
    manifest_path = write_set(patches, "mine") / "patch.toml"
    expected_sets = patcher.select_sets().sets
    manifest_path.write_bytes(b"\xef\xbb\xbf" + manifest_path.read_bytes().replace(b"\n", b"\r\n"))
    assert patcher.select_sets().sets == expected_sets


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "format = ", "not valid TOML"),
        ("format = 1", "format = 2", "Upgrade vpatch"),
        ("format = 1", "", "'format' is missing"),
        ('"1.0.0"', "1.0", "'version' must be a quoted string"),
        ("summary", "Summary", "Did you mean 'summary'?"),
        ("[[step]]", "[step]", "must be written [[step]]"),
        ('"demo"', '">=1"', "a name and a version range"),
        ('"rules.py"', '"rule.py"', "Did you mean 'rules.py'?"),
        ('"rules.py"', '"../other/rules.py"', "not a file in the set's directory"),
        ("[]", '["gone"]', "requires 'gone', but there is no patch set"),
        ("[]", '["other"]', "cycle: "),
    ],
)
def test_apply_invalid_manifest_is_refused_without_writing(work, patches, tree, old, new, message):
    write_set(patches, "other", requires=["mine"])
    manifest_path = write_set(patches, "mine") / "patch.toml"
    manifest_path.write_text(manifest_path.read_text().replace(old, new))
    before = take_snapshot(work)
    assert_refused(run_vpatch("apply", "--tree", tree), 2, "patch.toml", message)
    assert take_snapshot(work) == before


def test_list_misnamed_manifest_is_refused(patches):
    set_directory = write_set(patches, "mine")
    (set_directory / "patch.toml").rename(set_directory / "patch.toml.txt")
    assert_refused(run_vpatch("list"), 2, "patch.toml is missing")


def test_apply_missing_patches_directory_does_not_use_bundled_sets(tree):
    assert_refused(
        run_vpatch("apply", "--patches", "nowhere", "--tree", tree), 2, "contains no patch sets"
    )


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (
            '@rule("demo/core.py")\ndef bad(file):\n    {}["key"]',
            "rules.py:4: rule bad failed: KeyError",
        ),
        ("def bad(:", "rules.py:2: the rules cannot be loaded"),
        ("def undecorated(file): pass", "defines no rule"),
        ('@rule("../outside.py")\ndef bad(file): pass', "not a path inside the release"),
        ("@rule\ndef bad(file): pass", "a rule needs a path"),
    ],
)
def test_apply_invalid_rule_is_refused_without_writing(work, patches, tree, rules, message):
    write_set(patches, "a-valid-set")
    write_set(patches, "mine", rules)
    before = take_snapshot(work)
    assert_refused(run_vpatch("apply", "--tree", tree), 2, message)
    assert take_snapshot(work) == before


def test_apply_unknown_set_suggests_similar_name(work):
    process = run_vpatch("apply", "recompute-forward", "--vllm", "0.16.0", "--json")
    assert_refused(process, 2, "Did you mean 'recompute-forwarding'?")
    assert "no patch set" in json.loads(process.stdout)["error"]
    assert not take_snapshot(work)


@pytest.mark.parametrize(
    ("other_requirement", "names", "exit_code"),
    [("demo>=2", [], 1), ("elsewhere", [], 0), ("elsewhere", ["other", "mine"], 1)],
)
def test_apply_unsupported_set_fails_only_if_required(
    patches, tree, other_requirement, names, exit_code
):
    write_set(patches, "mine")
    write_set(patches, "other", for_=other_requirement)
    process = run_vpatch("apply", *names, "--tree", tree, "--json")
    assert [result["status"] for result in json.loads(process.stdout)["sets"]] == [
        "applied",
        "unsupported",
    ]
    assert process.returncode == exit_code
    assert (tree / ".vpatch").exists() == (exit_code == 0)


def test_apply_no_supported_set_exits_1(tree):
    process = run_vpatch("apply", "--tree", tree)
    assert process.returncode == 1
    assert "no selected set supports demo 1.0" in process.stdout
