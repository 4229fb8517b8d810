"""The public API for rules files, which docs/writing-rules.md describes."""

from patcher.rules.added import added
from patcher.rules.code import Code
from patcher.rules.declarations import marker, rule
from patcher.rules.kernels import add_kernel

__all__ = ["Code", "add_kernel", "added", "marker", "rule"]
