"""Static name resolution: scopes, bindings, class hierarchies and call signatures.

Nothing is imported or executed. A value that cannot be inferred is None.
"""
