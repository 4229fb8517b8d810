"""The checks, one module for each category. A check takes one node's site and yields findings."""
