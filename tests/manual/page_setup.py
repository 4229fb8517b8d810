"""Set up what each manual page assumes, and do what it leaves to the reader between its steps.

Every setup function takes the `StepRunner` of the page.
"""

import re
import shutil
import sysconfig
from functools import partial
from pathlib import Path

from helpers.backport_repository import CONFLICTING, DRIFTED, ENGINE_PATH, FIXED, BackportRepository
from helpers.support import ROOT, run_git, write_files, write_set
from manual import sample_data
from manual.sample_data import (
    CONFLICTING_EDIT,
    DATE_FORMAT_EDIT,
    TIMEOUT_EDIT,
    TextEdit,
    read_release_text,
    render_mail_patch,
)

SCHEDULER_PATH = "vllm/v1/core/sched/scheduler.py"


def change_directory(runner, name):
    runner.change_directory(name)


def init_repository(runner):
    run_git(runner.working_directory, "init")


def copy_project_files(runner):
    """Copy the working tree of vpatch, as a substitute for cloning it."""
    paths = run_git(ROOT, "ls-files", "--cached", "--others", "--exclude-standard").splitlines()
    files = {path: (ROOT / path).read_bytes() for path in paths if (ROOT / path).is_file()}
    write_files(runner.working_directory, files)


def link_vpatch_into_venv(runner):
    """Provide .venv/bin/vpatch if its installation, which is a slow step, was excluded."""
    executable = runner.working_directory / ".venv/bin/vpatch"
    if not executable.exists():
        executable.parent.mkdir(parents=True)
        executable.symlink_to(Path(sysconfig.get_path("scripts"), "vpatch"))


def write_patch_files(runner):
    """Write patch files to a directory without sets, so that examples can be alternatives."""
    runner.change_directory("mine")
    shutil.rmtree(runner.working_directory / "patches", ignore_errors=True)
    timeout_patch = render_mail_patch("0.16.0", TIMEOUT_EDIT)
    date_format_patch = render_mail_patch("0.16.0", DATE_FORMAT_EDIT)
    plugin_edit = TextEdit("vllm_ascend/envs.py", "import os\n", "import os  # mine\n")
    plugin_diff = sample_data.render_diff("vllm-ascend==0.16.0rc1", plugin_edit)
    files = {
        **dict.fromkeys(["fix.patch", "a.patch", "series/1-timeout.patch"], timeout_patch),
        **dict.fromkeys(["b.patch", "series/2-dates.patch"], date_format_patch),
        "fix-0.17.patch": render_mail_patch("0.17.0", TIMEOUT_EDIT),
        "both.patch": timeout_patch + plugin_diff.encode(),
    }
    write_files(runner.working_directory, files)


def import_example_set(runner, edit=TIMEOUT_EDIT):
    """Create the set `my-fix` from `edit`."""
    write_files(runner.working_directory, {"fix.patch": render_mail_patch("0.16.0", edit)})
    runner.run_command("vpatch import fix.patch --name my-fix --vllm 0.16.0")


def pin_example_set_versions(runner):
    """Limit `my-fix` to its own releases, so that the matrix does not download every later one."""
    manifest_file = runner.working_directory / "patches/my-fix/patch.toml"
    manifest_file.write_text(re.sub(r"vllm>=(0\.\d+)\.0", r"vllm==\1.0", manifest_file.read_text()))


def edit_output_tree(runner):
    DATE_FORMAT_EDIT.apply_to_tree(runner.working_directory / "build/vllm-0.16.0")


def create_fork(runner):
    sample_data.create_vllm_fork(runner.root / "vllm")


def write_set_without_checks(runner):
    rules = """
        @rule("vllm/logger.py")
        def mark(file):
            file.append("PRIVATE = True")
    """
    write_set(runner.working_directory / "patches", "mark", rules, for_="vllm>=0.13,<0.17")


def run_matrix_with_breakage(runner):
    rules = """
        @rule("vllm/compilation/cuda_graph.py", "CUDAGraphWrapper.__call__")
        def log(call):
            call.find("validate_cudagraph_capturing_enabled()").insert_before("logger.info('Go')")
    """
    write_set(runner.root / "broken", "log", rules, for_="vllm")
    runner.run_command("vpatch matrix --patches ~/broken --vllm 0.33.0 --vllm 0.34.0  # exits 1")


def apply_misspelled_pattern(runner):
    rules_path = "patches/log-preemption/rules.py"
    misspelling = TextEdit(rules_path, "self._preempt_request", "self.preempt_request")
    misspelling.apply_to_tree(runner.working_directory)
    runner.run_command("vpatch apply --vllm 0.16.0  # exits 1")


def apply_missing_attribute(runner):
    rules = f"""
        @rule("{SCHEDULER_PATH}", "Scheduler.schedule")
        def log(schedule):
            code = 'logger.warning("Preempting %s", self.nope)'
            schedule.find("self._preempt_request(...)").insert_before(code)
    """
    write_set(runner.working_directory / "patches", "log", rules, for_="vllm")
    runner.run_command("vpatch apply --vllm 0.16.0  # exits 1")


def resolve_conflict_with_set_side(runner):
    file = runner.working_directory / "build/rebase-vllm-0.17.0" / CONFLICTING_EDIT.path
    file.write_text(re.sub(r"(?s)<{7}.*?={7}\n(.*?)>{7}.*?\n", r"\1", file.read_text()))


def remove_resumable_condition(runner):
    """Delete the conflict markers, and the line with an attribute that vLLM 0.13.0 lacks."""
    file = runner.working_directory / "build/rebase-vllm-0.13.0" / SCHEDULER_PATH
    file.write_text(re.sub(r"(?m)^([<|=>]{7}.*|.*request\.resumable)\n", "", file.read_text()))


def create_release_branches(runner):
    """Create a repository with release branches, and a fix that is tagged as the manual's hash."""
    runner.change_directory("project")
    repository = BackportRepository(runner.working_directory)
    test_source = "import app.engine\n\ndef test_it(): app.engine.sys\n"
    repository.commit_files({"tests/ut/test_it.py": test_source})
    files_by_branch = {
        "releases/v0.13.0": {ENGINE_PATH: DRIFTED},
        "releases/v0.18.0": {},
        "releases/conflicting": {ENGINE_PATH: CONFLICTING},
    }
    for branch, files in files_by_branch.items():
        repository.run_git("branch", branch)
        repository.commit_files(files, "Diverge from main", on=branch)
    repository.run_git("tag", "1a2b3c4", repository.commit_files({ENGINE_PATH: FIXED}))


def resolve_stopped_backport(runner):
    """Stop a backport at a conflict, resolve it, and link its worktree as `WORKTREE`."""
    runner.run_command("vpatch backport 1a2b3c4 --to releases/conflicting  # exits 1")
    worktree = Path(re.search("Fix the files in the worktree (.*)", runner.output)[1])
    write_files(worktree, {ENGINE_PATH: FIXED})
    (runner.working_directory / "WORKTREE").symlink_to(worktree)


def write_oom_patch(runner):
    """Reconstruct the upstream commit that the page uses, from the first release that has it.

    The hunk has the line numbers and the context of that commit.
    """
    runner.change_directory("pinned")
    path = "vllm_ascend/platform.py"
    lines = read_release_text("vllm-ascend==0.14.0rc1", path).splitlines()
    leading_context, added_lines = lines[400:403], lines[403:422]
    trailing_start = lines.index("    def import_kernels(cls) -> None:") - 1
    trailing_context = lines[trailing_start : trailing_start + 3]
    patch_lines = [
        f"--- a/{path}",
        f"+++ b/{path}",
        "@@ -372,6 +372,25 @@",
        *(f" {line}" for line in leading_context),
        *(f"+{line}" for line in added_lines),
        *(f" {line}" for line in trailing_context),
    ]
    (runner.working_directory / "oom.patch").write_text("\n".join(patch_lines) + "\n")


def write_minimal_plugin(runner):
    source = "from vllm import SamplingParams\n\nGREEDY = SamplingParams(temperature=0)\n"
    write_files(runner.working_directory, {"my-plugin/my_plugin/__init__.py": source})


def write_vllm_ascend_scheduler(runner):
    """Write only the file with the page's findings. The whole plugin takes ten seconds longer."""
    files = {"vllm_ascend/__init__.py": "", "vllm_ascend/core/__init__.py": ""}
    for path in ("PKG-INFO", "vllm_ascend/core/recompute_scheduler.py"):
        files[path] = read_release_text("vllm-ascend==0.15.0rc1", path).encode()
    write_files(runner.working_directory, files)


def install_vllm(runner):
    sample_data.install_vllm_modules(runner.environment)


def install_editable_vllm(runner):
    sample_data.unpack_vllm(runner.root / "vllm")
    sample_data.install_vllm_editable(runner.environment, runner.root / "vllm")


FIRST_STEP = ""
"""The pattern that matches every step, and so the first."""

# The setup functions by page, and then by a regular expression. They run once, before the first
# step of the page whose start matches the expression.
PAGE_SETUP = {
    "README.md": {
        FIRST_STEP: [copy_project_files],
        ".venv/bin/vpatch": [link_vpatch_into_venv],
        "vpatch import": [write_patch_files],
        "vpatch matrix": [pin_example_set_versions],
        "vpatch apply --python": [install_vllm],
        "vpatch backport": [create_release_branches],
        "vpatch audit": [write_minimal_plugin],
    },
    "auditing.md": {FIRST_STEP: [write_vllm_ascend_scheduler]},
    "backports.md": {
        FIRST_STEP: [create_release_branches],
        "git -C WORKTREE": [resolve_stopped_backport],
        "vpatch diff": [partial(change_directory, name="older")],
        "vpatch rebase --continue": [remove_resumable_condition],
        "git -C vllm-ascend": [write_oom_patch],
    },
    "deploying.md": {
        FIRST_STEP: [import_example_set, install_vllm],
        "git clone": [install_editable_vllm],
        "vpatch build recompute-forwarding": [partial(change_directory, name="wheels")],
    },
    "importing.md": {
        FIRST_STEP: [write_patch_files],
        "vpatch import fix.patch --name my-fix$": [write_patch_files],
        "vpatch import series": [write_patch_files],
        "vpatch import a.patch": [write_patch_files],
        "vpatch import fix-0.17": [write_patch_files, import_example_set],
        "vpatch import both.patch": [write_patch_files],
        "vpatch import --repo": [write_patch_files, create_fork],
    },
    "matrix.md": {
        FIRST_STEP: [write_set_without_checks],
        "log first fails": [run_matrix_with_breakage],
    },
    "merging.md": {FIRST_STEP: [init_repository]},
    "rebasing.md": {
        FIRST_STEP: [partial(import_example_set, edit=CONFLICTING_EDIT)],
        "vpatch rebase --continue": [resolve_conflict_with_set_side],
        "vpatch capture": [edit_output_tree],
    },
    "verification.md": {FIRST_STEP: [apply_missing_attribute]},
    "writing-rules.md": {".*log_preemption": [apply_misspelled_pattern]},
}
