"""The benchmarked commands, each with its equivalent library call."""

from typing import NamedTuple


class Job(NamedTuple):
    """Templates for one operation. `{out}` is an output path that is unique to the run."""

    cli_arguments: str
    library_call: str
    setup_script: str = "true"
    """A shell script that runs first, and is not included in the time."""


LIBRARY_PRELUDE = """
from pathlib import Path
from patcher import Tree, fetch_release, select_sets
import patcher
out, first_set, upstream = "{out}", "{first_set}", "vllm=={version}"
load_release = lambda: fetch_release(upstream)
"""
CHERRY_PICK_SCRIPT = "cd ../clone && git checkout -qB picked {branch} && git cherry-pick {commits}"

_APPLY_JOB = Job(
    "apply --vllm {version} --out {out}",
    "patcher.apply(load_release(), select_sets(), out=out)",
)
# The order matters: a job may use the output of an earlier one.
JOBS = {
    "`apply`, new directory": _APPLY_JOB,
    "`apply` again": _APPLY_JOB,
    "`status`": Job("status --tree {out}", "patcher.status(Tree(out))"),
    "`revert`": Job("revert --tree {out}", "patcher.revert(Tree(out))"),
    "`apply --tree`": Job("apply --tree {out}", "patcher.apply(Tree(out), select_sets())"),
    "`diff`": Job("diff --vllm {version}", "patcher.diff(load_release(), select_sets())"),
    "`export`": Job(
        "export --vllm {version} --out {out}-mails",
        "patcher.export_patches(load_release(), select_sets(), out=out + '-mails')",
    ),
    "`import` of the export": Job(
        "import {out}-mails/*.patch --vllm {version} --patches {out}-sets --accept-review",
        "files = sorted(Path(out + '-mails').glob('*.patch')); "
        "options = patcher.ImportOptions(out + '-sets', accept_review=True); "
        "patcher.import_patches(files, [load_release()], options=options)",
    ),
    "`rebase --dry-run` to the previous series": Job(
        "rebase --vllm {earlier_version} --patches {out}-sets --dry-run || [ $? = 1 ]",
        "sets = select_sets(patches=out + '-sets'); "
        "patcher.rebase(fetch_release('vllm=={earlier_version}'), sets, dry_run=True)",
    ),
    "`edit`": Job(
        "edit {first_set} --vllm {version} --out {out}-edit",
        "patcher.edit(first_set, load_release(), out=out + '-edit')",
    ),
    "`capture` of one more line": Job(
        "capture {first_set} --tree {out}-edit --patches {out}-own",
        "patcher.capture(first_set, Tree(out + '-edit'), patches=out + '-own')",
        "echo 'EDITED = True' >> {out}-edit/vllm/envs.py && cp -R patches {out}-own",
    ),
    "`merge` of the first file": Job(
        "merge base.py {out}.py theirs.py || [ $? = 1 ]",
        "patcher.merge_file('base.py', out + '.py', 'theirs.py')",
        "cp ours.py {out}.py",
    ),
    "`backport`, one commit per set": Job(
        "backport {commits} --repo ../clone --to {branch} --branch {branch}-{out} --accept-review",
        "options = patcher.BackportOptions('{branch}-' + out, accept_review=True); "
        "patcher.backport('../clone', ['{commits}'], ['{branch}'], options)",
    ),
    "`build`": Job(
        "build --vllm {version} {bundled_option}",
        "patcher.build_wheel(upstream, select_sets(bundled=bool('{bundled_option}')))",
        "rm -rf dist",
    ),
    "`matrix`": Job(
        "matrix --vllm {version} --no-cache",
        "from compat_matrix import matrix, planning, runner; sets = select_sets(); "
        "cells = planning.plan_cells(sets, [upstream]); "
        "matrix.run_matrix(sets, cells, runner.RunOptions(use_cache=False))",
    ),
    "`list`": Job("list", "select_sets()"),
    "`show`": Job("show {first_set}", "select_sets([first_set])"),
    "`cache releases`": Job(
        "cache releases",
        "from patcher.workflows.cache import measure_or_clear_cache; "
        "measure_or_clear_cache(['releases'])",
    ),
}
