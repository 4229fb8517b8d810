"""The `import` command: create sets from patch files or from the commits of a fork."""
