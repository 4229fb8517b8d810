"""Fuzz each input format of vpatch. A mutated input may raise only a `VpatchError`.

Each `prepare_*_target` function sets up the working directory, and returns a `FuzzTarget`.
"""

import copy
import io
import json
import re
import shutil
import tomllib
from collections import Counter
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

import typer
from helpers.demo_package import make_wheel
from helpers.fork_cases import (
    CORE_PATH,
    CORE_TEXT,
    CORE_WITH_OPEN_EDIT,
    RELEASE_FILES,
    import_edits,
    publish_release,
    rebase_onto,
    replace_once,
)
from helpers.rule_cases import apply_rule_sets, format_rule
from helpers.support import DEMO_FILES, MULTI_FILE_RULES, take_snapshot, write_files, write_set
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from packaging.version import Version

import patcher
from compat_matrix.baseline import compare_with_baseline
from compat_matrix.cells import Cell, CellStatus, Level, MatrixResults
from compat_matrix.checks.config import read_check_config
from compat_matrix.reports import write_reports
from compat_matrix.schema import read_results, serialize_results
from compat_matrix.shards import merge_shard_cells
from patcher.diagnostics.codes.deploy import WRITE_INTERRUPTED
from patcher.fs.record import parse_record, serialize_record
from patcher.fs.transaction import compute_digest
from patcher.patchfiles.changeset import Changeset
from patcher.patchfiles.mail import combine_metadata, parse_mailbox
from patcher.patchfiles.parser import parse_patch, read_patch_file
from patcher.patchfiles.prefixes import convert_to_import_paths
from patcher.rules.errors import InvalidRuleError
from patcher.sets.manifest_writer import create_manifest
from patcher.sets.plan import plan_sets
from patcher.targets.distribution import Distribution
from patcher.targets.installed_tree import SitePackagesTree
from patcher.trees.rebase_guard import REBASE_STATE_PATH
from vpatch.output import finish_command

SEED_PATCH = b"""\
From 0123456789012345678901234567890123456789 Mon Sep 17 00:00:00 2001
From: =?UTF-8?q?J=C3=B6?= <j@example.org>
Date: Mon, 1 Jan 2024 10:00:00 +0100
Subject: [PATCH 1/2] Share it
Content-Transfer-Encoding: quoted-printable

Why.
---
diff --git a/demo/core.py b/demo/core.py
index 1234567..89abcde 100644
--- a/demo/core.py
+++ b/demo/core.py
@@ -8,4 +8,4 @@ def start(task):
     path = os.path.join("run", name)

-    task.open(path)
+    task.open(path, 1)
     task.count = 0
@@ -17,2 +17,3 @@ def stop(task):
     task.close()
+    task.log()
     task.counted = None
diff --git a/demo/run.sh "b/demo/r\\303\\274n.sh"
old mode 100755
new mode 100644
rename from demo/run.sh
rename to "demo/r\\303\\274n.sh"
--- old/demo/new.py\t1970-01-01 00:00:00
+++ new/demo/new.py\t2024-01-01 00:00:00
@@ -0,0 +1 @@
+x = 1
\\ No newline at end of file
"""
SEED_MANIFEST = b"""\
format = 1
version = "1.0.0"
summary = "About"
requires = ["other"]
[[step]]
for = "demo>=0.5,!=0.7.*,<2"
rules = "rules.py"
[[step]]
for = "demo~=3.0rc1"
diff = "rules.py"
base = "3.0"
replaces = ["rules.py"]
"""
SEED_CHECK_CONFIG = (
    b'[[environment]]\nfor = "demo>=1"\npackages = ["a>=1"]\nbeside = ["b"]\ntorch-npu = true\n'
)
SEED_PATTERNS = [
    b"if $x:\n    ...",
    b"$t.open($p, ..., a=1)",
    b"def stop(a=1, ...):",
    b"task.count = $_",
]
TEXT_FRAGMENTS = [
    *(bytes([byte]) for byte in b"\0\n\r\t\f \"'\\/.,:=-+@$#*?()[]{}\xff0"),
    *(b"..", b"...", b"../", b"/dev/null", b"\xef\xbb\xbf", b"\\u0000", b"\\ud800", b"\xc2\x85"),
    *(b"9" * 12, b"9" * 5000, b"a" * 300, b"(" * 300, b"-" * 3000),
]
JSON_VALUES = [
    None,
    True,
    0,
    -1,
    1.5,
    "",
    "x",
    "../x",
    "\0",
    "\ud800",
    "a" * 300,
    [],
    [1],
    [[]],
    {},
]
INDEXES = st.integers(0, 2**12)
"""An index is taken modulo the length of the sequence that it selects from."""
BACKUP_DIRECTORY = Path("backup")


class FuzzTarget(NamedTuple):
    inputs: st.SearchStrategy[bytes]
    consume: Callable[[bytes], object]
    """Passes one input to vpatch, and asserts the invariants of the result."""


class TextMutation(Enum):
    DELETE_TOKEN = auto()
    REPLACE_TOKEN_WITH_FRAGMENT = auto()
    APPEND_FRAGMENT_TO_TOKEN = auto()
    REPLACE_TOKEN_WITH_OTHER = auto()
    DELETE_LINE = auto()
    INSERT_OTHER_LINE = auto()


class JsonMutation(Enum):
    DELETE_ENTRY = auto()
    RENAME_KEY = auto()
    REPLACE_VALUE = auto()


def generate_mutated_text(*seed_texts):
    """Return a strategy for one of `seed_texts` with one to three mutations."""
    mutation = st.tuples(
        st.sampled_from(TextMutation), INDEXES, INDEXES, st.sampled_from(TEXT_FRAGMENTS)
    )
    mutations = st.lists(mutation, min_size=1, max_size=3)
    return st.builds(_mutate_text, st.sampled_from(seed_texts), mutations)


def generate_mutated_json(seed_text):
    """Return a strategy for the JSON `seed_text`, mutated either in its structure or as text."""
    # Replacements reach the most validation code, so they are four times as likely.
    kinds = [JsonMutation.DELETE_ENTRY, JsonMutation.RENAME_KEY, *[JsonMutation.REPLACE_VALUE] * 4]
    mutation = st.tuples(st.sampled_from(kinds), INDEXES, st.sampled_from(JSON_VALUES))
    mutated_structure = st.builds(_mutate_json, st.just(seed_text), st.lists(mutation, max_size=2))
    return mutated_structure | generate_mutated_text(seed_text)


def _mutate_text(text, mutations):
    for kind, index, other_index, fragment in mutations:
        is_by_line = kind in (TextMutation.DELETE_LINE, TextMutation.INSERT_OTHER_LINE)
        pieces = re.findall(rb".*\n|.+" if is_by_line else rb"\w+|\W", text) or [b""]
        piece, other_piece = pieces[index % len(pieces)], pieces[other_index % len(pieces)]
        replacements = {
            TextMutation.DELETE_TOKEN: b"",
            TextMutation.REPLACE_TOKEN_WITH_FRAGMENT: fragment,
            TextMutation.APPEND_FRAGMENT_TO_TOKEN: piece + fragment,
            TextMutation.REPLACE_TOKEN_WITH_OTHER: other_piece,
            TextMutation.DELETE_LINE: b"",
            TextMutation.INSERT_OTHER_LINE: other_piece + piece,
        }
        pieces[index % len(pieces)] = replacements[kind]
        text = b"".join(pieces)
    return text


def _mutate_json(text, mutations):
    document = json.loads(text)
    for kind, index, value in mutations:
        entries = list(_iter_json_entries(document))
        if not entries:
            break
        container, key = entries[index % len(entries)]
        if kind is JsonMutation.REPLACE_VALUE:
            container[key] = copy.deepcopy(value)
            continue
        old_value = container.pop(key)
        if kind is JsonMutation.RENAME_KEY and isinstance(container, dict):
            container[str(value)] = old_value
    return json.dumps(document).encode()


def _iter_json_entries(value):
    """Yield `(container, key)` for every entry of every object and array in `value`."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _iter_json_entries(value[key])


def _render_report(report):
    """Run the text output on `report`, and discard it."""
    with redirect_stdout(io.StringIO()), suppress(typer.Exit):
        finish_command(report, as_json=False, closing_line="", verbose=True)


def _build_file_consumer(directory, relative_path, command):
    """Return a function that restores `directory`, replaces one file, and calls `command`.

    If `command` rejects the file, it must leave `directory` unchanged.
    """
    shutil.copytree(directory, BACKUP_DIRECTORY)

    def consume(content):
        shutil.rmtree(directory, ignore_errors=True)
        shutil.copytree(BACKUP_DIRECTORY, directory)
        (directory / relative_path).write_bytes(content)
        snapshot = take_snapshot(directory)
        try:
            command()
        except patcher.VpatchError:
            assert take_snapshot(directory) == snapshot
            raise

    return consume


def prepare_patch_file_target():
    release = publish_release()

    def consume(content):
        Path("in.patch").write_bytes(content)
        diff, mail_metadata = parse_mailbox(read_patch_file(Path("in.patch")))
        tomllib.loads(create_manifest(combine_metadata(mail_metadata)._asdict(), []).decode())
        file_diffs = convert_to_import_paths(parse_patch(diff, "").file_diffs, release)
        changeset = Changeset().apply_file_diffs(file_diffs, release)
        assert not any(path.startswith(("/", "../")) for path in changeset.after)

    patch_without_mail_header = SEED_PATCH[SEED_PATCH.index(b"diff") :]
    return FuzzTarget(generate_mutated_text(SEED_PATCH, patch_without_mail_header), consume)


def prepare_pattern_target():
    def consume(pattern):
        rule_body = f"file.find({pattern.decode(errors='replace')!r}).replace('pass')"
        try:
            patched = apply_rule_sets({CORE_PATH: CORE_TEXT}, format_rule(rule_body))
        except patcher.BadInputError as error:
            # A crash in the pattern parser would be reported as an exception in the user's rule.
            assert isinstance(error.__cause__, InvalidRuleError | None), error
            raise
        compile(patched.edits.get(CORE_PATH, ""), CORE_PATH, "exec")

    return FuzzTarget(generate_mutated_text(*SEED_PATTERNS), consume)


def prepare_manifest_target():
    write_set(Path("patches"), "other")
    manifest_file = write_set(Path("patches"), "mine") / "patch.toml"

    def consume(content):
        manifest_file.write_bytes(content)
        for version in (Version("1.0"), Version("9")):
            assert plan_sets(patcher.select_sets(), "demo", version, use_nearest_steps=True)

    return FuzzTarget(generate_mutated_text(SEED_MANIFEST), consume)


def prepare_check_config_target():
    set_directory = write_set(Path("patches"), "mine")
    release = publish_release()

    def consume(content):
        write_files(set_directory, {"checks/checks.toml": content})
        read_check_config(patcher.select_sets().sets, release)

    return FuzzTarget(generate_mutated_text(SEED_CHECK_CONFIG), consume)


def prepare_receipt_target():
    tree = patcher.Tree(write_files(Path("tree"), DEMO_FILES))
    write_set(Path("patches"), "mine", MULTI_FILE_RULES)
    patcher.apply(tree, patcher.select_sets())
    receipt_path = ".vpatch/receipt.json"

    def run_status_and_revert():
        _render_report(patcher.status(tree))
        patcher.revert(tree)

    return FuzzTarget(
        generate_mutated_json((tree.root / receipt_path).read_bytes()),
        _build_file_consumer(tree.root, receipt_path, run_status_and_revert),
    )


def prepare_journal_target():
    old_content, new_content = b"old = 1\n", DEMO_FILES[CORE_PATH].encode()
    files = {**DEMO_FILES, ".vpatch/pending/0.old": old_content}
    tree = patcher.Tree(write_files(Path("tree"), files))
    journal = [
        [CORE_PATH, compute_digest(old_content), compute_digest(new_content)],
        ["demo/new.py", None, compute_digest(b"")],
    ]
    journal_path = ".vpatch/pending/journal.json"
    return FuzzTarget(
        generate_mutated_json(json.dumps(journal).encode()),
        _build_file_consumer(tree.root, journal_path, lambda: patcher.revert(tree)),
    )


def prepare_rebase_state_target():
    publish_release()
    conflicting_core = replace_once("task.open(path)", "task.open(path, shared=False)")
    publish_release("2.0", {CORE_PATH: conflicting_core})
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT}, files=RELEASE_FILES)
    root = Path(rebase_onto("2.0").tree)
    state = json.loads((root / REBASE_STATE_PATH).read_bytes())
    state["replaced"] = {"mine/a": ["00", None]}

    def continue_rebase():
        _render_report(patcher.continue_rebase(patcher.find_rebase()))

    return FuzzTarget(
        generate_mutated_json(json.dumps(state).encode()),
        _build_file_consumer(root, REBASE_STATE_PATH, continue_rebase),
    )


def prepare_record_target():
    shutil.unpack_archive(make_wheel(Path("wheels")), "site", "zip")
    dist_info = Path("site/demo-1.0.dist-info")
    tree = SitePackagesTree(dist_info.parent, python=None, distribution=Distribution(dist_info))

    def read_record():
        entries = tree.distribution.read_record()
        assert parse_record(serialize_record(entries)) == entries
        assert set(tree.open_files().list_paths()) <= set(take_snapshot(tree.root))

    return FuzzTarget(
        generate_mutated_text((dist_info / "RECORD").read_bytes()),
        _build_file_consumer(tree.root, f"{dist_info.name}/RECORD", read_record),
    )


def prepare_matrix_results_target():
    diagnostics = (("a", WRITE_INTERRUPTED.create(path=CORE_PATH, line=1)),)
    evaluated_cell = Cell(
        "a",
        "demo",
        "1",
        Level.STATIC,
        status=CellStatus.FAIL,
        reason="why",
        diff="+x",
        diagnostics=diagnostics,
    )
    pending_cell = replace(evaluated_cell, version="2")
    seed_document = serialize_results(MatrixResults([evaluated_cell], pending_cells=[pending_cell]))

    def consume(content):
        Path("results.json").write_bytes(content)
        results = read_results(Path("results.json"))
        changes = compare_with_baseline(results.cells, [evaluated_cell, pending_cell])
        write_reports(MatrixResults(merge_shard_cells([results]), changes=changes), Path("reports"))

    return FuzzTarget(generate_mutated_json(json.dumps(seed_document).encode()), consume)


FUZZ_TARGETS = [
    prepare_patch_file_target,
    prepare_pattern_target,
    prepare_manifest_target,
    prepare_check_config_target,
    prepare_receipt_target,
    prepare_journal_target,
    prepare_rebase_state_target,
    prepare_record_target,
    prepare_matrix_results_target,
]


def run_fuzzer(prepare_target, example_count):
    """Return how many of `example_count` inputs were `read`, and how many were `refused`."""
    target = prepare_target()
    outcome_counts = Counter()

    @settings(max_examples=example_count, suppress_health_check=list(HealthCheck))
    @given(target.inputs)
    def consume_input(content):
        try:
            target.consume(content)
            outcome_counts["read"] += 1
        except patcher.VpatchError:
            outcome_counts["refused"] += 1

    consume_input()
    return outcome_counts
