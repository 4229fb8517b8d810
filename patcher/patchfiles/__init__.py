"""Parse patch files, apply their hunks to files, and write diffs and commits."""
