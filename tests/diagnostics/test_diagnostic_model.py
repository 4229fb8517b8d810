"""Rendering and serialization of diagnostics."""

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from patcher.diagnostics import DiagnosticCode
from patcher.diagnostics.serialization import deserialize_diagnostic, serialize_diagnostics
from patcher.diagnostics.templates import abbreviate_code
from patcher.report import FileResult, Report, SetResult
from patcher.statuses import Status

UNDEFINED = DiagnosticCode(
    "test.undefined",
    Status.CONFLICT,
    ("'{name}' is not defined", " (similar: {similar_names:2})"),
    "Define it.",
    detail=("", "{source_line}"),
)
NOTE = DiagnosticCode("test.note", Status.APPLIED, "{text}", "")
AGGREGATE = DiagnosticCode("test.sum", Status.CONFLICT, "a set failed", "", is_aggregate=True)


def test_message_has_location_summary_action_and_detail():
    diagnostic = UNDEFINED.create(
        path="a.py",
        line=3,
        symbol="C.f",
        name="x",
        similar_names={"z", "y", "w"},
        source_line="x()",
    )
    assert diagnostic.message == (
        "a.py:3: in C.f: 'x' is not defined (similar: w, y and 1 more). Define it.\n  x()"
    )


def test_message_omits_fragments_without_arguments():
    assert UNDEFINED.create(name="x").message == "'x' is not defined. Define it."


def test_message_keeps_braces_in_arguments_as_text():
    assert NOTE.create(text="{text} {0.x}").message == "{text} {0.x}."


@pytest.mark.parametrize("arguments", [{}, {"name": "x", "unknown": 1}], ids=["missing", "extra"])
def test_create_wrong_arguments_raises(arguments):
    with pytest.raises(TypeError, match=r"test\.undefined"):
        UNDEFINED.create(**arguments)


FRAGMENTS = st.lists(st.sampled_from(["a", "b", " ", "\n", "x" * 40]), max_size=8).map("".join)


@given(prefix=FRAGMENTS, first=FRAGMENTS, second=FRAGMENTS, suffix=FRAGMENTS)
def test_abbreviate_code_different_texts_stay_different(prefix, first, second, suffix):
    assume(first != second)
    old, new = f"({prefix}{first}{suffix})", f"({prefix}{second}{suffix})"
    assert abbreviate_code(old, new) != abbreviate_code(new, old)


def test_id_is_unique_and_independent_of_the_line():
    def serialize_ids(*lines):
        diagnostics = (UNDEFINED.create(path="a.py", line=line, name="x") for line in lines)
        documents = serialize_diagnostics(("fix", diagnostic) for diagnostic in diagnostics)
        return [document["id"] for document in documents]

    assert serialize_ids(1, 2) == serialize_ids(11, 12)
    assert len(set(serialize_ids(1, 2))) == 2


def test_serialization_round_trips():
    documents = serialize_diagnostics([("fix", UNDEFINED.create(path="a.py", line=1, name="x"))])
    assert serialize_diagnostics([("fix", deserialize_diagnostic(documents[0]))]) == documents


def test_report_json_lists_each_level_without_aggregates():
    file = FileResult("pkg/a.py", Status.APPLIED, ["src/pkg/a.py"])
    file.add_diagnostics(UNDEFINED.create(line=7, name="x"))
    report = Report("demo", "1.0", sets=[SetResult("fix", "1.0.0", file.status, [file])])
    report.add_diagnostics(AGGREGATE.create(), NOTE.create(text="cached"))
    document = report.to_json()
    assert (document["problems"], document["notes"]) == (["a set failed."], ["cached."])
    assert file.status is Status.CONFLICT
    assert [
        (entry["code"], entry["status"], entry["set"], entry["path"], entry["line"])
        for entry in document["diagnostics"]
    ] == [
        ("test.undefined", "conflict", "fix", "src/pkg/a.py", 7),
        ("test.note", "applied", None, None, None),
    ]
