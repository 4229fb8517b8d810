"""The audit's JSON, compared with an example that the released version printed."""

import json

import msgspec
from helpers.plugin_cases import CLONE, audit_plugin, store_demo_releases
from helpers.support import ROOT

from patcher.plugins.schema import AuditJson

RELEASED_EXAMPLE = ROOT / "tests/stored/format-1/audit.json"


def get_audit_json(code):
    return json.loads(json.dumps(audit_plugin(code, since=store_demo_releases()[0]).to_json()))


def test_audit_json_matches_schema():
    actual = get_audit_json(CLONE)
    assert msgspec.convert(actual, AuditJson) == actual


def test_audit_json_keeps_released_keys_and_values():
    expected = json.loads(RELEASED_EXAMPLE.read_text())
    actual = get_audit_json(CLONE)
    # The text of a message is not part of the format.
    for finding in [*expected["findings"], *actual["findings"]]:
        finding["message"] = type(finding["message"])
    assert {key: actual[key] for key in expected} == expected


def test_audit_json_has_one_diagnostic_per_finding():
    document = get_audit_json(
        "from demo import envs, utils\ndef f(): envs.USE_V1\nutils.make_id = 1"
    )
    keys = "code", "status", "set", "path", "line", "symbol"
    assert [tuple(entry[key] for key in keys) for entry in document["diagnostics"]] == [
        ("audit.missing-attribute", "conflict", None, "mine/code.py", 2, "f"),
        ("audit.ineffective-patch", "review", None, "mine/code.py", 3, None),
    ]
