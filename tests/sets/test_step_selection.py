"""Which steps of a set run on a release."""

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from patcher.sets.steps import Step, select_steps
from patcher.sets.versions import matches_version

DIFF_STEPS = [
    Step(Requirement("demo>=1"), "1.diff", base=Version("1.0")),
    Step(Requirement("demo>=1"), "3.diff", base=Version("3.0")),
    Step(Requirement("demo>=0.5"), "4.diff", base=Version("4.0")),
]
RULE_STEPS = [
    Step(Requirement("demo>=2,<5"), "a.py"),
    Step(Requirement("demo>=3,<5"), "b.py"),
    Step(Requirement("demo==3.1.*"), "3.1.diff", base=Version("3.1"), replaces=("a.py", "b.py")),
]


@pytest.mark.parametrize(
    ("steps", "version", "expected_files"),
    [
        (DIFF_STEPS, "2.9", ["1.diff"]),
        (DIFF_STEPS, "3.0rc1", ["3.diff"]),
        (DIFF_STEPS, "3.9", ["3.diff"]),
        (DIFF_STEPS, "0.7", ["4.diff"]),
        (DIFF_STEPS, "0.1", ["4.diff"]),
        (RULE_STEPS, "3.0", ["a.py", "b.py"]),
        (RULE_STEPS, "3.1.4", ["3.1.diff"]),
        (RULE_STEPS, "3.2", ["a.py", "b.py"]),
        (RULE_STEPS, "1.0", ["a.py"]),
        (RULE_STEPS, "7.0", ["a.py", "b.py"]),
    ],
)
def test_select_steps_any_version_returns_nearest_steps(steps, version, expected_files):
    selected_steps = select_steps(steps, Version(version), use_nearest_steps=True)
    assert [step.file_name for step in selected_steps] == expected_files


@pytest.mark.parametrize(
    ("specifier", "version", "expected"),
    [
        (">=0.16,<0.17", "0.16.0rc2", True),
        (">=0.16,<0.17", "0.16.1.dev5+g1a2b3c", True),
        (">=0.16,<0.17", "0.16.0+cpu", True),
        (">=0.16,<0.17", "0.17.0rc1", False),
        ("==0.16.*", "0.16.0rc1", True),
        ("<=0.23.0", "0.23.0.post1", True),
        (">=0.13.0rc2", "0.13.0rc1", False),
        (">=0.13.0rc2", "0.13.0rc3", True),
        ("==0.13.0rc2", "0.13.0", False),
    ],
)
def test_matches_version_ignores_suffix_unless_bound_has_one(specifier, version, expected):
    assert matches_version(SpecifierSet(specifier), Version(version)) is expected
