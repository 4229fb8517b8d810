"""Write the user's sets: the parts that import, rebase, edit and capture share.

`diff_builder` turns a set's result into a diff, `step_planner` computes the step for it, and
`step_writer` adds that step through `staging`. `resolution` and `rejects` exchange a set that has
a conflict with the user, through a tree.
"""
