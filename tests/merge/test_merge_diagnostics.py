"""The location and the side names of the merge's diagnostics."""

from helpers.merge_cases import LABELS, merge_package, merge_sides

from patcher.diagnostics.codes import merge as codes
from patcher.diagnostics.codes import verify as verify_codes
from patcher.merge import FunctionSource, SideNames, merge_function
from patcher.syntax.tokens import IndentedText


def get_locations(diagnostics):
    return [
        (diagnostic.code, diagnostic.path, diagnostic.line, diagnostic.symbol)
        for diagnostic in diagnostics
    ]


def test_diagnostic_line_counts_markers_of_earlier_conflicts():
    result = merge_sides(
        base="""
            class Job:
                def start(self):
                    self.limit = 1

                def stop(self):
                    self.delay = 10

                    print(100)
        """,
        ours={"= 1\n": "= 2\n", "= 10\n": "= 20\n", "100": "100, 200"},
        theirs={"= 1\n": "= 3\n", "= 10\n": "= 30\n", "100": "100, 300"},
    )
    assert get_locations(result.diagnostics) == [
        (codes.BOTH_MODIFIED, "file.py", 3, "Job.start"),
        (codes.BOTH_MODIFIED, "file.py", 12, "Job.stop"),
        (codes.EDITS_COMBINED, "file.py", 20, "Job.stop"),
    ]
    lines = result.text.splitlines()
    assert [lines[diagnostic.line - 1].strip() for diagnostic in result.diagnostics] == [
        "<<<<<<< ours",
        "<<<<<<< ours",
        "print(100, 200, 300)",
    ]


def test_verification_fault_below_conflict_has_line_of_its_marker():
    result = merge_sides(
        base="LIMIT = 1\nDELAY = 5\n\n\ndef run():\n    print(LIMIT)\n",
        ours={"LIMIT = 1\nDELAY = 5\n": "LIMIT = 2\n"},
        theirs={"LIMIT = 1": "LIMIT = 3", "(LIMIT)\n": "(LIMIT)\n    print(DELAY)\n"},
    )
    assert get_locations(result.diagnostics) == [
        (codes.BOTH_MODIFIED, "file.py", 1, None),
        (verify_codes.UNDEFINED_NAME, "file.py", 12, "run"),
    ]
    assert result.text.splitlines()[11] == "<<<<<<< ours"


def test_diagnostic_for_moved_code_has_location_in_new_file():
    function = "def run(job):\n    job.open(job.path, job.mode)\n    job.close(job.handle, 1)\n"
    files, _ = merge_package(
        base={"pkg/old.py": function},
        ours={
            "pkg/old.py": None,
            "pkg/new.py": "import os\n\n\n" + function.replace("run", "run_job"),
        },
        theirs={"pkg/old.py": {"1)": "2)"}},
    )
    diagnostics = files["pkg/old.py"].diagnostics
    assert get_locations(diagnostics) == [(codes.CODE_MOVED, "pkg/new.py", 6, "run_job")]
    assert diagnostics[0].arguments["base_path"] == "pkg/old.py"


def test_merge_function_uses_side_names_and_lines_of_its_text():
    def build_version(value):
        text = IndentedText(f"    def run(self):\n        self.limit = {value}\n", "    ")
        return FunctionSource(text, frozenset(), "    ")

    result = merge_function(
        base=build_version(1),
        ours=build_version(2),
        theirs=build_version(3),
        class_name="Job",
        labels=LABELS,
        side_names=SideNames(ours="the plugin", theirs="upstream"),
    )
    (diagnostic,) = result.diagnostics
    assert (diagnostic.line, diagnostic.symbol) == (2, "Job.run")
    assert result.text.splitlines()[1] == "<<<<<<< ours"
    assert diagnostic.summary == (
        "the plugin changed this statement to `self.limit = 2`, "
        "and upstream changes it to `self.limit = 3`"
    )
