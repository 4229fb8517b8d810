"""Read the index configuration of pip and uv."""
