"""Resolve a plugin's names against a release, and evaluate its version guards."""
