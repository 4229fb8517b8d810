"""Detect clones: the functions that a plugin copied from an upstream release."""
