"""Apply patch sets to a release, in memory.

`apply_sets` is the entry point. `applier` runs each set's steps with `rule_steps` and
`diff_steps`, `base_cache` supplies the files that a diff was made on, and `overlap` reports the
edits of unrelated sets that interact.
"""

from patcher.engine.stack import StackResult, apply_sets

__all__ = ["StackResult", "apply_sets"]
