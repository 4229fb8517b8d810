"""Cherry-pick commits onto release branches, using the syntax-aware merge."""
