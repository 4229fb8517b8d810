"""The catalog of diagnostic codes, one module for each area. docs/diagnostics.md lists them."""
