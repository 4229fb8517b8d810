"""Python source as text and syntax trees, shared by rules, the merge and name resolution."""
