"""Check that a merged scope contains exactly the edits of both sides, in their order.

The same two conditions apply to the lines of a scope, and to the tokens of a line that both sides
modified: the counts are the base's plus each side's difference, and each side's order survives.
"""

import ast
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

from patcher._util.line_diff import diff_lines_anchored
from patcher._util.similarity import multiset_dice_coefficient
from patcher.diagnostics import Diagnostic, DiagnosticCode
from patcher.diagnostics.codes import validation as codes
from patcher.merge.validation.outline import LogicalLine, Scope, list_field_docstrings
from patcher.merge.validation.versions import (
    FileVersions,
    ScopeVersions,
    match_equal_lines,
    report_line,
)

_MAX_CANDIDATES = 3
"""How many of the most similar lines are tried as another version of a line."""


def check_scope_contents(file: FileVersions) -> Iterator[Diagnostic]:
    """Check the lines of each scope that exists in all four versions."""
    if file.is_one_sided:
        return
    for versions in file.edited_scopes:
        if not versions.is_one_sided:
            yield from _check_line_counts(versions)
            yield from _check_line_order(versions, versions.ours, codes.OUR_ORDER_CHANGED)
            yield from _check_line_order(versions, versions.theirs, codes.THEIR_ORDER_CHANGED)
            yield from _check_nesting(versions)
            yield from _check_shared_additions(versions)
            yield from _check_field_docstrings(versions)


def check_scope_existence(targets: Sequence[FileVersions]) -> Iterator[Diagnostic]:
    """Check the definitions that a side adds or removes. `targets` share one changed file."""
    if all(file.is_one_sided for file in targets):
        return
    base, theirs = targets[0].base, targets[0].theirs
    ours = {key: scope for file in targets for key, scope in file.ours.items()}
    result = {key: scope for file in targets for key, scope in file.result.items()}
    module = targets[0].result["", 0]
    for key, scope in theirs.items():
        is_added = key not in base
        if not scope.symbol or not (is_added or base[key].raw_text != scope.raw_text):
            continue
        merged = result.get(key)
        if merged is None or (is_added and not scope.line_counts <= merged.line_counts):
            yield report_line(
                codes.THEIR_CODE_LOST, merged or module, None, code=scope.lines[0].text
            )
    for key, scope in ours.items():
        if key not in result and (key not in base or key in theirs):
            yield report_line(codes.OUR_CODE_LOST, module, None, code=scope.lines[0].text)
    for key in sorted((base.keys() - theirs.keys()) & result.keys()):
        yield report_line(codes.UNEXPECTED_CODE, result[key], None, code=result[key].lines[0].text)


def _check_line_counts(versions: ScopeVersions) -> Iterator[Diagnostic]:
    base, ours, theirs, result = (
        scope.line_counts
        for scope in (versions.base, versions.ours, versions.theirs, versions.result)
    )
    minimum, maximum = _compute_count_bounds(base, ours, theirs)
    missing, unexpected = minimum - result, result - maximum
    lines_by_text = {
        line.text: line
        for scope in (versions.base, versions.ours, versions.theirs, versions.result)
        for line in scope.lines
    }

    def rank_by_similarity(line: LogicalLine, texts: Counter[str]) -> list[LogicalLine]:
        tokens = Counter(line.tokens)
        candidates = (lines_by_text[text] for text in texts)
        return sorted(
            (other for other in candidates if type(other.node) is type(line.node)),
            key=lambda other: -multiset_dice_coefficient(tokens, Counter(other.tokens)),
        )[:_MAX_CANDIDATES]

    # A line that both sides modified is missing in both versions, and its merge is unexpected.
    our_additions, their_additions = ours - base, theirs - base
    for text in ((base - ours) & (base - theirs)).elements():
        if not missing:
            break
        base_line = lines_by_text[text]
        merges = (
            (our_line, their_line, merged_line)
            for our_line in rank_by_similarity(base_line, our_additions)
            for their_line in rank_by_similarity(base_line, their_additions)
            if our_line.text in missing or their_line.text in missing
            for merged_line in (our_line, their_line, *rank_by_similarity(our_line, unexpected))
            if merged_line.text in result
            and _is_token_merge(base_line, our_line, their_line, merged_line)
        )
        if merge := next(merges, None):
            our_line, their_line, merged_line = merge
            missing -= Counter([our_line.text, their_line.text])
            unexpected -= Counter([merged_line.text])

    for text in missing & their_additions:
        for candidate in rank_by_similarity(lines_by_text[text], our_additions):
            if candidate.text in result and _is_renamed(versions, lines_by_text[text], candidate):
                del missing[text]

    reported_lines = set()
    for text in missing:
        code = codes.THEIR_CODE_LOST if text in their_additions else codes.OUR_CODE_LOST
        nearest = next(iter(rank_by_similarity(lines_by_text[text], unexpected or result)), None)
        if nearest is None or nearest not in reported_lines:
            reported_lines.add(nearest)
            yield report_line(code, versions.result, nearest, code=text)
    for text in unexpected:
        if lines_by_text[text] not in reported_lines:
            yield report_line(
                codes.UNEXPECTED_CODE, versions.result, lines_by_text[text], code=text
            )


def _is_renamed(versions: ScopeVersions, their_line: LogicalLine, our_line: LogicalLine) -> bool:
    """Return whether the lines differ only in names that the target replaced in the whole scope."""
    return len(their_line.tokens) == len(our_line.tokens) and all(
        old == new
        or (
            versions.base.mentions(old)
            and not versions.ours.mentions(old)
            and not versions.theirs.mentions(new)
        )
        for old, new in zip(their_line.tokens, our_line.tokens, strict=True)
    )


def _compute_count_bounds(
    base: Counter[str], ours: Counter[str], theirs: Counter[str]
) -> tuple[Counter[str], Counter[str]]:
    """Return the least and the greatest counts of a merge. An edit of both sides may count once."""
    minimum = base - (base - ours) - (base - theirs) + ((ours - base) | (theirs - base))
    maximum = base - ((base - ours) | (base - theirs)) + (ours - base) + (theirs - base)
    return minimum, maximum


def _is_token_merge(
    base: LogicalLine, ours: LogicalLine, theirs: LogicalLine, merged: LogicalLine
) -> bool:
    """Return whether `merged` has the token edits of both `ours` and `theirs`."""
    base_counts, our_counts, their_counts, merged_counts = (
        Counter(line.tokens) for line in (base, ours, theirs, merged)
    )
    minimum, maximum = _compute_count_bounds(base_counts, our_counts, their_counts)
    # Counts hide a token that both sides delete, if one side also adds it elsewhere.
    our_deletions, their_deletions = (
        {index for change in diff_lines_anchored(base.tokens, side.tokens) for index in change.old}
        for side in (ours, theirs)
    )
    shared_deletions = Counter(base.tokens[index] for index in our_deletions & their_deletions)
    maximum |= our_counts + their_counts + shared_deletions - base_counts
    # Two additions may coincide only if one side contains the other. Otherwise an equal token
    # may belong to two different edits, as "-e" does in "-e A" and "-e B".
    if merged.text not in (ours.text, theirs.text):
        minimum += (our_counts - base_counts) & (their_counts - base_counts)
    return minimum <= merged_counts <= maximum and not any(
        _find_inversion(base.tokens, side.tokens, merged.tokens) for side in (ours, theirs)
    )


def _find_inversion(
    base: Sequence[str], side: Sequence[str], result: Sequence[str]
) -> tuple[str, str] | None:
    """Return two items whose order `side` established and `result` reverses."""
    base_positions, side_positions, result_positions = map(
        _index_unique_items, (base, side, result)
    )
    items = [item for item in side_positions if item in result_positions]
    moved_items = {
        side[index]
        for change in diff_lines_anchored(list(base), list(side))
        for index in change.new
        if side[index] in base_positions
    }
    # A moved item can cross any number of others, so it is compared with all of them.
    crossings = (
        (item, other) if side_positions[item] < side_positions[other] else (other, item)
        for item in items
        if item in moved_items
        for other in items
        if other != item
    )
    for first, second in chain(pairwise(items), crossings):
        if result_positions[first] < result_positions[second]:
            continue
        is_base_order = (
            first in base_positions
            and second in base_positions
            and base_positions[first] < base_positions[second]
        )
        if not is_base_order:  # otherwise it is the other side that reversed them
            return first, second
    return None


def _index_unique_items(items: Sequence[str]) -> dict[str, int]:
    counts = Counter(items)
    return {item: index for index, item in enumerate(items) if counts[item] == 1}


def _check_line_order(
    versions: ScopeVersions, side: Scope, code: DiagnosticCode
) -> Iterator[Diagnostic]:
    base, side_texts, result = (
        [line.text for line in scope.lines] for scope in (versions.base, side, versions.result)
    )
    if inversion := _find_inversion(base, side_texts, result):
        first, second = inversion
        line = versions.result.lines[result.index(first)]
        yield report_line(code, versions.result, line, first=first, second=second)


def _check_nesting(versions: ScopeVersions) -> Iterator[Diagnostic]:
    """Report the first new line of the change that is in another kind of block than it was."""
    for line in versions.their_new_lines:
        original = versions.their_counterparts.get(line)
        if original and original.nesting != line.nesting:
            yield report_line(codes.NESTING_CHANGED, versions.result, line, code=line.text)
            return


def _check_shared_additions(versions: ScopeVersions) -> Iterator[Diagnostic]:
    """Report a line that both sides add and the result has once, unless the positions agree."""
    base, ours, theirs = (s.line_counts for s in (versions.base, versions.ours, versions.theirs))
    _, maximum = _compute_count_bounds(base, ours, theirs)
    collapsed = (ours - base) & (theirs - base) & (maximum - versions.result.line_counts)
    if not collapsed or isinstance(versions.result.node, ast.ClassDef):
        return  # the order of a class's fields is covered by the binding checks
    our_anchors = dict(match_equal_lines(versions.ours, versions.base))
    their_anchors = dict(match_equal_lines(versions.theirs, versions.base))
    common_anchors = set(our_anchors.values()) & set(their_anchors.values())

    def collect_positions(
        side: Scope, anchors: dict[LogicalLine, LogicalLine]
    ) -> Counter[tuple[str, object]]:
        """Count each added line with the nearest preceding line that both sides retain."""
        positions: Counter[tuple[str, object]] = Counter()
        anchor = None
        for line in side.lines:
            if anchors.get(line) in common_anchors:
                anchor = anchors[line]
            elif line not in anchors:
                positions[line.text, (anchor, line.nesting)] += 1
        return positions

    shared_positions = collect_positions(versions.ours, our_anchors) & collect_positions(
        versions.theirs, their_anchors
    )
    misplaced = collapsed - Counter(text for text, _ in shared_positions.elements())
    if line := next((line for line in versions.result.lines if line.text in misplaced), None):
        yield report_line(codes.DUPLICATE_ELSEWHERE, versions.result, line, code=line.text)


def _check_field_docstrings(versions: ScopeVersions) -> Iterator[Diagnostic]:
    original_pairs = list_field_docstrings(versions.ours) + list_field_docstrings(versions.theirs)
    base_docstrings = dict(list_field_docstrings(versions.base))
    field_by_docstring = {docstring: field for field, docstring in original_pairs}
    for field, docstring in list_field_docstrings(versions.result):
        if docstring not in field_by_docstring or (field, docstring) in original_pairs:
            continue
        # One side may have detached it itself, while the other only edited its text.
        if (field, base_docstrings.get(field_by_docstring[docstring])) not in original_pairs:
            line = next((line for line in versions.result.lines if line.tokens[0] == field), None)
            yield report_line(
                codes.DOCSTRING_DETACHED,
                versions.result,
                line,
                field=field,
                original_field=field_by_docstring[docstring],
            )
