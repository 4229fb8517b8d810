"""The anchored line diff."""

from random import Random

import pytest

from patcher._util.line_diff import diff_lines_anchored


@pytest.mark.parametrize("seed", range(5))
def test_diff_lines_anchored_changes_turn_old_into_new(seed):
    random = Random(seed)
    old = [str(random.randrange(2000)) for _ in range(1000)]
    new = list(old)
    for _ in range(30):
        index = random.randrange(len(new))
        new[index : index + random.randrange(3)] = random.sample(old, random.randrange(3))
    changes = diff_lines_anchored(old, new)
    result = list(old)
    for change in reversed(changes):
        result[change.old.start : change.old.stop] = new[change.new.start : change.new.stop]
    assert result == new
    assert sum(len(change.old) for change in changes) < 100
