"""The method resolution order of a class, and the attributes that its instances may have."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from patcher.semantic.bindings import Binding
from patcher.semantic.dynamic_attributes import may_create_attribute
from patcher.semantic.scopes import Scope
from patcher.semantic.values import ClassValue, ImportedValue, InferredValue

# The base classes from outside the tree whose members are known.
_MODELED_BASES = frozenset({"object", "ABC", "Generic", "Protocol", "Struct", "NamedTuple"})
_TORCH_MODULE_NAMES = frozenset({"torch.nn.Module", "torch.nn.modules.module.Module"})
_TORCH_MODULE_MEMBER = re.compile(
    r"add_module|_?apply|bfloat16|compile|cpu|cuda|double|eval|extra_repr|float|forward|half|to"
    r"|to_empty|train|training|type|requires_grad_|zero_grad|get_(buffer|parameter|submodule)"
    r"|(named_|_)?(buffers|children|modules|parameters)|(load_)?state_dict"
    r"|register_(buffer|module|parameter|\w+_hook)"
)

type Ancestor = Scope | ast.expr | str
"""A class of the tree, or an unresolved one by its dotted name or else by its expression."""


@dataclass(frozen=True)
class ClassHierarchy:
    """A class with its ancestors."""

    linearization: list[Ancestor]
    """The class and its ancestors, in C3 order."""
    modeled_bases: set[str]
    """The unqualified names of the external ancestors whose members are known."""
    unresolved_bases: frozenset[str] = frozenset({""})
    """The dotted names of the unresolved ancestors. An empty string stands for an unnamed one."""

    @classmethod
    def from_bases(
        cls,
        scope: Scope,
        bases: list[InferredValue],
        get_hierarchy: Callable[[Scope], ClassHierarchy],
    ) -> ClassHierarchy:
        """Build the hierarchy of the class `scope`. A custom metaclass counts as unresolved."""
        linearizations: list[list[Ancestor]] = []
        modeled_bases: set[str] = set()
        unresolved_bases: set[str] = set()
        for base, expression in zip(bases, scope.node.bases, strict=True):
            if isinstance(base, ClassValue):
                hierarchy = get_hierarchy(base.scope)
                linearizations.append(hierarchy.linearization)
                modeled_bases |= hierarchy.modeled_bases
                unresolved_bases |= hierarchy.unresolved_bases
                continue
            dotted_name = base.name if isinstance(base, ImportedValue) else ""
            if (class_name := dotted_name.rpartition(".")[2]) in _MODELED_BASES:
                modeled_bases.add(class_name)
            else:
                linearizations.append([dotted_name or expression])
                unresolved_bases.add(dotted_name)
        if any(
            keyword.arg == "metaclass" and "ABCMeta" not in ast.unparse(keyword)
            for keyword in scope.node.keywords
        ):
            unresolved_bases.add("")
        ancestors = _merge_linearizations(linearizations)
        return cls([scope, *ancestors], modeled_bases, frozenset(unresolved_bases))

    @cached_property
    def mro(self) -> list[Scope | None]:
        """The class and its ancestors, in lookup order. None stands for an unresolved class."""
        mro = [ancestor if isinstance(ancestor, Scope) else None for ancestor in self.linearization]
        has_only_metaclass = self.unresolved_bases and None not in mro
        return [*mro, None] if has_only_metaclass else mro

    @property
    def is_torch_module(self) -> bool:
        """Whether `torch.nn.Module` is an ancestor, and the only unresolved one."""
        return bool(self.unresolved_bases) and self.unresolved_bases <= _TORCH_MODULE_NAMES

    @property
    def resolved_classes(self) -> list[Scope]:
        return [scope for scope in self.mro if scope]

    @property
    def is_protocol(self) -> bool:
        """Whether a value annotated with this class may be an instance of any class."""
        return "Protocol" in self.modeled_bases

    def defines_member(self, name: str) -> bool:
        """Return whether the body of a resolved class binds `name`."""
        return any(name in scope.bindings for scope in self.resolved_classes)

    def find_defining_class(self, name: str, is_super: bool = False) -> Scope | None:
        """Return the first class whose body binds `name`, unless an unresolved one precedes it."""
        classes = self.mro[1:] if is_super else self.mro
        return next((scope for scope in classes if not scope or name in scope.bindings), None)

    def declares_attribute(self, name: str) -> bool:
        """Return whether a resolved class defines `name` or assigns it on its instances."""
        return self.defines_member(name) or any(
            find_instance_bindings(scope, name) for scope in self.resolved_classes
        )

    def may_have_attribute(self, name: str, *, include_unknown: bool = True) -> bool:
        """Return False only if instances of exactly this class certainly lack `name`.

        Without `include_unknown`, ignore stores under computed names, and what torch registers.
        """
        is_named_tuple = "NamedTuple" in self.modeled_bases
        return (
            (None in self.mro and (include_unknown or not self.is_torch_module))
            or name.startswith("__")
            or (self.is_torch_module and bool(_TORCH_MODULE_MEMBER.fullmatch(name)))
            or (is_named_tuple and (name.startswith("_") or hasattr(tuple, name)))
            or ("ABC" in self.modeled_bases and name == "register")
            or self.declares_attribute(name)
            or any(
                may_create_attribute(scope, name, include_unknown=include_unknown)
                for scope in self.resolved_classes
            )
        )


def _merge_linearizations(linearizations: list[list[Ancestor]]) -> list[Ancestor]:
    """Merge the `linearizations` of the direct bases by C3.

    If they are inconsistent, which Python rejects, the earliest base takes precedence.
    """
    if len(linearizations) == 1:
        return linearizations[0]
    direct_bases = [linearization[0] for linearization in linearizations]
    pending = [*linearizations, direct_bases]
    merged: list[Ancestor] = []
    while pending := list(filter(None, pending)):
        tails = {ancestor for sequence in pending for ancestor in sequence[1:]}
        head = next((first for first, *_ in pending if first not in tails), pending[0][0])
        merged.append(head)
        pending = [[ancestor for ancestor in sequence if ancestor != head] for sequence in pending]
    return merged


def find_instance_bindings(scope: Scope, name: str) -> list[tuple[Binding, Scope]]:
    """Return each `self.name = ...` in the class `scope`, with the method that contains it."""
    return [
        (binding, method)
        for method in scope.candidate_setters.get(name, ())
        for binding in method.self_assignments
        if binding.node.attr == name
    ]
