"""Read a whole wheel, and write a patched copy of it."""
