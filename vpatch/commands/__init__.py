"""One module for each command. A command's docstring is its `--help` text."""
