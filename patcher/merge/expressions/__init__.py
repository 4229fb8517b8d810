"""Merge the edits of both sides to one statement, comment or string."""
