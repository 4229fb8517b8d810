"""Converting a plugin's clones and monkey patches into a patch set."""

from pathlib import Path

import pytest
from helpers.merge_cases import apply_replacements
from helpers.plugin_cases import (
    CLONE,
    NEW_ENGINE,
    OLD_ENGINE,
    get_diagnostic,
    store_demo_releases,
    write_plugin,
)
from helpers.support import dedent_text, take_snapshot

import patcher
from patcher.diagnostics.codes import plugins as codes
from patcher.diagnostics.codes.verify import MISSING_ATTRIBUTE

ADD_SORT = {"        return split(": "        scheduled_requests.sort()\n        return split("}
RETURN_NONE = {"return self.schedule()": "return None"}


def adopt_plugin(code, *selectors, other_files=None, version="1.0"):
    """Adopt from a plugin. Return the report, and `demo/engine.py` with the new set applied."""
    releases = store_demo_releases()
    (target,) = [release for release in releases if str(release.version) == version]
    plugin_before = take_snapshot(write_plugin(code, other_files))
    report = patcher.adopt("plugin", target, selectors or ["code.py"], bases=releases)
    assert take_snapshot(Path("plugin")) == plugin_before
    if not report.written:
        assert report.problems
        assert not Path("patches").exists()
        return report, ""
    apply_report = patcher.apply(target, patcher.select_sets())
    assert [result.status for result in apply_report.sets] == ["applied"]
    return report, Path(apply_report.tree, "demo/engine.py").read_text()


def build_monkey_patch(*, returns, prefix="", replacement="mine"):
    """Return a module that patches `Engine.step`. `prefix` directly precedes the assignment."""
    return (
        "from demo.engine import Engine\n"
        f"def mine(self):\n    return {returns}\n"
        f"{prefix}Engine.step = {replacement}\n"
    )


def test_adopt_clone_yields_only_plugin_change():
    _, text = adopt_plugin(CLONE)
    assert text == apply_replacements(OLD_ENGINE, ADD_SORT)


def test_adopt_stale_clone_keeps_upstream_changes():
    _, text = adopt_plugin(CLONE, "Mine", version="2.0")
    assert text == apply_replacements(NEW_ENGINE, ADD_SORT)


def test_adopt_method_copies_its_dependencies():
    code = apply_replacements(
        CLONE,
        {
            "scheduled_requests.sort()": "scheduled_requests.sort(key=self.rank)",
            "\n\nclass Mine(Engine):\n": "from mine.keys import split as weigh\n\n\n"
            + dedent_text("""
                class Mine(Engine):
                    def __init__(self, *args, **kwargs):
                        super().__init__(*args, **kwargs)
                        self.bonus = 2

                    def rank(self, item):
                        return weigh(item) + self.bonus

            """),
        },
    )
    keys = "import math\nLIMIT = 3\ndef split(item):\n    return math.log(item[1], LIMIT)\n"
    report, text = adopt_plugin(code, "Mine.schedule", other_files={"mine/keys.py": keys})
    assert report.sets[0].status == "applied"
    assert "= []\n        self.bonus = 2\n" in text
    assert "    def rank(self, item):\n        return weigh(item) + self.bonus\n" in text
    assert "LIMIT_2 = 3\n\n\ndef weigh(item):\n    return math.log(item[1], LIMIT_2)\n" in text
    assert text.startswith("import math\n")
    assert "mine" not in text


def test_adopt_wrapper_keeps_upstream_function():
    _, text = adopt_plugin("""
        import demo.engine
        from demo.engine import Engine

        original = Engine.step

        def step(self):
            return [original(self)]

        Engine.step = step
        demo.engine.LIMIT = 16
    """)
    assert text == apply_replacements(
        OLD_ENGINE,
        {
            "LIMIT = 8": "LIMIT = 16",
            "def step": "def __unpatched_step",
            "self.schedule()\n": "self.schedule()\n\n    def step(self):\n"
            "        return [Engine.__unpatched_step(self)]\n",
        },
    )


def test_adopt_selects_monkey_patch_by_target():
    _, text = adopt_plugin(build_monkey_patch(returns="None"), "Engine.step")
    assert text == apply_replacements(OLD_ENGINE, RETURN_NONE)


def test_adopt_patch_decorator_is_removed():
    code = """
        from demo.engine import Engine
        from mine.registry import register_patch

        @register_patch(
            target="demo.engine.Engine.step",
        )
        def step(self: Engine):
            return None
    """
    _, text = adopt_plugin(
        code, other_files={"mine/registry.py": "def register_patch(target): ..."}
    )
    assert text == apply_replacements(OLD_ENGINE, RETURN_NONE)


@pytest.mark.parametrize(
    ("source", "status", "code", "arguments"),
    [
        (
            build_monkey_patch(returns="1", prefix="if on():\n "),
            "review",
            codes.CONDITIONAL_PATCH,
            {"condition": "on()"},
        ),
        (
            build_monkey_patch(returns="1", prefix="register()\n"),
            "review",
            codes.IMPORT_SIDE_EFFECT,
            {"callee": "register"},
        ),
        (
            build_monkey_patch(returns="f()", prefix="def f():\n global n\n n = 1\n"),
            "review",
            codes.PLUGIN_DEPENDENCY,
            {"module": "mine.code", "name": "f"},
        ),
        (
            build_monkey_patch(returns="self.nope"),
            "conflict",
            MISSING_ATTRIBUTE,
            {"owner": "Engine", "name": "nope"},
        ),
        (
            build_monkey_patch(returns="1", replacement="wrap(mine)"),
            "conflict",
            codes.UNSUPPORTED_PATCH,
            {"target": "demo.engine.Engine.step"},
        ),
        (build_monkey_patch(returns="self.schedule()"), "upstreamed", codes.NOTHING_TO_ADOPT, {}),
    ],
    ids=["conditional", "side-effect", "global-state", "fault", "call-result", "no-change"],
)
def test_adopt_without_equivalent_set_writes_nothing(source, status, code, arguments):
    report, _ = adopt_plugin(source)
    assert (report.sets[0].status, report.written) == (status, False)
    assert arguments.items() <= get_diagnostic(report, code).arguments.items()
