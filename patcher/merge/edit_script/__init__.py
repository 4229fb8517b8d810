"""Compute the edits from the base to theirs, and apply each to our statement trees.

A variable's prefix tells which version its node is from: `base_`, `our_` or `their_`. Only our
trees are edited, so any text that no edit touches keeps its bytes.
"""
