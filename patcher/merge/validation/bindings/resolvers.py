"""One resolver for each tree of a merge, shared by all files and checks."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass
from typing import override

from patcher._util.operation_cache import cache_per_operation
from patcher.fs.views import Files
from patcher.merge.validation.outline import Scope
from patcher.semantic.program import Program, get_module_name
from patcher.semantic.resolver import Resolver
from patcher.semantic.scopes import Scope as SemanticScope
from patcher.semantic.scopes import SourceModule
from patcher.semantic.sites import find_site
from patcher.semantic.subclasses import iter_subclasses

_TREES_PER_MERGE = 4
_CACHED_CLASS_COUNT = 16


@dataclass(frozen=True, eq=False)
class IdentityKey[Value]:
    """A cache key that compares `value`, which need not be hashable, by identity."""

    value: Value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, IdentityKey) and self.value is other.value

    def __hash__(self) -> int:
        return id(self.value)


class _FilteredProgram(Program):
    """Skips files by a substring search, which is faster than indexing them for a few queries."""

    @override
    def iter_candidate_files(
        self, word: str, near: SourceModule | None
    ) -> Iterable[tuple[str, bytes]]:
        encoded_word = word.encode()
        return (
            file for file in super().iter_candidate_files(word, near) if encoded_word in file[1]
        )


def get_resolver(files: Files) -> Resolver:
    return _create_resolver(IdentityKey(files))


def get_module(scope: Scope, resolver: Resolver) -> SourceModule:
    """Return the module of `resolver` that has the syntax tree of `scope`."""
    module = resolver.program.get_module_at(scope.path)
    if module and module.source is scope.source:
        return module
    return SourceModule(get_module_name(scope.path), scope.path, scope.source)


def get_definition(scope: Scope, resolver: Resolver) -> SemanticScope:
    """Return the scope of `resolver` for the function or class `scope`."""
    return find_site(scope.node, get_module(scope, resolver)).scope.get_child_scope(scope.node)


def find_counterpart(scope: SemanticScope, resolver: Resolver) -> SemanticScope | None:
    """Return the module or class of `resolver` with the path and qualified name of `scope`."""
    module = resolver.program.get_module_at(scope.module.path)
    if module is None:
        return None
    counterpart = module.scope
    for name in filter(None, scope.symbol.split(".")):
        nodes = [binding.node for binding in counterpart.bindings.get(name, ())]
        if not (nodes and isinstance(nodes[-1], ast.ClassDef)):
            return None
        counterpart = counterpart.get_child_scope(nodes[-1])
    return counterpart


@cache_per_operation(maxsize=_CACHED_CLASS_COUNT)
def list_subclasses(scope: SemanticScope, resolver: Resolver, /) -> list[SemanticScope]:
    return list(iter_subclasses(scope, resolver))


@cache_per_operation(maxsize=_TREES_PER_MERGE)
def _create_resolver(key: IdentityKey[Files], /) -> Resolver:
    return Resolver(_FilteredProgram(key.value))
