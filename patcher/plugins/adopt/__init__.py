"""Convert a plugin's clones, overrides and monkey patches to edits of upstream's files."""
