"""The status of a set of rules: upstreamed, applied, review or conflict."""

import pytest
from helpers.rule_cases import (
    apply_rule_sets,
    assert_has_diagnostic,
    format_rule,
    list_file_diagnostics,
)
from helpers.support import CORE_PATH

from patcher.diagnostics.codes import engine as engine_codes
from patcher.diagnostics.codes import rules as codes

CLASS_SOURCE = "class A:\n    def run(self, task):\n        task.start(1)\n        task.stop()\n"


def get_set_statuses(result):
    return [set_result.status for set_result in result.report.sets]


def compute_statuses(files, *rules_texts):
    return get_set_statuses(apply_rule_sets(files, *rules_texts))


def format_rule_with_marker(upstreamed, path=CORE_PATH):
    return f"""
        @rule({path!r}, "A.run", upstreamed={upstreamed})
        def edit(run):
            run.append("task.close()")
    """


def test_marker_that_matches_the_release_is_upstreamed():
    result = apply_rule_sets({CORE_PATH: CLASS_SOURCE}, format_rule_with_marker('"task.stop()"'))
    assert get_set_statuses(result) == ["upstreamed"]
    assert result.report.sets[0].files[0].targets == [CORE_PATH]
    assert not result.edits
    (diagnostic,) = list_file_diagnostics(result)
    assert (diagnostic.code, diagnostic.line, diagnostic.symbol) == (codes.UPSTREAMED, 4, "A.run")


def test_marker_in_another_file_is_upstreamed_although_the_rule_path_is_missing():
    result = apply_rule_sets(
        {CORE_PATH: CLASS_SOURCE},
        format_rule_with_marker(f'marker("task.stop()", path={CORE_PATH!r})', "demo/missing.py"),
    )
    assert get_set_statuses(result) == ["upstreamed"]


def test_marker_in_a_comment_or_another_function_does_not_match():
    code = (
        CLASS_SOURCE + "        # task.close()\n    def other(self, task):\n        task.close()\n"
    )
    assert compute_statuses({CORE_PATH: code}, format_rule_with_marker('"task.close()"')) == [
        "applied"
    ]


def test_marker_in_code_from_another_set_does_not_match():
    earlier_rules = format_rule('file.symbol("A.run").prepend("task.close()")')
    assert (
        compute_statuses(
            {CORE_PATH: CLASS_SOURCE}, earlier_rules, format_rule_with_marker('"task.close()"')
        )
        == ["applied"] * 2
    )


def test_rule_for_a_missing_file_is_a_conflict():
    result = apply_rule_sets(
        {"demo/moved/core.py": CLASS_SOURCE}, format_rule_with_marker('"task.stop()"')
    )
    assert get_set_statuses(result) == ["conflict"]
    diagnostics = list_file_diagnostics(result)
    assert_has_diagnostic(diagnostics, codes.FILE_NOT_FOUND, similar_paths=("demo/moved/core.py",))
    assert diagnostics[0].path == CORE_PATH


MOVED_PATH = "demo/moved.py"


@pytest.mark.parametrize(
    ("files", "expected_path"),
    [
        ({CORE_PATH: CLASS_SOURCE}, CORE_PATH),
        ({MOVED_PATH: CLASS_SOURCE}, MOVED_PATH),
        ({MOVED_PATH: "class B: ...\n", CORE_PATH: CLASS_SOURCE}, CORE_PATH),
        ({MOVED_PATH: CLASS_SOURCE, CORE_PATH: CLASS_SOURCE}, MOVED_PATH),
    ],
)
def test_rule_with_several_paths_uses_the_first_that_defines_the_symbol(files, expected_path):
    result = apply_rule_sets(
        files, format_rule_with_marker('"task.close()"', [MOVED_PATH, CORE_PATH])
    )
    assert list(result.edits) == [expected_path]
    assert [file.path for file in result.report.sets[0].files] == [expected_path]
    assert compute_statuses(
        files, format_rule_with_marker('"task.stop()"', [MOVED_PATH, CORE_PATH])
    ) == ["upstreamed"]


@pytest.mark.parametrize(
    "files", [{}, {CORE_PATH: "x = 1\n"}, {CORE_PATH: "x = 1\n", MOVED_PATH: "def (\n"}]
)
def test_rule_whose_paths_all_lack_the_symbol_is_a_conflict(files):
    assert compute_statuses(
        files, format_rule_with_marker('"task.stop()"', [MOVED_PATH, CORE_PATH])
    ) == ["conflict"]


def test_set_with_only_some_rules_upstreamed_is_applied():
    rules = format_rule_with_marker('"task.stop()"') + format_rule_with_marker(
        '"task.close()"'
    )  # both rules have one name
    result = apply_rule_sets({CORE_PATH: CLASS_SOURCE}, rules)
    assert get_set_statuses(result) == ["applied"]
    assert result.edits[CORE_PATH].count(b"task.close()") == 1


@pytest.mark.parametrize(
    ("existing_content", "status"),
    [(None, "applied"), ("x = 1\n", "upstreamed"), ("x = 2\n", "conflict")],
)
def test_create_status_depends_on_the_existing_content(existing_content, status):
    files = {CORE_PATH: existing_content} if existing_content else {}
    assert compute_statuses(files, format_rule('file.create("x = 1\\n")')) == [status]


def test_create_with_binary_content_writes_the_bytes():
    rules = format_rule('file.create(added("table.bin"))', "demo/table.bin")
    result = apply_rule_sets({}, rules, added={"added/table.bin": b"\xff\0"})
    assert result.edits == {"demo/table.bin": b"\xff\0"}


def test_rule_in_a_src_layout_resolves_the_import_path():
    files = {"src/other/__init__.py": "", "src/other/core.py": "x = 1\n"}
    result = apply_rule_sets(files, format_rule('file.append("y = x")', "other/core.py"))
    file = result.report.sets[0].files[0]
    assert (file.path, file.targets) == ("other/core.py", ["src/other/core.py"])


TRANSFORM_RULE_BODY = """
    class ReplaceIntegers(cst.CSTTransformer):
        def leave_Integer(self, old, new):
            return cst.Integer("2")
    file.transform(ReplaceIntegers())
"""
OVERLAPPING_RULE_BODIES = [
    (
        'file.find("task.start(...)").add_argument("a=1")',
        'file.find("task.start").replace("task.go")',
    ),
    (
        'file.find("task.start(...)").insert_after("task.a()")',
        'file.find("task.stop()").insert_before("task.b()")',
    ),
    (
        'file.find("task.stop()").wrap("if task:")',
        'file.find("task.stop()").insert_after("task.b()")',
    ),
    ('file.symbol("A.run").append("task.a()")', 'file.find("task.a()").remove()'),
    ('file.find("task.start(...)").add_argument("a=self")', TRANSFORM_RULE_BODY),
]


@pytest.mark.parametrize(("first_body", "second_body"), OVERLAPPING_RULE_BODIES)
def test_overlap_between_unrelated_sets_is_a_review(first_body, second_body):
    result = apply_rule_sets(
        {CORE_PATH: CLASS_SOURCE}, format_rule(first_body), format_rule(second_body)
    )
    assert get_set_statuses(result) == ["applied", "review"]
    diagnostic = list_file_diagnostics(result)[0]
    assert diagnostic.code in (engine_codes.SAME_STATEMENT, engine_codes.SAME_INSERTION_POINT)
    assert diagnostic.arguments == {"earlier_set": "a", "later_set": "b"}
    assert (diagnostic.path, diagnostic.symbol) == (CORE_PATH, "A.run")
    assert_has_diagnostic(result.report.diagnostics, engine_codes.SET_NEEDS_REVIEW, set_name="b")
    assert len(result.report.problems) == 1


@pytest.mark.parametrize(("first_body", "second_body"), OVERLAPPING_RULE_BODIES)
def test_overlap_with_a_required_set_is_applied(first_body, second_body):
    result = apply_rule_sets(
        {CORE_PATH: CLASS_SOURCE},
        format_rule(first_body),
        format_rule(second_body),
        requires={"b": ["a"]},
    )
    assert get_set_statuses(result) == ["applied", "applied"]


def test_imports_methods_and_separate_statements_are_no_overlap():
    def format_edits(name, call):
        return format_rule(f"""
            file.add_import("from os import {name}")
            file.symbol("A").add_method("def {name}(self): pass")
            file.find("task.{call}(...)").add_argument("{name}")
        """)

    result = apply_rule_sets(
        {CORE_PATH: CLASS_SOURCE}, format_edits("sep", "start"), format_edits("path", "stop")
    )
    assert get_set_statuses(result) == ["applied", "applied"]


def test_conflict_on_code_that_another_set_removed_names_that_set():
    removing_rules = format_rule('file.find("task.stop()").remove()')
    result = apply_rule_sets({CORE_PATH: CLASS_SOURCE}, removing_rules, removing_rules)
    assert get_set_statuses(result) == ["applied", "conflict"]
    assert_has_diagnostic(
        list_file_diagnostics(result), engine_codes.CHANGED_BY_EARLIER_SETS, earlier_sets=("a",)
    )


def test_failed_set_leaves_no_edits_and_fails_its_dependents():
    half_failing_rules = format_rule('file.append("x = 1")') + format_rule('file.find("missing")')
    valid_rules = format_rule('file.append("y = 1")')
    result = apply_rule_sets(
        {CORE_PATH: ""}, half_failing_rules, valid_rules, valid_rules, requires={"b": ["a"]}
    )
    assert get_set_statuses(result) == ["conflict", "conflict", "applied"]
    assert result.edits == {CORE_PATH: b"y = 1\n"}


def test_overlap_before_a_later_edit_of_the_rule_has_the_final_line():
    earlier_rules = format_rule('file.find("task.stop()").add_argument("1")')
    later_rules = format_rule("""
        file.find("task.stop(...)").add_argument("2")
        file.find("task.start(...)").insert_before("task.prepare()")
    """)
    result = apply_rule_sets({CORE_PATH: CLASS_SOURCE}, earlier_rules, later_rules)
    (diagnostic,) = list_file_diagnostics(result)
    assert (diagnostic.code, diagnostic.line) == (engine_codes.SAME_STATEMENT, 5)
