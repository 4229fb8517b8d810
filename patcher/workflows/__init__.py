"""The commands of the library, each from its arguments to its report."""
