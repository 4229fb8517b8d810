"""Merge two edits of a generated program, and find the effects that the merged program lacks.

An edit's effects are the differences between the observations of its side and of the base.
"""

from collections import Counter, defaultdict
from copy import deepcopy
from dataclasses import asdict
from itertools import batched, combinations
from random import Random
from types import FunctionType
from typing import NamedTuple

from helpers.effect_programs import (
    MODES,
    EditKind,
    ProgramEditor,
    generate_program,
    render_program,
)
from helpers.merge_cases import merge_texts

OUR_MODE, THEIR_MODE = MODES[1:]
SAME_EDIT_PROBABILITY = 0.05
RELATED_KINDS_PROBABILITY = 0.3
# Two kinds from one group are likely to interact, so some cases draw both from one.
_RELATED_KINDS = (
    (EditKind.INSERT_STATEMENT, EditKind.CHANGE_VALUE, EditKind.RENAME_VARIABLE),
    (EditKind.INSERT_STORE, EditKind.CHANGE_VALUE, EditKind.RENAME_VARIABLE),
    (EditKind.INSERT_UNPACKING, EditKind.CHANGE_RESULT),
    (EditKind.INSERT_EXIT, EditKind.SPLIT_STATEMENT, EditKind.CHANGE_ARGUMENT),
    (EditKind.INSERT_CALL, EditKind.ADD_PARAMETER, EditKind.RENAME_FUNCTION),
    (EditKind.INSERT_CONSTRUCTOR, EditKind.ADD_FIELD),
    *((kind,) for kind in EditKind if kind.startswith("add_")),
)


class EffectCase(NamedTuple):
    our_kind: EditKind
    their_kind: EditKind
    base: str
    ours: str
    theirs: str


class Observation(NamedTuple):
    """What one run of a program did, and what it defines."""

    values: dict[str, tuple]
    """Every value that was recorded, by label, in order of first occurrence."""

    def has_statement(self, label):
        """Return whether the statement that records `label` ran. A dot starts a detail of it."""
        statement_label = label.partition(".")[0]
        return any(other.partition(".")[0] == statement_label for other in self.values)


def generate_case(seed):
    rng = Random(seed)
    program = generate_program(rng)
    kinds = (
        rng.choice(_RELATED_KINDS) if rng.random() < RELATED_KINDS_PROBABILITY else list(EditKind)
    )
    our_kind, their_kind = rng.choice(kinds), rng.choice(kinds)

    def render_side(kind, mode):
        side = deepcopy(program)
        ProgramEditor(side, rng, mode).apply_edit(kind)
        return render_program(side)

    base, theirs = render_program(program), render_side(their_kind, THEIR_MODE)
    if rng.random() < SAME_EDIT_PROBABILITY:
        return EffectCase(their_kind, their_kind, base, theirs, theirs)
    return EffectCase(our_kind, their_kind, base, render_side(our_kind, OUR_MODE), theirs)


def observe_program(text, mode):
    namespace = {"__name__": __name__}
    exec(text, namespace)
    namespace["main"](mode)
    events = [
        *namespace["EVENTS"],
        ("shape", namespace["get_shape"]()),
        *((f"entry {name}", True) for name in namespace["NAMES"]),
        *((f"option {pair[-1]}", pair) for pair in batched(namespace["OPTIONS"], 2, strict=False)),
        *((f"limit {key}", value) for key, value in namespace["LIMITS"].items()),
        *((f"field {name}", value) for name, value in asdict(namespace["Config"]()).items()),
        *((f"member {member.name}", member.value) for member in namespace["Kind"]),  # no aliases
    ]
    functions = [value for value in namespace.values() if isinstance(value, FunctionType)]
    names = {name for item in functions for name in (item.__name__, *item.__code__.co_varnames)}
    values = defaultdict(tuple)
    for label, value in [*events, *((f"name {name}", True) for name in sorted(names))]:
        values[label] += (value,)
    return Observation(dict(values))


def list_missing_effects(case, merged_text):
    """Describe each effect of an edit in `case` that the program `merged_text` does not have."""
    missing_effects = []
    for mode in MODES:
        base, ours, theirs = (
            observe_program(text, mode) for text in (case.base, case.ours, case.theirs)
        )
        try:
            merged = observe_program(merged_text, mode)
        except Exception as error:
            return [f"mode {mode}: {error!r}"]
        # The change is meant to control upstream's new statements too, but not the reverse.
        controls_new_code = case.their_kind in (EditKind.CHANGE_VALUE, EditKind.INSERT_STORE) or (
            case.their_kind is EditKind.INSERT_EXIT and mode == THEIR_MODE
        )
        our_labels = [
            label
            for label in _list_changed_labels(base, ours, theirs)
            if (base.has_statement(label) or not controls_new_code)
            and not _is_overwritten(case, label, base, theirs)
        ]
        their_labels = _list_changed_labels(base, theirs, ours)
        for name, side, labels in ("ours", ours, our_labels), ("theirs", theirs, their_labels):
            missing_effects += [
                f"mode {mode}: {name} has {label} = {expected}, and the result has {actual}"
                for label in labels
                if (expected := side.values.get(label)) != (actual := merged.values.get(label))
            ]
            missing_effects += [
                f"mode {mode}: {name} has {first} before {second}, and the result does not"
                for first, second in _list_pairs(side)
                & _list_pairs(base, is_reversed=True)
                & _list_pairs(merged, is_reversed=True)
            ]
    return missing_effects


def check_seeds(seeds):
    """Merge the case of each seed. Return the count of each status, and the wrong results."""
    status_counts, failures = Counter(), []
    for seed in seeds:
        case = generate_case(seed)
        result = merge_texts(case.base, case.ours, case.theirs)
        status_counts[str(result.status)] += 1
        if result.status in ("applied", "upstreamed") and (
            missing_effects := list_missing_effects(case, result.text)
        ):
            kinds = f"ours {case.our_kind}, theirs {case.their_kind}"
            failures.append(f"seed {seed} ({kinds}) is {result.status}: {missing_effects[0]}")
    return status_counts, failures


def _list_changed_labels(base, side, other_side):
    """Return the labels that `side` changes, except in statements that `other_side` skips."""
    return [
        label
        for label in {**base.values, **side.values}
        if side.values.get(label) != base.values.get(label)
        and (other_side.has_statement(label) or not base.has_statement(label))
    ]


def _is_overwritten(case, label, base, theirs):
    """Return whether the change's new store sets the value of `label`, whatever it was before."""
    is_changed = theirs.values.get(label) != base.values.get(label)
    return case.their_kind is EditKind.INSERT_STORE and is_changed


def _list_pairs(observation, *, is_reversed=False):
    """Return the pairs of labels that occur in this order, or else in the reverse one."""
    labels = list(observation.values)
    return set(combinations(labels[::-1] if is_reversed else labels, 2))
