"""`PatchedFiles` reuses values of its base, which must equal those of a full listing."""

from hypothesis import given
from hypothesis import strategies as st

from patcher.fs.views import InMemoryFiles, PatchedFiles

PATHS = st.sampled_from(
    ["a/__init__.py", "src/b/__init__.py", "a/c/__init__.py", "a/c/d.py", "e/f/g.md", "h.py"]
)


@given(st.sets(PATHS), st.dictionaries(PATHS, st.sampled_from([b"", None])))
def test_patched_files_package_roots_and_directories_equal_full_listing(base_paths, edits):
    patched = PatchedFiles(InMemoryFiles(dict.fromkeys(base_paths, b"")), edits)
    expected = InMemoryFiles(dict.fromkeys(patched.list_paths(), b""))
    assert (patched.package_roots, patched.directories) == (
        expected.package_roots,
        expected.directories,
    )
