"""The findings of an audit, and the guards that suppress them."""

import pytest
from helpers.plugin_cases import audit_plugin, store_demo_release, store_demo_releases, write_plugin
from helpers.support import dedent_text

import patcher
from patcher.diagnostics.codes import plugins as codes
from patcher.diagnostics.codes.verify import UNPACKING_MISMATCH

IMPORTS = """\
import demo
from demo import envs, utils
from demo.engine import Engine, Request, Settings, Store
from demo.layers import Linear
"""
BROKEN_IMPORT = "from demo.utils import make_id"
PATCH_SPLIT = "import demo.engine\nutils.split = demo.engine.split = print"
VERSION_HELPER = """
    import functools, os, torch
    from packaging.version import Version

    @functools.cache
    @torch._dynamo.disable
    def version_is(expected):
        if os.environ.get("V"):
            actual = os.environ["V"]
        else:
            import demo
            actual = demo.__version__
        try:
            return Version(Version(actual).public) == Version(expected)
        except ValueError:
            return False
"""
MAKE_ID_MOVED = codes.SYMBOL_MOVED.create(name="make_id", module="demo.ids")
PRESENT_IN_OLD = codes.LAST_PRESENT.create(version="1.0")
SPLIT_CHANGED = codes.PATCH_TARGET_CHANGED.create(name="split", version="1.0")


def list_findings(code, other_files=None, **options):
    return audit_plugin(code, other_files, **options).findings


def list_severities(code, other_files=None):
    return [finding.severity for finding in list_findings(code, other_files)]


def assert_diagnostic(finding, expected_code, expected_arguments):
    """Assert that `finding` has `expected_code` and at least `expected_arguments`."""
    diagnostic = finding.diagnostic
    assert diagnostic.code == expected_code
    assert {name: diagnostic.arguments[name] for name in expected_arguments} == expected_arguments


def build_case(source, code, *, kind, **arguments):
    """Return the case that `source` gives one finding of `kind`, with `code` and `arguments`."""
    return pytest.param(source, kind, code, arguments, id=source)


@pytest.mark.parametrize(
    ("source", "kind", "code", "arguments"),
    [
        build_case(
            BROKEN_IMPORT,
            codes.MISSING_IMPORT,
            kind="import",
            module="demo.utils",
            name="make_id",
            hint=MAKE_ID_MOVED,
        ),
        build_case(
            "from demo.legacy import convert",
            codes.MISSING_MODULE,
            kind="module",
            hint=codes.SYMBOL_MOVED.create(name="convert", module="demo.ids"),
        ),
        build_case(
            "import importlib; importlib.import_module('demo.legacy')",
            codes.MISSING_MODULE,
            kind="module",
            hint=PRESENT_IN_OLD,
        ),
        build_case(
            "envs.USE_V1",
            codes.MISSING_ATTRIBUTE,
            kind="attribute",
            owner="demo.envs",
            name="USE_V1",
        ),
        build_case(
            "def f(e: Engine): e.settings.swap",
            codes.MISSING_ATTRIBUTE,
            kind="attribute",
            owner="Settings",
            name="swap",
        ),
        build_case(
            "def f(e: Engine): max(e.running).count_tokens()",
            codes.MISSING_ATTRIBUTE,
            kind="attribute",
            name="count_tokens",
        ),
        build_case(
            "def f(layer: Linear): layer.gather",
            codes.MISSING_ATTRIBUTE,
            kind="attribute",
            owner="Linear",
            name="gather",
        ),
        build_case(
            "class A(Engine):\n def f(self): self.record_stats()",
            codes.MISSING_ATTRIBUTE,
            kind="attribute",
            hint=PRESENT_IN_OLD,
        ),
        build_case(
            "def f(self): self.record_stats()\nEngine.step = f",
            codes.MISSING_ATTRIBUTE,
            kind="attribute",
            name="record_stats",
        ),
        build_case(
            "utils.check_stop(1, 2, 3)",
            codes.CALL_MISMATCH,
            kind="call",
            max_positional_count=2,
            positional_count=3,
        ),
        build_case(
            "Settings(1, swap=1)",
            codes.CALL_MISMATCH,
            kind="call",
            callee="Settings",
            unexpected_keywords=("swap",),
        ),
        build_case(
            "Linear(1)",
            codes.CALL_MISMATCH,
            kind="call",
            callee="Linear",
            missing_arguments=("prefix",),
        ),
        build_case(
            "class A(Linear):\n def __init__(self, *a): super().__init__(1)",
            codes.CALL_MISMATCH,
            kind="call",
            missing_arguments=("prefix",),
        ),
        build_case(
            "a, b = utils.split([])",
            codes.RESULT_MISMATCH,
            kind="result",
            fault=UNPACKING_MISMATCH.create(callee="split", returned_count=3, unpacked_count=2),
        ),
        build_case(
            "class A(Engine):\n def schedule(self): ...",
            codes.INCOMPATIBLE_OVERRIDE,
            kind="override",
            hint=codes.FAILING_CALL.create(path="demo/engine.py", line=37),
        ),
        build_case(
            "class A(Store):\n def load(self, key): ...",
            codes.UNIMPLEMENTED_METHOD,
            kind="abstract",
            method="Store.wait",
        ),
        build_case(
            "def f(self): ...\nEngine.schedule = f",
            codes.INCOMPATIBLE_PATCH,
            kind="patch",
            missing_parameters=("throttle",),
        ),
        build_case(
            "old = utils.make_id\nutils.make_id = print",
            codes.MISSING_PATCH_TARGET,
            kind="patch",
            name="make_id",
        ),
        build_case(
            "old = Engine.record_stats\n@patch('demo.engine.Engine.record_stats')\ndef f(): ...",
            codes.MISSING_PATCH_TARGET,
            kind="patch",
            name="record_stats",
        ),
        build_case(
            "from unittest import mock\nmock.patch('demo.utils.make_id')",
            codes.MISSING_PATCH_TARGET,
            kind="patch",
            name="make_id",
        ),
    ],
)
def test_audit_certain_failure_is_error(source, kind, code, arguments):
    (finding,) = list_findings(IMPORTS + source)
    assert (finding.severity, finding.kind, finding.path) == ("error", kind, "mine/code.py")
    assert_diagnostic(finding, code, arguments)
    old_release, _ = store_demo_releases()
    assert not patcher.audit(
        write_plugin(IMPORTS + source), old_release, bases=[old_release]
    ).errors


@pytest.mark.parametrize(
    ("source", "kind", "code", "arguments"),
    [
        build_case(
            "class A(Engine):\n def record_stats(self): ...",
            codes.MISSING_BASE_METHOD,
            kind="override",
        ),
        build_case(
            "class A(Engine):\n def schedule(self): ...\n def step(self): ...",
            codes.INCOMPATIBLE_OVERRIDE,
            kind="override",
            missing_parameters=("throttle",),
        ),
        build_case(
            "class A(Engine):\n async def step(self): ...",
            codes.ASYNC_MISMATCH,
            kind="override",
            async_method="A.step",
            sync_method="Engine.step",
        ),
        build_case(
            "utils.make_id = print", codes.INEFFECTIVE_PATCH, kind="patch", hint=MAKE_ID_MOVED
        ),
        build_case("setattr(Engine, 'record_stats', print)", codes.INEFFECTIVE_PATCH, kind="patch"),
        build_case(
            "@patch(target='demo.utils.make_id')\ndef f(): ...",
            codes.INEFFECTIVE_PATCH,
            kind="patch",
        ),
        build_case(
            "utils.split = print",
            codes.PATCH_TARGET_IMPORTED,
            kind="patch",
            hint=codes.UNPATCHED_IMPORTERS.create(modules=["demo.engine"]),
        ),
        build_case(
            "def f(s: Settings): s.swap = 1", codes.INEFFECTIVE_ASSIGNMENT, kind="attribute"
        ),
        build_case(
            "def f(request): request.count_tokens()",
            codes.REMOVED_ATTRIBUTE,
            kind="attribute",
            name="count_tokens",
        ),
        build_case(
            "def f(request: Request): request.size",
            codes.MISSING_ATTRIBUTE,
            kind="attribute",
            owner="Request",
            name="size",
        ),
        build_case(
            f"if TYPE_CHECKING:\n {BROKEN_IMPORT}",
            codes.MISSING_IMPORT,
            kind="import",
            mitigation=codes.TYPING_ONLY.create(),
        ),
        build_case(
            f"def f():\n {BROKEN_IMPORT}\nOLD = '<2'\nPATCHES = [(f, OLD)]",
            codes.MISSING_IMPORT,
            kind="import",
            mitigation=codes.UNDECIDABLE_GUARD.create(),
        ),
        build_case(
            f"if detect_version() > 1:\n {BROKEN_IMPORT}",
            codes.MISSING_IMPORT,
            kind="import",
            mitigation=codes.UNDECIDABLE_GUARD.create(),
        ),
        build_case(
            "try:\n envs.USE_V1\nexcept Exception:\n pass",
            codes.MISSING_ATTRIBUTE,
            kind="attribute",
            mitigation=codes.EXCEPTION_HANDLED.create(),
        ),
        build_case(
            "import sys\nsys.modules['demo.legacy'] = sys\nimport demo.legacy",
            codes.MISSING_MODULE,
            kind="module",
            mitigation=codes.MODULE_REPLACED.create(),
        ),
    ],
)
def test_audit_uncertain_failure_is_warning(source, kind, code, arguments):
    (finding,) = list_findings(IMPORTS + source)
    assert (finding.severity, finding.kind) == ("warning", kind)
    assert_diagnostic(finding, code, arguments)


@pytest.mark.parametrize(
    "source",
    [
        f"try:\n {BROKEN_IMPORT}\nexcept ImportError:\n from demo.ids import make_id",
        f"try:\n from demo.ids import make_id\nexcept ImportError:\n {BROKEN_IMPORT}",
        f"try:\n {BROKEN_IMPORT}\n OLD = True\nexcept ImportError:\n OLD = False\n"
        "if OLD: envs.USE_V1",
        "hasattr(envs, 'USE_V1') and envs.USE_V1",
        f"if hasattr(Engine, 'record_stats'):\n {BROKEN_IMPORT}",
        f"if not hasattr(utils, 'split'):\n {BROKEN_IMPORT}",
        PATCH_SPLIT,
        "utils.extra = print\ndef f():\n from demo.utils import extra",
        "def f(r: Request):\n r.mine = 1\n return r.mine",
        "def f(layer: Linear): layer.weight.to(1)",
        "class A(Engine):\n def schedule(self, *args, **kwargs): ...",
        "class A(Store):\n def load(self, key): ...\nclass B(A):\n def wait(self): ...",
        "class A:\n def __init__(self): self.on = False\n def f(self): self.on and envs.USE_V1",
        "import other\nother.anything(undefined)",
    ],
)
def test_audit_valid_code_has_no_findings(source):
    assert list_findings(IMPORTS + source) == []


@pytest.mark.parametrize(
    "guard",
    [
        "version_is('{}')",
        "not not (True and version_is('{}'))",
        "demo.__version__ == '{}'",
        "demo.__version__.startswith(('{}', '9'))",
        "Version(demo.__version__) in [Version('{}')]",
        "Version(version('demo')).release[:1] == Version('{}').release[:1]",
    ],
)
def test_audit_version_guard_is_evaluated(guard):
    imports = dedent_text("""
        import demo
        from importlib.metadata import version
        from packaging.version import Version
        from mine.compat import version_is
    """)
    for version, expected in (("1.0", []), ("2.0", ["error"])):
        source = f"{imports}if {guard.format(version)}:\n {BROKEN_IMPORT}"
        assert list_severities(source, {"mine/compat.py": VERSION_HELPER}) == expected


@pytest.mark.parametrize(
    ("template", "other_files"),
    [
        (f"def f():\n if not version_is('{{}}'):\n  return\n {BROKEN_IMPORT}", {}),
        (f"def f():\n {BROKEN_IMPORT}\nif version_is('{{}}'):\n f()", {}),
        (f"OLD = version_is('{{}}')\nif OLD:\n {BROKEN_IMPORT}", {}),
        ("if version_is('{}'):\n import mine.old", {"mine/old.py": BROKEN_IMPORT}),
        (f"@version_range('=={{}}')\ndef f():\n {BROKEN_IMPORT}", {}),
    ],
    ids=["early-return", "call-site", "constant", "import-site", "decorator"],
)
def test_audit_indirect_guard_is_evaluated(template, other_files):
    template = "from mine.compat import version_is\n" + template
    other_files = {"mine/compat.py": VERSION_HELPER, **other_files}
    assert list_severities(template.format("1.0"), other_files) == []
    assert list_severities(template.format("2.0"), other_files) == ["error"]


def test_audit_fallback_import_resolves_name():
    (finding,) = list_findings(
        f"try:\n {BROKEN_IMPORT}\nexcept ImportError:\n from demo.ids import make_id\nmake_id(1)"
    )
    assert finding.severity == "error"
    assert finding.problem == codes.CALL_MISMATCH.create(
        callee="make_id", max_positional_count=0, positional_count=1
    )


def test_audit_call_with_several_mismatches_has_one_finding():
    (finding,) = list_findings(IMPORTS + "utils.check_stop(x=1)")
    assert (finding.severity, finding.message) == (
        "error",
        "the call does not match the signature of check_stop(); unexpected keyword arguments: x; "
        "missing arguments: request, budget. Update the arguments.",
    )


@pytest.mark.parametrize(
    ("handler", "expected_line"), [("import demo.legacy", 4), ("raise RuntimeError", 2)]
)
def test_audit_failing_import_handler_is_error(handler, expected_line):
    report = audit_plugin(f"try:\n {BROKEN_IMPORT}\nexcept ImportError:\n {handler}")
    assert [error.line for error in report.errors] == [expected_line]


def test_audit_since_keeps_new_findings_with_upstream_diff():
    source = IMPORTS + "from demo.utils import never\nutils.check_stop(1, 2, 3)"
    assert len(list_findings(source)) == 2
    (finding,) = list_findings(source, since=store_demo_releases()[0])
    assert finding.symbol == "demo.utils.check_stop"
    assert finding.change == (
        "-def check_stop(request, budget, verbose):\n+def check_stop(request, budget):\n"
    )


def test_audit_since_reports_changed_patch_target():
    finding = list_findings(IMPORTS + PATCH_SPLIT, since=store_demo_releases()[0])[0]
    assert finding.problem == SPLIT_CHANGED
    assert "+    return items[:1], items[1:], len(items)\n" in finding.change


def test_audit_requirement_determines_supported_version():
    pyproject = "[project]\nname = 'mine'\ndependencies = ['demo>=1.0,<2']\n"
    findings = list_findings(IMPORTS + PATCH_SPLIT, {"pyproject.toml": pyproject})
    assert findings[0].problem == SPLIT_CHANGED


def test_audit_single_file_resolves_names_in_its_package():
    old_release, new_release = store_demo_releases()
    root = write_plugin(
        f"from demo.utils import extra\n{BROKEN_IMPORT}",
        {"mine/patch.py": "import demo.utils\ndemo.utils.extra = 1\n", "mine/b.py": BROKEN_IMPORT},
    )
    findings = patcher.audit(root / "mine/code.py", new_release, bases=[old_release]).findings
    assert [(finding.path, finding.line) for finding in findings] == [("code.py", 2)]


def test_audit_skips_tests_builds_and_environments():
    paths = ["tests/a.py", "build/a.py", "env/a.py", "demo/a.py", "src/b.py"]
    other_files = {**dict.fromkeys(paths, BROKEN_IMPORT), "env/pyvenv.cfg": ""}
    assert [finding.path for finding in list_findings("", other_files)] == ["src/b.py"]


def test_audit_cache_eviction_keeps_findings(monkeypatch):
    source = IMPORTS + "utils.make_id = Linear(1).gather"
    other_files = {f"mine/m{index}.py": source for index in range(3)}
    expected = list_findings(BROKEN_IMPORT, other_files)
    monkeypatch.setattr("patcher.plugins.analysis.context.MAX_PARSED_SIZE", 0)
    assert list_findings(BROKEN_IMPORT, other_files) == expected != []


def test_audit_incompatible_patch_in_src_layout_is_an_error():
    util = "def helper(a, b): ...\ndef run():\n    return helper(1, 2)\n"
    release = store_demo_release("1.0", {"src/demo/__init__.py": "", "src/demo/util.py": util})
    plugin = write_plugin("from demo import util\ndef f(a): ...\nutil.helper = f\n")
    assert [error.kind for error in patcher.audit(plugin, release).errors] == ["patch"]
