"""Properties of import and rebase, checked on seeded random forks."""

import random
from pathlib import Path

import pytest
from helpers.fork_cases import (
    CORE_PATH,
    RELEASE_FILES,
    apply_in_memory,
    commit_edits,
    create_repository,
    publish_release,
    read_patched_file,
    rebase_onto,
)

import patcher
from patcher.merge import has_conflict_markers


def render_module(function_bodies):
    """Return the source of one function for each list of statements in `function_bodies`."""
    return "\n\n".join(
        f"def step_{index}(task):\n" + "".join(f"    {statement}\n" for statement in body)
        for index, body in enumerate(function_bodies)
    )


def edit_randomly(function_bodies, rng):
    """Return `function_bodies` with one or two statements inserted, replaced or deleted."""
    function_bodies = [list(body) for body in function_bodies]
    for _ in range(rng.randint(1, 2)):
        body = rng.choice(function_bodies)
        index = rng.randrange(len(body))
        new_statement = f"task.call_{rng.randrange(10**6)}()"
        operation = rng.choice(["insert", "replace", "delete"])
        if operation == "insert":
            body.insert(index, new_statement)
        elif operation == "delete" and len(body) > 1:
            del body[index]
        else:
            body[index] = new_statement
    return function_bodies


def resolve_with_both_sides(text):
    """Return `text` without its conflict markers and the base section of each conflict."""
    kept_lines, is_in_base = [], False
    for line in text.splitlines(keepends=True):
        if line.startswith(("<<<<<<<", "|||||||", "=======", ">>>>>>>")):
            is_in_base = line.startswith("|||||||")
        elif not is_in_base:
            kept_lines.append(line)
    return "".join(kept_lines)


@pytest.mark.parametrize("seed", range(8))
def test_random_fork_is_reproduced_by_import_and_resolutions_are_recorded(work, seed):
    rng = random.Random(seed)
    base_bodies = fork_bodies = [
        [f"task.part_{function}_{line}()" for line in range(4)] for function in range(3)
    ]
    publish_release("1.0", {CORE_PATH: render_module(base_bodies)})
    publish_release(
        "2.0", {CORE_PATH: render_module(edit_randomly(edit_randomly(base_bodies, rng), rng))}
    )
    fork = create_repository(
        work / "fork", {**RELEASE_FILES, CORE_PATH: render_module(base_bodies)}
    )
    for number in range(5):
        fork_bodies = edit_randomly(fork_bodies, rng)
        commit_edits(fork, {CORE_PATH: render_module(fork_bodies)}, f"Change {number}")
    set_names = [result.name for result in patcher.import_commits(fork, "v1.0..main").sets]
    assert read_patched_file("1.0") == render_module(fork_bodies)

    report = rebase_onto("2.0")
    core_path = Path(report.tree, CORE_PATH)
    for _ in set_names:
        if report.problems:
            core_path.write_text(resolve_with_both_sides(core_path.read_text()))
            report = patcher.continue_rebase(Path(report.tree))
    assert not report.problems
    assert not has_conflict_markers(core_path.read_bytes())
    assert (read_patched_file("1.0"), read_patched_file("2.0")) == (
        render_module(fork_bodies),
        core_path.read_text(),
    )
    for name in set_names:
        assert not apply_in_memory("1.0", name).report.problems
        assert not apply_in_memory("2.0", name).report.problems
