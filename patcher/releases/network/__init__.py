"""HTTP access to package indexes."""
