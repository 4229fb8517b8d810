"""Patch sets on disk: find them, read and write `patch.toml`, and plan which steps run."""
