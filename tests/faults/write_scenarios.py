"""Scenarios in which a command writes files, and the invariants that hold wherever it stops.

Each `prepare_*` function takes the fixtures `index` and `monkeypatch`, sets up the working
directory, and returns a `WriteScenario`.
"""

import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from random import Random

from helpers.demo_package import PACKAGE_FILES, PROJECT_FILES, make_wheel
from helpers.fault_injection import (
    AuditedProgress,
    Fault,
    FaultPoint,
    RunOutcome,
    run_until_killed,
    run_with_fault,
)
from helpers.support import (
    CORE_PATH,
    DEMO_FILES,
    LOGGING_RULES,
    MULTI_FILE_RULES,
    build_sdist_bytes,
    take_snapshot,
    write_files,
    write_set,
)

import patcher
from patcher.diagnostics.codes.deploy import WRITE_INTERRUPTED
from patcher.targets.interpreter import Interpreter
from patcher.workflows import unpack
from patcher.workflows.cache import measure_or_clear_cache

RELEASE_FILES = {
    **DEMO_FILES,
    "demo/deleted/old.py": "",
    "run.sh": "true\n",
    "docs/a.md": "",
    "docs/b/c.md": "",
}
UNRELATED_FILES = {"notes.txt": "a file of the user\n"}
DELETION_AND_MODE_PATCH = (
    "diff --git a/demo/deleted/old.py b/demo/deleted/old.py\ndeleted file mode 100644\n"
    "diff --git a/docs/a.md b/docs/a.md\nold mode 100644\nnew mode 100755\n"
)
CHANGED_RULES = LOGGING_RULES.replace("print", "repr")
PLUGIN_RULE = '@rule("plugin/__init__.py")\ndef add(file): file.append("x = 1")'


@dataclass(frozen=True, kw_only=True)
class WriteScenario:
    directory: Path
    """The directory that `command` writes to. It is restored before each run."""
    command: Callable
    get_target: Callable | None = None
    """Returns the tree or the installation to pass to `patcher.status`."""
    inverse_command: Callable | None = None
    """Undoes `command`. It must also recover from an interrupted write."""
    clears_cache: bool = False
    """Whether each run starts without cached releases and wheels, and so downloads them."""


def fetch_demo_release():
    return patcher.fetch_release("demo==1.0", AuditedProgress())


def apply_all_sets(target, **options):
    report = patcher.apply(target, patcher.select_sets(), **options)
    assert not report.problems
    return report


def prepare_new_output(index, monkeypatch):
    index.publish("demo-1.0.tar.gz", build_sdist_bytes(files=RELEASE_FILES))
    write_set(Path("patches"), "mine", MULTI_FILE_RULES)
    build_directory = write_files(Path("build"), UNRELATED_FILES)
    output_directory = build_directory / "out"
    fetch_demo_release()
    return WriteScenario(
        directory=build_directory,
        command=lambda: apply_all_sets(fetch_demo_release(), out=output_directory),
        get_target=lambda: patcher.Tree(output_directory),
    )


def prepare_download(index, monkeypatch):
    return replace(prepare_new_output(index, monkeypatch), clears_cache=True)


def prepare_large_output(index, monkeypatch):
    """Prepare an output tree that a subprocess unpacks, as for a large release."""
    monkeypatch.setattr(unpack, "MIN_FILES_FOR_SUBPROCESS", 0)
    return prepare_new_output(index, monkeypatch)


def prepare_existing_output(index, monkeypatch):
    return _apply_then_change_set(prepare_new_output(index, monkeypatch))


def prepare_in_place_apply(index, monkeypatch):
    root = write_files(Path("tree"), {**RELEASE_FILES, **UNRELATED_FILES})
    write_set(Path("patches"), "mine", MULTI_FILE_RULES)
    Path("more.patch").write_text(DELETION_AND_MODE_PATCH)
    patcher.import_patches([Path("more.patch")], [patcher.Tree(root)], name="more")
    return _build_in_place_scenario(root, lambda: patcher.Tree(root))


def prepare_changed_set_apply(index, monkeypatch):
    return _apply_then_change_set(prepare_in_place_apply(index, monkeypatch))


def prepare_in_place_revert(index, monkeypatch):
    scenario = prepare_in_place_apply(index, monkeypatch)
    scenario.command()
    return _invert_scenario(scenario)


def prepare_rollback(index, monkeypatch):
    """Prepare the rollback of an interrupted write, so that it meets a second fault."""
    scenario = prepare_in_place_apply(index, monkeypatch)
    run_until_killed(scenario.command, "os.rename", "receipt.json")
    return _invert_scenario(scenario)


def prepare_installation_apply(index, monkeypatch):
    """Prepare two installed distributions. One has a symlink into a cache, as uv can create."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "env"], check=True)
    (site_packages,) = Path("env").glob("lib/*/site-packages")
    for name, files in {"demo": PACKAGE_FILES, "plugin": {"plugin/__init__.py": ""}}.items():
        shutil.unpack_archive(make_wheel(Path("wheels"), files, name), site_packages, "zip")
    core_file = site_packages / CORE_PATH
    core_file.symlink_to(core_file.rename("linked.py").absolute())
    write_set(Path("patches"), "mine", MULTI_FILE_RULES)
    write_set(Path("patches"), "plug", PLUGIN_RULE, for_="plugin")
    _memoize_interpreter_scripts(monkeypatch)
    return _build_in_place_scenario(site_packages, lambda: patcher.Installation("env"))


def prepare_installation_revert(index, monkeypatch):
    scenario = prepare_installation_apply(index, monkeypatch)
    scenario.command()
    return _invert_scenario(scenario)


def prepare_wheel_build(index, monkeypatch, **build_options):
    wheel = make_wheel(Path("wheels"))
    index.publish(wheel.name, wheel.read_bytes())
    index.publish("demo-1.0.tar.gz", build_sdist_bytes(files=PROJECT_FILES))
    write_set(Path("patches"), "mine", MULTI_FILE_RULES)
    _memoize_interpreter_scripts(monkeypatch)
    output_directory = write_files(Path("dist"), UNRELATED_FILES)

    def build_wheel():
        selection = patcher.select_sets()
        patcher.build_wheel("demo==1.0", selection, progress=AuditedProgress(), **build_options)

    return WriteScenario(directory=output_directory, command=build_wheel, clears_cache=True)


def prepare_source_build(index, monkeypatch):
    return prepare_wheel_build(index, monkeypatch, from_source=True, build_isolation=False)


# The two slow scenarios, `prepare_large_output` and `prepare_source_build`, are not listed.
WRITE_SCENARIOS = [
    prepare_download,
    prepare_new_output,
    prepare_existing_output,
    prepare_in_place_apply,
    prepare_changed_set_apply,
    prepare_in_place_revert,
    prepare_rollback,
    prepare_installation_apply,
    prepare_installation_revert,
    prepare_wheel_build,
]


def _build_in_place_scenario(directory, get_target):
    return WriteScenario(
        directory=directory,
        command=lambda: apply_all_sets(get_target()),
        get_target=get_target,
        inverse_command=lambda: patcher.revert(get_target()),
    )


def _apply_then_change_set(scenario):
    scenario.command()
    write_set(Path("patches"), "mine", CHANGED_RULES)
    return scenario


def _invert_scenario(scenario):
    return replace(scenario, command=scenario.inverse_command, inverse_command=scenario.command)


def _memoize_interpreter_scripts(monkeypatch):
    """Run each probe script once. Starting Python dominates the time, and no result changes."""
    run_script, results = Interpreter._run_script, {}

    def run_script_once(interpreter, *arguments):
        key = repr(arguments)
        if key not in results:
            results[key] = run_script(interpreter, *arguments)
        return results[key]

    monkeypatch.setattr(Interpreter, "_run_script", run_script_once)


class DirectoryState(StrEnum):
    """The state in which a run left the directory of its scenario."""

    OLD = "old"
    NEW = "new"
    INTERRUPTED = "interrupted"
    """`patcher.status` reports an interrupted write."""


class FaultTrial:
    """Runs a scenario repeatedly with injected faults, and asserts two invariants each time.

    After the fault, the directory is in a `DirectoryState`. The next command then produces the
    same result as it does without the fault.
    """

    def __init__(self, scenario, temporary_directory, monkeypatch):
        self._scenario = scenario
        self._backup_directory = temporary_directory / "backup"
        # A killed process leaves its temporary files behind.
        monkeypatch.setattr(tempfile, "tempdir", str(temporary_directory))
        shutil.copytree(scenario.directory, self._backup_directory, symlinks=True)

        self._old_files = self._snapshot_committed_files()
        self._expected_snapshots = {}
        for command in filter(None, (scenario.inverse_command, scenario.command)):
            self._restore_directory()
            command()
            self._expected_snapshots[command] = self._snapshot_directory()
        self._new_files = self._snapshot_committed_files()
        assert self._old_files != self._new_files

        self._restore_directory()
        self._starts_interrupted = self._is_interrupted()
        operation_count = run_with_fault(scenario.command).operation_count
        self.points = [
            FaultPoint(operation_number, is_after)
            for operation_number in range(1, operation_count + 1)
            for is_after in (False, True)
        ]

    def sample_points(self, seed, count):
        return Random(seed).sample(self.points, count)

    def inject_faults(self, fault, points):
        """Inject `fault` at each of `points`. Count the runs by `(RunOutcome, DirectoryState)`."""
        return Counter(self._inject_fault(fault, point) for point in points)

    def _inject_fault(self, fault, point):
        self._restore_directory()
        outcome = run_with_fault(self._scenario.command, fault, point).outcome
        state = self._assert_consistent_state(outcome, f"{fault} at {point}")
        self._assert_next_command_recovers(fault, point)
        return outcome, state

    def _assert_consistent_state(self, outcome, context):
        """Return the `DirectoryState` after a run, and fail if there is none."""
        files = self._snapshot_committed_files()
        if outcome is RunOutcome.DONE:
            assert files == self._new_files, context
        if self._is_interrupted():
            return DirectoryState.INTERRUPTED
        if files == self._new_files:
            return DirectoryState.NEW
        assert files == self._old_files and not self._starts_interrupted, context
        return DirectoryState.OLD

    def _assert_next_command_recovers(self, fault, point):
        scenario, context = self._scenario, f"{fault} at {point}"
        # Alternate between the two commands, since either must be able to recover.
        uses_inverse = scenario.inverse_command and point.operation_number % 2 == 1
        command = scenario.inverse_command if uses_inverse else scenario.command
        command()
        actual, expected = self._snapshot_directory(), self._expected_snapshots[command]
        if fault == Fault.READ_ONLY_FILE:
            # If the read-only path was a directory, it may be left behind empty.
            actual, expected = _omit_directories(actual), _omit_directories(expected)
        assert actual == expected, context
        if scenario.get_target:
            assert not patcher.status(scenario.get_target()).problems, context

    def _is_interrupted(self):
        if not self._scenario.get_target:
            return False
        try:
            report = patcher.status(self._scenario.get_target())
        except patcher.VpatchError as error:
            return "interrupted" in str(error)
        return any(diagnostic.code == WRITE_INTERRUPTED for diagnostic in report.diagnostics)

    def _restore_directory(self):
        shutil.rmtree(self._scenario.directory)
        shutil.copytree(self._backup_directory, self._scenario.directory, symlinks=True)
        if self._scenario.clears_cache:
            usages = measure_or_clear_cache(["releases", "wheels"], clear=True)
            assert not any(usage.is_in_use for usage in usages)

    def _snapshot_directory(self):
        """Return every entry, except for the staging tree next to --out, which has its own test."""
        snapshot = take_snapshot(self._scenario.directory)
        for path in [path for path in snapshot if path.endswith("/RECORD")]:
            _mode, content = snapshot[path]
            snapshot[path] = sorted(content.splitlines())  # the order of its rows is irrelevant
        return {path: entry for path, entry in snapshot.items() if ".out.vpatch-" not in path}

    def _snapshot_committed_files(self):
        """Return the files, without the journal and the staged files of a write in progress."""
        return {
            path: entry
            for path, entry in _omit_directories(self._snapshot_directory()).items()
            if "/pending/" not in path and ".vpatch-" not in path
        }


def _omit_directories(snapshot):
    """Return `snapshot` without its directories, whose entries are false."""
    return {path: entry for path, entry in snapshot.items() if entry}
