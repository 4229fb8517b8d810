"""The filter for faults that a change already has on its own base."""

from patcher.fs.views import InMemoryFiles
from patcher.verify import OriginalChange, exclude_preexisting_faults, find_new_faults

EMPTY_FILES = InMemoryFiles({"a.py": b""})


def filter_faults(*, original_code, merged_code):
    faults = find_new_faults(EMPTY_FILES, InMemoryFiles({"a.py": merged_code}), ["a.py"])
    change = OriginalChange(EMPTY_FILES, InMemoryFiles({"a.py": original_code}), ["a.py"])
    return exclude_preexisting_faults(faults, [change])


def test_fault_that_the_original_change_has_on_another_line_is_excluded():
    (fault,) = filter_faults(original_code=b"old_name\n", merged_code=b"new_name\nold_name\n")
    assert fault.finding.name == "new_name"


def test_compile_error_that_the_original_change_has_is_kept():
    assert filter_faults(original_code=b"continue\n", merged_code=b"continue\n")
