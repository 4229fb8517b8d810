"""Malformed input is either read or rejected with a `VpatchError`, and never causes a crash."""

import json

import pytest
from faults.fuzzing import (
    BACKUP_DIRECTORY,
    FUZZ_TARGETS,
    SEED_CHECK_CONFIG,
    SEED_MANIFEST,
    prepare_check_config_target,
    prepare_manifest_target,
    prepare_rebase_state_target,
    run_fuzzer,
)
from helpers.support import write_set

import patcher
from patcher.fs.record import RecordEntry, parse_record
from patcher.patchfiles.parser import parse_patch
from patcher.trees.rebase_guard import REBASE_STATE_PATH

EXAMPLE_COUNT = 40


@pytest.mark.usefixtures("index")
@pytest.mark.parametrize("prepare_target", FUZZ_TARGETS, ids=lambda prepare: prepare.__name__)
def test_parser_mutated_input_is_read_or_rejected(prepare_target):
    assert run_fuzzer(prepare_target, example_count=EXAMPLE_COUNT).total() >= EXAMPLE_COUNT


@pytest.mark.parametrize(
    ("prepare_target", "content"),
    [
        (prepare_manifest_target, SEED_MANIFEST.replace(b"0.5", b"9" * 5000)),
        (prepare_manifest_target, SEED_MANIFEST.replace(b"rules.py", b"a" * 300)),
        (prepare_check_config_target, SEED_CHECK_CONFIG.replace(b">=1", b">=" + b"9" * 5000, 1)),
    ],
    ids=["version in patch.toml", "file name in patch.toml", "version in checks.toml"],
)
def test_toml_oversized_value_is_rejected(prepare_target, content):
    with pytest.raises(patcher.BadInputError, match=r"\.toml"):
        prepare_target().consume(content)


@pytest.mark.parametrize(
    "overrides", [{"patches": "a" * 300}, {"sets": 1}, {"replaced": {"../outside": ["00", None]}}]
)
def test_continue_rebase_invalid_state_is_rejected(overrides):
    target = prepare_rebase_state_target()
    state = json.loads((BACKUP_DIRECTORY / REBASE_STATE_PATH).read_bytes())
    with pytest.raises(patcher.BadInputError, match="is damaged"):
        target.consume(json.dumps({**state, **overrides}).encode())


def test_parse_record_unicode_line_separator_does_not_end_row():
    text = '\ufeffa\u2028b.txt,sha256=x,1\r\n"c,d",,\r\n'
    assert parse_record(text.encode()) == {
        "a\u2028b.txt": RecordEntry("sha256=x", "1"),
        "c,d": RecordEntry(),
    }


def test_parser_no_break_space_is_named_in_error(patches):
    """Text that was copied from a web page can have no-break spaces."""
    manifest_file = write_set(patches, "mine") / "patch.toml"
    manifest_file.write_bytes(
        manifest_file.read_bytes().replace(b"format = ", "format =\xa0".encode())
    )
    with pytest.raises(patcher.BadInputError, match="no-break spaces"):
        patcher.select_sets()
    with pytest.raises(patcher.BadInputError, match=r"line 2 is 'new\\xa0file mode 100644'"):
        parse_patch("diff --git a/x b/x\nnew\xa0file mode 100644\n".encode(), "in.patch")
