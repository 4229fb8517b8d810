"""Builders and assertions that the tests share."""
