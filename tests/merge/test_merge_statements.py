"""Merges of statements that the two sides add, remove, wrap or comment on."""

import pytest
from helpers.merge_cases import (
    assert_conflicts,
    assert_has_diagnostic,
    assert_merges_to,
    merge_sides,
)
from helpers.support import dedent_text

from patcher.diagnostics.codes import merge as codes

RUN = dedent_text("""
    def run(job):
        job.open(job.path, job.mode)
        data = job.read(job.size)
        job.close(job.path, data)
""")
OPEN = "    job.open(job.path, job.mode)\n"
READ = "    data = job.read(job.size)\n"
CLOSE = "    job.close(job.path, data)\n"
IF_ELSE = dedent_text("""
    def pick(job):
        if job.kind == "old":
            job.run_old(job.size)
        else:
            job.fail(job.kind)
""")
ELSE_CLAUSE = "    else:\n        job.fail(job.kind)\n"


def build_clause(header, *lines):
    """Return `lines` of a function body, indented under `header`."""
    return f"    {header}\n" + "".join(f"    {line}" for line in lines)


def test_edits_to_adjacent_statements_merge_cleanly():
    assert_merges_to(
        base=RUN,
        ours={"job.mode": "'r'"},
        theirs={"job.size": "1"},
        expected="""
            def run(job):
                job.open(job.path, 'r')
                data = job.read(1)
                job.close(job.path, data)
        """,
    )


def test_independent_insertions_at_same_position_merge_cleanly():
    assert_merges_to(
        base=RUN,
        ours={OPEN: OPEN + "    a = 1\n"},
        theirs={OPEN: OPEN + "    b = 2\n"},
        expected="""
            def run(job):
                job.open(job.path, job.mode)
                a = 1
                b = 2
                data = job.read(job.size)
                job.close(job.path, data)
        """,
    )


def test_order_dependent_insertions_at_same_position_need_review():
    assert_merges_to(
        base=RUN,
        ours={OPEN: OPEN + "    job.lock()\n"},
        theirs={OPEN: OPEN + "    job.seek()\n"},
        expected="""
            def run(job):
                job.open(job.path, job.mode)
                job.lock()
                job.seek()
                data = job.read(job.size)
                job.close(job.path, data)
        """,
        status="review",
        code=codes.ORDER_UNCERTAIN,
        arguments={"our_code": "job.lock()"},
    )


def test_insertion_at_upstream_return_goes_before_it():
    assert_merges_to(
        base=RUN,
        ours=RUN + "    return data\n",
        theirs=RUN + "    job.log()\n",
        expected=RUN + "    job.log()\n    return data\n",
        status="review",
    )


def test_definitions_added_on_both_sides_put_upstream_first():
    assert_merges_to(
        base=RUN,
        ours=RUN + "\n\ndef ours():\n    pass\n",
        theirs=RUN + "\n\ndef theirs():\n    pass\n",
        expected=RUN + "\n\ndef ours():\n    pass\n\n\ndef theirs():\n    pass\n",
    )


@pytest.mark.parametrize("header", ["if job.ready:", "with job.lock:", "for _ in job.parts:"])
def test_insertion_with_anchor_moved_into_block_needs_review(header):
    assert_merges_to(
        base=RUN,
        ours={OPEN + READ + CLOSE: build_clause(header, OPEN, READ, CLOSE)},
        theirs={READ: READ + "    job.check(data)\n"},
        expected=f"""
            def run(job):
                {header}
                    job.open(job.path, job.mode)
                    data = job.read(job.size)
                    job.check(data)
                    job.close(job.path, data)
        """,
        status="review",
        code=codes.MOVED_INTO_BLOCK,
        arguments={"block": header},
    )


def test_edit_to_statement_moved_out_of_try_needs_review():
    assert_merges_to(
        base="def run(job):\n" + build_clause("try:", OPEN, READ) + build_clause("finally:", CLOSE),
        ours=RUN,
        theirs={"job.size": "1"},
        expected="""
            def run(job):
                job.open(job.path, job.mode)
                data = job.read(1)
                job.close(job.path, data)
        """,
        status="review",
        code=codes.MOVED_OUT_OF_BLOCK,
        arguments={"block": "try:"},
    )


def test_wrapping_code_that_upstream_modified_wraps_upstream_version():
    assert_merges_to(
        base=RUN,
        ours={"job.size": "job.size, 2", OPEN: OPEN + "    job.seek(0)\n"},
        theirs={OPEN + READ: build_clause("with job.lock:", OPEN, READ)},
        expected="""
            def run(job):
                with job.lock:
                    job.open(job.path, job.mode)
                    job.seek(0)
                    data = job.read(job.size, 2)
                job.close(job.path, data)
        """,
        status="review",
    )


def test_indenting_multiline_string_preserves_its_value():
    assert_merges_to(
        base='def run(job):\n    job.text = """a\n    b"""\n    job.send(1)\n',
        ours={"send(1)": "send(2)"},
        theirs='def run(job):\n    if job:\n        job.text = """a\n    b"""\n    job.send(1)\n',
        expected='def run(job):\n    if job:\n        job.text = """a\n    b"""\n    job.send(2)\n',
    )


def test_first_clause_added_on_both_sides_turns_second_into_elif():
    assert_merges_to(
        base=IF_ELSE,
        ours={"if job.kind": "if job.slow:\n        job.run_slow()\n    elif job.kind"},
        theirs={"if job.kind": "if job.fast:\n        job.run_fast()\n    elif job.kind"},
        expected="""
            def pick(job):
                if job.slow:
                    job.run_slow()
                elif job.fast:
                    job.run_fast()
                elif job.kind == "old":
                    job.run_old(job.size)
                else:
                    job.fail(job.kind)
        """,
        status="review",
        code=codes.BOTH_ADDED_CLAUSE,
    )


def test_insertion_after_if_goes_after_upstream_else():
    base = IF_ELSE.removesuffix(ELSE_CLAUSE)
    assert_merges_to(
        base=base,
        ours=IF_ELSE,
        theirs=base + "    done = 1\n",
        expected=IF_ELSE + "    done = 1\n",
    )


def test_if_turned_into_elif_after_different_statement_conflicts():
    assert_conflicts(
        base="""
            def pick(job):
                if job.first_kind:
                    job.open(job.path, job.mode)
                if job.second_kind:
                    data = job.read(job.size)
        """,
        ours={"    if job.second": "    if job.other:\n        job.c()\n    if job.second"},
        theirs={"if job.second": "elif job.second"},
        code=codes.COMPOUND_STATEMENT_REWRITTEN,
    )


def test_insertion_with_similar_blocks_swapped_stays_in_its_block():
    first_block = build_clause("if job.first:", OPEN, READ)
    second_block = build_clause("if job.second:", OPEN, READ)
    result = merge_sides(
        base="def run(job):\n" + first_block + second_block,
        ours="def run(job):\n" + second_block + first_block,
        theirs="def run(job):\n" + first_block + second_block + "        job.check(data)\n",
    )
    assert result.text == dedent_text("""
        def run(job):
            if job.second:
                job.open(job.path, job.mode)
                data = job.read(job.size)
                job.check(data)
            if job.first:
                job.open(job.path, job.mode)
                data = job.read(job.size)
    """)


def test_edit_to_removed_function_is_not_applied_to_its_clone():
    clone = RUN.replace("run", "walk")
    assert_conflicts(
        base=RUN + "\n\n" + clone,
        ours=clone,
        theirs=RUN.replace("job.size", "1") + "\n\n" + clone,
        code=codes.MODIFIED_CODE_MISSING,
    )


def test_edit_to_statement_that_upstream_duplicated_needs_review():
    result = merge_sides(
        base=RUN, ours=RUN + build_clause("if job.again:", READ), theirs={"job.size": "1"}
    )
    assert result.status == "review"
    assert_has_diagnostic(
        result.diagnostics[:1], codes.OCCURRENCE_COUNT_CHANGED, {"base_count": 1, "our_count": 2}
    )


@pytest.mark.parametrize("deleting_side", ["ours", "theirs"])
@pytest.mark.parametrize(
    ("edit", "expected_fragment"),
    [
        ({"job.mode": "job.mode, 1"}, "job.mode, 1"),
        ({OPEN: build_clause("if job:", OPEN, "    job.seek(0)\n")}, "seek"),
    ],
)
def test_edit_to_statement_that_other_side_deletes_is_kept_and_reported(
    edit, expected_fragment, deleting_side
):
    sides = {"ours": edit, "theirs": edit} | {deleting_side: {OPEN: ""}}
    result = merge_sides(base=RUN, **sides)
    assert result.status in ("conflict", "review")
    assert expected_fragment in result.text


def test_deleting_block_that_upstream_extended_conflicts():
    assert_conflicts(
        base=IF_ELSE,
        ours=IF_ELSE + "        job.stop()\n",
        theirs={ELSE_CLAUSE: ""},
        code=codes.REMOVED_CODE_EXTENDED,
        arguments={"our_code": "job.stop()"},
    )


def test_deletions_that_together_empty_block_conflict():
    assert_conflicts(
        base="def run(job):\n" + build_clause("if job.ready:", OPEN, READ) + "    job.end()\n",
        ours={"    " + OPEN: ""},
        theirs={"    " + READ: ""},
        code=codes.EMPTY_BLOCK,
        arguments={"block": "if job.ready:"},
    )


def test_comments_added_on_both_sides_are_all_kept():
    assert_merges_to(
        base=RUN,
        ours={READ: "    # ours above\n    data = job.read(job.size)  # ours beside\n"},
        theirs={READ: "    # theirs above\n    data = job.read(1)\n"},
        expected="""
            def run(job):
                job.open(job.path, job.mode)
                # ours above
                # theirs above
                data = job.read(1)  # ours beside
                job.close(job.path, data)
        """,
    )


@pytest.mark.parametrize(
    ("ours", "theirs", "expected_code"),
    [
        ({OPEN: ""}, {OPEN: "    # mind this\n" + OPEN}, codes.COMMENTED_CODE_MISSING),
        ({OPEN: "    # mind this\n" + OPEN}, {OPEN: ""}, codes.COMMENT_REMOVED),
    ],
)
def test_comment_on_statement_that_other_side_deletes_is_reported(ours, theirs, expected_code):
    result = merge_sides(base=RUN, ours=ours, theirs=theirs)
    assert result.status in ("review", "conflict")
    assert_has_diagnostic(result.diagnostics[:1], expected_code, {"comment": "# mind this"})


def test_docstring_edited_on_both_sides_merges_by_line():
    assert_merges_to(
        base='def run():\n    """Run.\n\n    a: first\n    b: second\n    """\n',
        ours={"first": "the first"},
        theirs={"second\n": "second\n    c: third\n"},
        expected='''
            def run():
                """Run.

                a: the first
                b: second
                c: third
                """
        ''',
    )


def test_insertion_that_upstream_has_in_other_format_is_upstreamed():
    ours = RUN.replace(CLOSE, '    job.log(\n        "read",\n    )\n' + CLOSE)
    assert_merges_to(
        base=RUN,
        ours=ours,
        theirs={READ: READ + "    job.log('read')\n"},
        expected=ours,
        status="upstreamed",
    )


def test_wrapping_that_upstream_also_made_is_upstreamed():
    wrapping = {OPEN: build_clause("if job.path:", OPEN)}
    assert_merges_to(
        base=RUN,
        ours=wrapping | {"job.size": "2"},
        theirs=wrapping,
        expected="""
            def run(job):
                if job.path:
                    job.open(job.path, job.mode)
                data = job.read(2)
                job.close(job.path, data)
        """,
        status="upstreamed",
    )


def test_insertion_that_upstream_has_in_part_applies_remainder():
    assert_merges_to(
        base=RUN,
        ours={READ: READ + "    job.log(data)\n"},
        theirs={READ: READ + "    job.log(data)\n    size = 1\n"},
        expected="""
            def run(job):
                job.open(job.path, job.mode)
                data = job.read(job.size)
                job.log(data)
                size = 1
                job.close(job.path, data)
        """,
    )


def test_insertion_that_upstream_has_under_condition_is_not_duplicated():
    line = "    job.buffer.clear(data)\n"
    text = assert_conflicts(
        base=RUN,
        ours={READ: READ + build_clause("if job.buffer:", line)},
        theirs={READ: READ + line},
        code=codes.DUPLICATE_IN_NESTED_BLOCK,
    )
    assert line not in text.replace("    " + line, "")


def test_different_assignments_to_same_target_added_on_both_sides_conflict():
    assert_conflicts(
        base=RUN,
        ours={READ: READ + "    job.total = len(data)\n"},
        theirs={READ: READ + "    job.total = data.size\n"},
        code=codes.BOTH_ADDED,
    )


@pytest.mark.parametrize("member", ["def size(self):\n        return {}", "size: int = {}"])
def test_same_member_name_added_at_two_positions_conflicts(member):
    base = "class A:\n    def a(self):\n        pass\n\n    def b(self):\n        pass\n"
    assert_conflicts(
        base=base,
        ours={"A:\n": f"A:\n    {member.format(1)}\n\n"},
        theirs=f"{base}\n    {member.format(2)}\n",
        code=codes.BOTH_ADDED,
    )


@pytest.mark.parametrize(
    ("theirs", "expected_code"),
    [
        ({"job.size": "1"}, codes.MODIFIED_CODE_MISSING),
        ({OPEN: ""}, codes.MODIFIED_CODE_MISSING),
        ({READ: READ + "    job.log()\n"}, codes.BLOCK_MISSING),
    ],
)
def test_edit_in_function_that_upstream_removed_conflicts(theirs, expected_code):
    assert_conflicts(base=RUN, ours="def other():\n    pass\n", theirs=theirs, code=expected_code)


def test_insertions_around_replaced_statement_surround_replacement():
    assert_merges_to(
        base=RUN,
        ours={READ: "    data = load_everything()\n"},
        theirs={READ: f"    job.begin()\n{READ}    job.end()\n"},
        expected="""
            def run(job):
                job.open(job.path, job.mode)
                job.begin()
                data = load_everything()
                job.end()
                job.close(job.path, data)
        """,
    )


def test_insertions_around_removed_statement_conflict():
    assert_conflicts(
        base=RUN,
        ours={READ: "", ", data": ""},
        theirs={READ: f"    job.begin()\n{READ}    job.end()\n"},
        code=codes.PRECEDING_STATEMENT_MISSING,
    )


def test_added_import_goes_after_upstream_imports_and_before_its_classes():
    assert_merges_to(
        base="import os\n\nx = 1\n",
        ours="import os\nimport re\n\n\nclass Kind:\n    pass\n\nx = 1\n",
        theirs="import os\nimport sys\n\nx = 1\n",
        expected="import os\nimport re\nimport sys\n\n\nclass Kind:\n    pass\n\nx = 1\n",
    )


@pytest.mark.parametrize(
    ("our_statement", "their_statement"),
    [
        ("job.count = job.count + 1", "job.count += 1"),
        ("if not job.path:\n        return", "if job.path is None:\n        return"),
    ],
)
def test_similar_statements_added_at_different_positions_need_review(
    our_statement, their_statement
):
    assert_merges_to(
        base=RUN,
        ours={OPEN: f"    {our_statement}\n{OPEN}"},
        theirs={CLOSE: f"    {their_statement}\n{CLOSE}"},
        expected=f"def run(job):\n    {our_statement}\n{OPEN}{READ}    {their_statement}\n{CLOSE}",
        status="review",
        code=codes.SIMILAR_CODE_ADDED,
    )


def test_added_function_that_upstream_has_with_more_statements_conflicts():
    assert_conflicts(
        base=RUN,
        ours=RUN + "\n\ndef size(job):\n    total = job.size\n    total *= 2\n    return total\n",
        theirs=RUN + "\n\ndef size(job):\n    total = job.size\n    return total\n",
        code=codes.DUPLICATE_EXTENDED,
    )


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (RUN.replace("job.size", "1"), {"job.size)": "1)  # mind this"}),
        (RUN.replace(OPEN, '    """Run."""\n' + OPEN), {OPEN: '    """Do mind this."""\n' + OPEN}),
    ],
    ids=["comment", "docstring"],
)
def test_upstreamed_edit_with_extra_comment_reports_comment(ours, theirs):
    result = merge_sides(base=RUN, ours=ours, theirs=theirs)
    assert (result.text, result.status) == (ours, "upstreamed")
    assert_has_diagnostic(result.diagnostics, codes.COMMENT_OMITTED)
    assert "mind this" in result.messages


@pytest.mark.parametrize("template", ["{}", "{}run()\n", '"""\n{}"""\n', 'TEXT = """\n{}"""\n'])
def test_line_repeated_in_paragraphs_of_both_sides_stays_in_each(template):
    first, our_text, their_text = (f"# {name}\n# Why:\n# since {name}\n" for name in "ABC")
    result = merge_sides(
        base=template.format(first),
        ours=template.format(first + our_text),
        theirs=template.format(first + their_text),
    )
    assert result.text == template.format(first + our_text + their_text)


def test_same_line_added_to_string_at_two_positions_stays_at_both():
    result = merge_sides(
        base='TEXT = """\na\nb\nc\n"""\n', ours={"a\n": "a\nx\n"}, theirs={"c\n": "c\nx\n"}
    )
    assert result.text == 'TEXT = """\na\nx\nb\nc\nx\n"""\n'


FLUSH = "    job.flush(job.path)\n"
FLUSH_WITH_BLANK_LINES = {READ: FLUSH + "\n" + READ, CLOSE: "\n" + CLOSE + "\n"}


def test_blank_lines_of_upstreamed_change_are_omitted():
    assert_merges_to(
        base=RUN,
        ours={READ: FLUSH + READ},
        theirs=FLUSH_WITH_BLANK_LINES,
        expected=f"def run(job):\n{OPEN}{FLUSH}{READ}{CLOSE}",
        status="upstreamed",
    )


def test_blank_lines_of_applied_change_are_kept():
    assert_merges_to(
        base=RUN,
        ours={"job.mode": "0"},
        theirs=FLUSH_WITH_BLANK_LINES,
        expected=f"def run(job):\n    job.open(job.path, 0)\n{FLUSH}\n{READ}\n{CLOSE}\n",
    )


def test_change_of_only_blank_lines_is_applied():
    assert_merges_to(
        base=RUN,
        ours={"job.mode": "0"},
        theirs={CLOSE: "\n" + CLOSE},
        expected=f"def run(job):\n    job.open(job.path, 0)\n{READ}\n{CLOSE}",
    )


def test_comment_of_otherwise_upstreamed_change_is_reported():
    assert_merges_to(
        base=RUN,
        ours={READ: FLUSH + READ},
        theirs={READ: FLUSH + READ, CLOSE: "    # Always.\n" + CLOSE},
        expected=f"def run(job):\n{OPEN}{FLUSH}{READ}{CLOSE}",
        status="upstreamed",
        code=codes.COMMENT_OMITTED,
    )
