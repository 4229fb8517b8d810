"""Run git, and read revisions and objects from local and remote repositories."""
