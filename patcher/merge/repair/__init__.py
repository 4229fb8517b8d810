"""Verify the merged files, and repair the imports and aliases that the merge left broken."""
