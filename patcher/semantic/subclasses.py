"""Find the subclasses of a class in a program."""

import ast
from collections.abc import Iterator

from patcher.semantic.resolver import Resolver
from patcher.semantic.scopes import Scope, SourceModule
from patcher.semantic.sites import iter_sites


def iter_subclasses(scope: Scope, resolver: Resolver) -> Iterator[Scope]:
    """Yield the direct and indirect subclasses of the class `scope`."""
    seen, pending = {scope}, [scope]
    while pending:
        base = pending.pop()
        for module in resolver.program.iter_possible_subclass_modules(base.node.name, base.module):
            for candidate in iter_class_scopes(module):
                if candidate not in seen and base in resolver.get_hierarchy(candidate).mro:
                    seen.add(candidate)
                    pending.append(candidate)
                    yield candidate


def iter_class_scopes(module: SourceModule) -> Iterator[Scope]:
    """Yield the scope of every class in `module`, including nested classes."""
    for site in iter_sites(module, module.source.find_matching_lines(r"\bclass \w")):
        if isinstance(site.node, ast.ClassDef):
            yield site.scope.get_child_scope(site.node)
