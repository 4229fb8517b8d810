"""Trees on disk: output trees, receipts, and how a tree differs from its receipt."""
