"""Validate a merge from its four texts alone, without the matcher's results.

An edit stays `applied` only if it passes every check that `validator.py` registers:

- `conservation`: the result has each side's edits, as often and in the same order.
- `bindings`: names, arguments and elements refer to what they did on their own side.
- `data_flow`, `interference` and `cross_file`: the target has not changed what an edit depends on,
  nor bypassed it.
"""
