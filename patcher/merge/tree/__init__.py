"""The syntax trees of the merge: statements, their expressions, and edits to them."""
