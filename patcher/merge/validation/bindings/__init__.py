"""Check that each side's new code refers to the same things in the result as on its own side.

`pairing` finds the new code's nodes in the result. `names`, `arguments`, `elements` and `enums`
each compare one kind of reference, and `checker` runs them for both sides. `callers` extends that
to the files that the change does not edit.
"""
