"""The `rebase` command: move sets to another release, stopping at each conflict."""
