"""Static verification: find the faults that a change introduces into a tree.

Nothing is imported or executed, and code that cannot be resolved is never a fault. To add a check,
write it in `checks/`, define its code in `patcher.diagnostics.codes.verify`, and register it in
`verifier.py`.
"""

from patcher.diagnostics.codes.verify import is_verification_fault
from patcher.verify.faults import Fault
from patcher.verify.preexisting import (
    OriginalChange,
    exclude_preexisting_faults,
    is_preexisting_fault,
)
from patcher.verify.verifier import find_new_faults

__all__ = [
    "Fault",
    "OriginalChange",
    "exclude_preexisting_faults",
    "find_new_faults",
    "is_preexisting_fault",
    "is_verification_fault",
]
