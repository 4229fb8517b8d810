"""File-system access: read-only views, atomic writes, transactions, locks and the cache."""
