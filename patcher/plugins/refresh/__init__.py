"""Merge upstream's changes into the clones in a plugin's own files."""
