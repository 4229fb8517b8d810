"""The values that the resolver can infer for an expression."""

from dataclasses import dataclass

from patcher.semantic.scopes import Scope


@dataclass(frozen=True)
class ImportedValue:
    """A module of the tree, or any object from outside the tree, by its dotted name."""

    name: str


@dataclass(frozen=True)
class ClassValue:
    scope: Scope


@dataclass(frozen=True)
class InstanceValue:
    """An instance of the class `scope` or of a subclass."""

    scope: Scope
    is_super: bool = False
    """Whether it is the result of `super()`, whose attribute lookup skips `scope` itself."""


@dataclass(frozen=True)
class FunctionValue:
    scope: Scope
    is_bound: bool = False
    """Whether the first parameter is supplied implicitly, as for a method of an instance."""


@dataclass(frozen=True)
class ContainerValue:
    """A collection or an iterator. For a mapping, `item` describes the values."""

    item: InferredValue
    is_mapping: bool


type InferredValue = (
    ImportedValue | ClassValue | InstanceValue | FunctionValue | ContainerValue | None
)
"""None means that the value is unknown."""
