"""Detection of the functions that a plugin has copied from upstream."""

from helpers.plugin_cases import CLONE, audit_plugin

from patcher.plugins.clones import search


def test_detection_edited_clone_reports_base_and_changes_of_both_sides():
    (clone,) = audit_plugin(CLONE).copies
    assert (clone.path, clone.symbol, clone.base) == ("mine/code.py", "Mine.schedule", "1.0")
    assert clone.origin == "demo.engine.Engine.schedule"
    assert (clone.added, clone.removed, clone.upstream_added, clone.upstream_removed) == (
        1,
        0,
        4,
        2,
    )
    assert "+            if throttle and is_paused(request):\n" in clone.change


def test_detection_dissimilar_override_is_not_clone():
    code = "from demo.engine import Engine\nclass A(Engine):\n def schedule(self): return []"
    assert audit_plugin(code).copies == []


def test_detection_in_subprocess_finds_same_clones(monkeypatch):
    expected = audit_plugin(CLONE)
    assert expected.copies
    monkeypatch.setattr(search, "MIN_FUNCTIONS_FOR_SUBPROCESS", 0)
    assert audit_plugin(CLONE) == expected
