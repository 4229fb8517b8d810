"""Static analysis of a plugin against an upstream release. Neither is imported or executed.

| package | job |
| --- | --- |
| `analysis` | resolves names, evaluates version guards, and indexes overrides and monkey patches |
| `checks`, `auditor` | find the plugin code that the release breaks |
| `clones` | finds the functions that the plugin copied from upstream ("copies" in the output) |
| `refresh` | merges upstream's later changes into those clones |
| `adopt` | converts clones and monkey patches to edits of upstream's files |
"""
