"""General-purpose helpers that know nothing about patches or releases."""
