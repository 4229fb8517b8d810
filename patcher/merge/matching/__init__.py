"""Match the statements of two versions of a file, across renames and moves."""
