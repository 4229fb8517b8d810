"""A journal written by the first release of vpatch. The stored example is never regenerated."""

import shutil

from helpers.support import CORE_PATH, DEMO_FILES, ROOT, take_snapshot

from patcher.fs.transaction import recover_interrupted_write

STORED = ROOT / "tests/stored/format-1"


def test_recover_with_stored_journal_restores_all_files(work):
    root = shutil.copytree(STORED / "interrupted-write", work / "tree")
    recover_interrupted_write(root, "metadata")
    contents = {path: state[1].decode() for path, state in take_snapshot(root).items() if state}
    assert contents == {
        CORE_PATH: DEMO_FILES[CORE_PATH],
        "demo/other.py": "LIMIT = 1\n",
        "demo/last.py": "LAST = 1\n",
    }
