"""Test that a set has an effect: its checks must fail without it and pass with it."""

import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import patcher
from compat_matrix.checks.config import list_check_files, read_check_config
from compat_matrix.checks.preparation import (
    fetch_check_releases,
    provide_check_python,
    write_check_trees,
)
from compat_matrix.checks.pytest_runner import (
    CHECKS_TIMEOUT_SECONDS,
    CheckOutcome,
    CheckResult,
    CheckTarget,
    PytestRun,
    ReleaseTree,
    run_pytest,
)
from compat_matrix.checks.torch_npu import build_stub_env, find_torch_npu_pin
from patcher import Release
from patcher.sets.catalog import Selection
from patcher.sets.manifest import PatchSet
from patcher.sets.plan import plan_sets


@dataclass(frozen=True, kw_only=True)
class BehaviourResult:
    """Two runs of the same checks: one without the sets under test, and one with them."""

    unpatched_run: PytestRun
    patched_run: PytestRun

    @property
    def problems(self) -> list[str]:
        """The reasons why the runs do not demonstrate the effect of the sets."""
        if self.patched_run.abort_reason:
            return [f"with the set, {self.patched_run.abort_reason}"]
        if self.unpatched_run.abort_reason:
            return [f"without the set, {self.unpatched_run.abort_reason}"]
        problems = []
        has_effect_check = False
        for name, patched in self.patched_run.checks.items():
            unpatched = self.unpatched_run.checks.get(name, patched)
            if patched.outcome == unpatched.outcome == CheckOutcome.SKIPPED:
                continue
            if not patched.is_guard:
                has_effect_check = True
            if problem := _find_check_problem(unpatched, patched):
                problems.append(f"{name}: {problem}")
        if not has_effect_check:
            problems.append("no check shows an effect: each is a guard or was skipped")
        return problems


def check_behaviour(
    release: Release,
    names: Sequence[str],
    patches: Path | None = None,
    *,
    timeout: float = CHECKS_TIMEOUT_SECONDS,
    check_python: str | None = None,
) -> BehaviourResult:
    """Run the checks of the sets `names` on `release`, without those sets and with them.

    The sets that they require are applied in both runs.
    """
    selection = patcher.select_sets(names, patches)
    required_selection = _select_required_sets(selection, release)
    checked_sets = [
        patch_set for patch_set in selection.sets if list_check_files(patch_set, release.upstream)
    ]
    if not checked_sets:
        raise patcher.BadInputError(
            f"{', '.join(names)}: there are no checks for {release.upstream}. "
            "Add a file checks/test_*.py to the set."
        )
    config = read_check_config(checked_sets, release)
    releases = fetch_check_releases(release, config)
    python = provide_check_python(releases, config, check_python)
    env = build_stub_env(find_torch_npu_pin(release)) if config.uses_torch_npu else {}

    with TemporaryDirectory(prefix="vpatch-trees-") as temporary_directory:
        root = Path(temporary_directory)
        unpatched_trees = write_check_trees(releases, required_selection, root / "before")
        patched_trees = write_check_trees(releases, selection, root / "after")
        check_files = _copy_sets(checked_sets, release.upstream, root / "sets")
        env["VPATCH_BASELINE"] = str(unpatched_trees[0].directory)

        def run_checks(trees: Sequence[ReleaseTree]) -> PytestRun:
            target = CheckTarget(python, trees, env, timeout=timeout)
            return run_pytest(target, root / "sets", ["--import-mode=importlib", *check_files])

        with ThreadPoolExecutor() as pool:
            unpatched_run, patched_run = pool.map(run_checks, [unpatched_trees, patched_trees])
    return BehaviourResult(unpatched_run=unpatched_run, patched_run=patched_run)


def _find_check_problem(unpatched: CheckResult, patched: CheckResult) -> str | None:
    """Return how the outcomes of one check differ from the expected ones, if they do."""
    if patched.outcome != CheckOutcome.PASSED:
        return f"{patched.outcome} with the set"
    expected_outcome = CheckOutcome.PASSED if patched.is_guard else CheckOutcome.FAILED
    if unpatched.outcome == expected_outcome:
        return None
    if unpatched.outcome == CheckOutcome.PASSED:
        return "passed without the set, so either the set is no longer needed or the check is empty"
    return f"{unpatched.outcome} without the set"


def _select_required_sets(selection: Selection, release: Release) -> Selection:
    """Return the sets that `selection` requires on `release`, without its own sets."""
    planned_sets = plan_sets(selection, release.upstream, release.version)
    patch_sets = (planned.patch_set for planned in planned_sets)
    required_sets = tuple(patch_set for patch_set in patch_sets if patch_set not in selection.sets)
    return replace(selection, sets=required_sets)


def _copy_sets(patch_sets: Sequence[PatchSet], upstream: str, directory: Path) -> list[Path]:
    """Copy `patch_sets` into `directory`, and return the check files of the copies.

    The checks run from copies so that neither pytest nor a check can write into a set.
    """
    check_files = []
    for patch_set in patch_sets:
        set_copy = shutil.copytree(patch_set.directory, directory / patch_set.name)
        check_files += [set_copy / file for file in list_check_files(patch_set, upstream)]
    return check_files
