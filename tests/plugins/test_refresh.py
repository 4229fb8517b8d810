"""Merging upstream's changes into the functions that a plugin has copied."""

import textwrap
from pathlib import Path

import pytest
from helpers.merge_cases import apply_replacements
from helpers.plugin_cases import (
    CLONE,
    NEW_ENGINE,
    NEW_FILES,
    OLD_ENGINE,
    OLD_FILES,
    get_diagnostic,
    store_demo_release,
    store_demo_releases,
    write_plugin,
)
from helpers.support import dedent_text

import patcher
from patcher.diagnostics.codes import plugins as codes
from patcher.diagnostics.codes.verify import TOO_MANY_ARGUMENTS

REFRESHED_CLONE = dedent_text("""
    from demo.engine import LIMIT, Engine
    from demo.ids import is_paused
    from demo.utils import check_stop, split


    class Mine(Engine):
        # Copied from demo 2.0
        def schedule(self, throttle=False):
            token_budget = self.settings.size * LIMIT
            scheduled_requests = []
            for request in self.running:
                if throttle and is_paused(request):
                    break
                if check_stop(request, token_budget):
                    continue
                scheduled_requests.append((request.name, token_budget))
                token_budget -= len(request.name)
            scheduled_requests.sort()
            return split(scheduled_requests)
""")
PLUGIN_FILE = Path("plugin/mine/code.py")


def refresh_plugin(code, other_files=None, **options):
    """Refresh a plugin from 1.0 to 2.0. Return the report and the file, decoded as Latin-1."""
    old_release, new_release = store_demo_releases()
    root = write_plugin(code, other_files)
    report = patcher.refresh(root, new_release, bases=[old_release], **options)
    return report, PLUGIN_FILE.read_bytes().decode("latin-1")


def get_source_line(text, diagnostic):
    return text.splitlines()[diagnostic.line - 1].strip()


def test_refresh_stale_clone_merges_changes_and_imports_once():
    report, text = refresh_plugin(CLONE)
    assert (text, report.sets[0].status, report.problems) == (REFRESHED_CLONE, "applied", [])
    report, text = refresh_plugin(REFRESHED_CLONE)
    assert (text, report.sets[0].status, report.written) == (REFRESHED_CLONE, "upstreamed", False)


def test_refresh_renamed_clone_needs_review():
    code = apply_replacements(CLONE, {"Mine(Engine)": "Mine", "def schedule": "def plan"})
    report, text = refresh_plugin(code)
    assert (report.sets[0].status, bool(report.problems)) == ("review", True)
    diagnostic = get_diagnostic(report, codes.MATCHED_BY_SIMILARITY)
    assert (diagnostic.path, diagnostic.symbol) == ("mine/code.py", "Mine.plan")
    assert get_source_line(text, diagnostic) == "def plan(self, throttle=False):"


def test_refresh_clone_between_releases_uses_older_base():
    """The clone is closer to 2.0, but that base would treat the rest of 2.0 as reverted."""
    report, text = refresh_plugin("""
        from demo import envs
        from demo.engine import LIMIT, Engine
        from demo.ids import is_paused
        from demo.utils import check_stop, split


        class Mine(Engine):
            def schedule(self, throttle=False):
                token_budget = self.settings.size * LIMIT
                scheduled_requests = []
                for request in self.running:
                    if throttle and is_paused(request):
                        break
                    if check_stop(request, token_budget, envs.DEBUG):
                        continue
                    scheduled_requests.append((request.name, token_budget))
                    token_budget -= len(request.name)
                scheduled_requests.sort()
                return split(scheduled_requests)
    """)
    assert (report.sets[0].version, text) == ("1.0", REFRESHED_CLONE)


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: f"# coding: latin-1\n# caf\xe9\n\n{text}".encode("latin-1"),
        lambda text: text.replace("    ", "\t").encode(),
        lambda text: text.rstrip().encode(),
    ],
    ids=["crlf", "bom", "latin-1", "tabs", "no-final-newline"],
)
def test_refresh_preserves_encoding_and_whitespace(encode):
    _, text = refresh_plugin(encode(CLONE))
    assert text.encode("latin-1") == encode(REFRESHED_CLONE)


def test_refresh_mixed_line_endings_is_applied():
    report, text = refresh_plugin(CLONE.replace("\n", "\r\n", 9).encode())
    assert (report.sets[0].status, text.replace("\r", "")) == ("applied", REFRESHED_CLONE)


def test_refresh_carriage_return_line_endings_skips_file():
    code = CLONE.replace("\n", "\r")
    report, text = refresh_plugin(code.encode())
    assert text == code
    assert report.problems == [get_diagnostic(report, codes.FILE_UNPARSABLE).message]
    assert "carriage return" in report.problems[0]


def test_refresh_dry_run_writes_nothing():
    report, text = refresh_plugin(CLONE, dry_run=True)
    assert (text, report.sets[0].status, report.written) == (CLONE, "applied", False)


@pytest.mark.parametrize(
    ("code", "other_files"),
    [(CLONE + "\n\nprint(envs)\n", {}), (CLONE, {"mine/user.py": "from mine.code import envs\n"})],
    ids=["same-module", "other-module"],
)
def test_refresh_import_used_elsewhere_is_kept(code, other_files):
    _, text = refresh_plugin(code, other_files)
    assert "from demo import envs" in text


def test_refresh_moved_import_is_redirected():
    new_files = {
        **NEW_FILES,
        "demo/engine.py": NEW_ENGINE.replace("demo.utils", "demo.parts"),
        "demo/parts.py": NEW_FILES["demo/utils.py"],
        "demo/utils.py": "",
    }
    bases = [store_demo_release("1.0", OLD_FILES)]
    patcher.refresh(write_plugin(CLONE), store_demo_release("2.0", new_files), bases=bases)
    assert PLUGIN_FILE.read_text() == REFRESHED_CLONE.replace("demo.utils", "demo.parts")


def test_refresh_conflict_writes_markers_with_both_sides():
    report, text = refresh_plugin(CLONE.replace("envs.DEBUG", "True"))
    assert report.sets[0].status == "conflict"
    assert "token_budget, True):\n|||||||" in text
    assert "token_budget):\n>>>>>>> demo 2.0\n" in text
    (conflict,) = [
        entry for entry in report.sets[0].files[0].diagnostics if entry.status == "conflict"
    ]
    assert get_source_line(text, conflict).startswith("<<<<<<<")

    report, second_text = refresh_plugin(text)
    expected = codes.FILE_UNPARSABLE.create(
        path="mine/code.py", reason="the file has conflict markers"
    )
    assert (second_text, report.problems) == (text, [expected.message])


def test_refresh_name_collision_needs_review():
    report, _ = refresh_plugin(CLONE + "\n\ndef is_paused(request): ...\n")
    assert report.sets[0].status == "review"
    assert get_diagnostic(report, codes.NAME_COLLISION).arguments["name"] == "is_paused"


def test_refresh_verification_fault_is_conflict():
    report, text = refresh_plugin(CLONE + "\n\ndef is_paused(): ...\n")
    assert report.sets[0].status == "conflict"
    fault = get_diagnostic(report, TOO_MANY_ARGUMENTS)
    assert (fault.arguments["callee"], fault.arguments["expected_count"]) == ("is_paused", 0)
    assert get_source_line(text, fault) == "if throttle and is_paused(request):"
    assert "=======\n            if throttle and is_paused(request):" in text


def test_refresh_error_in_plugin_line_is_problem():
    report, text = refresh_plugin(CLONE.replace("scheduled_requests.sort()", "self.record_stats()"))
    diagnostic = get_diagnostic(report, codes.PLUGIN_CODE_FAILS)
    assert report.problems == [diagnostic.message]
    assert (diagnostic.path, diagnostic.symbol) == ("mine/code.py", "Mine.schedule")
    assert diagnostic.arguments["finding"].code == codes.MISSING_ATTRIBUTE
    assert get_source_line(text, diagnostic) == "self.record_stats()"


def test_refresh_clone_older_than_supported_version_needs_review():
    report, text = refresh_plugin(CLONE, {"requirements.txt": "demo==2.0\n"})
    assert (report.sets[0].status, text) == ("review", REFRESHED_CLONE)
    assert get_diagnostic(report, codes.CHANGES_OMITTED).arguments["plugin_version"] == "2.0"


def test_refresh_attribute_set_by_skipped_initializer_needs_review():
    engine = apply_replacements(
        OLD_ENGINE,
        {"= settings\n": "= settings\n        self.boost = 1\n", "* LIMIT": "* self.boost"},
    )
    new_release = store_demo_release("2.0", {**OLD_FILES, "demo/engine.py": engine})
    root = write_plugin(CLONE + "\n    def __init__(self): ...\n")
    report = patcher.refresh(root, new_release, bases=[store_demo_release("1.0", OLD_FILES)])
    assert report.sets[0].status == "review"
    assert get_diagnostic(report, codes.ATTRIBUTE_UNSET).arguments["name"] == "boost"


def test_refresh_removed_origin_is_unsupported():
    new_release = store_demo_release("2.0", {**OLD_FILES, "demo/engine.py": "class Engine: ...\n"})
    bases = [store_demo_release("1.0", OLD_FILES)]
    report = patcher.refresh(write_plugin(CLONE), new_release, bases=bases)
    assert (report.sets[0].status, report.written) == ("unsupported", False)
    diagnostic = get_diagnostic(report, codes.ORIGIN_REMOVED)
    assert get_source_line(CLONE, diagnostic) == "def schedule(self):"
    assert report.problems == [get_diagnostic(report, codes.ALL_COPIES_UNSUPPORTED).message]


def test_refresh_guarded_clone_is_located_in_written_file():
    class_code = CLONE[CLONE.index("class Mine") :].replace("Mine", "Legacy")
    guarded_class = "\n\nif hasattr(Engine, 'record_stats'):\n" + textwrap.indent(
        class_code, "    "
    )
    report, text = refresh_plugin(CLONE + guarded_class)
    assert [result.status for result in report.sets] == ["applied", "unsupported"]
    assert text.endswith(guarded_class)
    diagnostic = get_diagnostic(report, codes.COPY_UNREACHABLE)
    assert diagnostic.symbol == "Legacy.schedule"
    assert get_source_line(text, diagnostic) == "def schedule(self):"


def test_refresh_unencodable_upstream_code_skips_file():
    engine = OLD_ENGINE.replace("size * LIMIT", "size * len('\u2192')")
    new_release = store_demo_release("2.0", {**OLD_FILES, "demo/engine.py": engine})
    code = f"# coding: latin-1\n{CLONE}"
    bases = [store_demo_release("1.0", OLD_FILES)]
    report = patcher.refresh(write_plugin(code), new_release, bases=bases)
    assert report.problems == [get_diagnostic(report, codes.FILE_UNENCODABLE).message]
    assert PLUGIN_FILE.read_text() == code
