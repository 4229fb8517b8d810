"""Decide from the enclosing conditions and handlers whether plugin code runs on a release."""

import ast
import re
from collections.abc import Iterator
from enum import IntEnum
from typing import Any

from packaging.specifiers import SpecifierSet

from patcher.plugins.analysis.conditions import ConditionEvaluator
from patcher.plugins.analysis.release_facts import UnknownValue, is_upstream_name
from patcher.releases.release import Release
from patcher.semantic.bindings import get_last_name, is_type_checking_block
from patcher.semantic.resolver import Resolver
from patcher.semantic.sites import NodeSite
from patcher.sets.versions import matches_version
from patcher.syntax.nodes import BLOCK_FIELDS, DefinitionNode, ExitNode, get_dotted_name, strip_call
from patcher.verify.checks.imports import IMPORT_ERRORS, find_unresolved_import

_API_CHANGE_ERRORS = frozenset({"AttributeError", "TypeError", "Exception", "BaseException"})
"""A handler for one of these may be a fallback for a changed attribute or signature."""
_VERSION_SPECIFIERS = re.compile(r"(?: *(?:[<>]=?|[=!]=) *\d+(?:\.\d+)*+(?:rc\d+)? *(?:,|$))+")


class Reachability(IntEnum):
    """Whether code runs on a release. Nested guards combine with `min`."""

    UNREACHABLE = 0
    UNDECIDABLE = 1
    """A guard depends on the release, but cannot be evaluated statically."""
    REACHABLE = 2
    """No guard that depends on the release excludes the code."""


class GuardEvaluator:
    """Evaluates the guards that enclose or precede a node in its own module."""

    def __init__(self, resolver: Resolver, release: Release) -> None:
        self._resolver = resolver
        self._release = release
        self._conditions = ConditionEvaluator(resolver, release, self.may_run)
        self._condition_values: dict[ast.AST, Any] = {}

    def get_reachability(self, site: NodeSite) -> Reachability:
        reachability = Reachability.REACHABLE
        while site.parent and reachability is not Reachability.UNREACHABLE:
            reachability = min([reachability, *self._evaluate_parent_guards(site, site.parent)])
            site = site.parent
        return reachability

    def may_run(self, site: NodeSite) -> bool:
        return self.get_reachability(site) is not Reachability.UNREACHABLE

    def can_bind(self, site: NodeSite) -> bool:
        """Return whether the binding at `site` may run, and is not an import that fails."""
        is_import = isinstance(site.node, ast.alias)
        return not (is_import and self._is_failing_import(site)) and self.may_run(site)

    def is_decided(self, condition: ast.expr) -> bool:
        """Return whether the release alone determines `condition`.

        `get_reachability` must have been called for a node that `condition` guards.
        """
        value = self._condition_values.get(condition, UnknownValue.UNRELATED)
        return not isinstance(value, UnknownValue)

    def is_upstream_import(self, alias_site: NodeSite) -> bool:
        """Return whether the `ast.alias` at `alias_site` imports from the release."""
        assert alias_site.parent
        statement = alias_site.parent.node
        if isinstance(statement, ast.ImportFrom):
            module_name = alias_site.scope.module.resolve_imported_module(statement)
        else:
            module_name = alias_site.node.name
        return is_upstream_name(module_name, self._release)

    def _evaluate_parent_guards(
        self, site: NodeSite, parent_site: NodeSite
    ) -> Iterator[Reachability]:
        """Yield the result of each guard that the direct parent of `site` imposes on it."""
        node, parent = site.node, parent_site.node
        match parent:
            case ast.If(test, body) if node is not test and not is_type_checking_block(parent):
                yield self._evaluate_condition(test, parent_site, expected=node in body)
            case ast.IfExp(test, body) if node is not test:
                yield self._evaluate_condition(test, parent_site, expected=node is body)
            case ast.BoolOp(operator, operands) if node in operands:
                is_conjunction = isinstance(operator, ast.And)
                for operand in operands[: operands.index(node)]:
                    yield self._evaluate_condition(operand, parent_site, expected=is_conjunction)
            case ast.Tuple([first, ast.Name() | ast.Constant() as specifiers]) if node is first:
                # An entry of a table of patches and versions, which may be another package's.
                if self._matches_specifiers(specifiers, parent_site) is False:
                    yield Reachability.UNDECIDABLE
            case ast.Try(body, _, orelse) if node in orelse:
                if self._has_failing_import(body, parent_site):
                    yield Reachability.UNREACHABLE
            case ast.Try(body) if node in body:
                is_skipped = self._has_failing_import(body[: body.index(node)], parent_site)
                if is_skipped and _has_recovering_handler(parent, *IMPORT_ERRORS):
                    yield Reachability.UNREACHABLE
            case ast.Try() if isinstance(node, ast.ExceptHandler):
                yield self._evaluate_handler(node, parent_site)
        if isinstance(parent, DefinitionNode) and node not in parent.decorator_list:
            for decorator in parent.decorator_list:
                yield self._evaluate_decorator(decorator, parent_site)
        if isinstance(node, ast.stmt):
            for field_name in BLOCK_FIELDS:
                if node in (block := getattr(parent, field_name, [])):
                    yield from self._evaluate_early_exits(block[: block.index(node)], site)

    def _evaluate_early_exits(
        self, preceding_statements: list[ast.stmt], site: NodeSite
    ) -> Iterator[Reachability]:
        """Yield the result of each preceding statement that may exit the block of `site`."""
        for statement in preceding_statements:
            match statement:
                case ast.If(test, body, orelse) if _ends_with_exit(body) != _ends_with_exit(orelse):
                    yield self._evaluate_condition(test, site, expected=_ends_with_exit(orelse))
                case ast.Try(body, handlers) if (
                    all(_ends_with_exit(handler.body) for handler in handlers)
                    and _has_recovering_handler(statement, *IMPORT_ERRORS)
                    and self._has_failing_import(body, site)
                ):
                    yield Reachability.UNREACHABLE

    def _evaluate_condition(
        self, condition: ast.expr, site: NodeSite, *, expected: bool
    ) -> Reachability:
        """Return the reachability of code that runs if the truth of `condition` is `expected`."""
        if condition not in self._condition_values:
            self._condition_values[condition] = UnknownValue.UNRELATED  # breaks cycles
            self._condition_values[condition] = self._conditions.evaluate(condition, site.scope)
        value = self._condition_values[condition]
        if value is UnknownValue.UNDECIDABLE:
            return Reachability.UNDECIDABLE
        if value is UnknownValue.UNRELATED or bool(value) == expected:
            return Reachability.REACHABLE
        return Reachability.UNREACHABLE

    def _evaluate_handler(self, handler: ast.ExceptHandler, try_site: NodeSite) -> Reachability:
        """Return the reachability of `handler`.

        A fallback for imports from the release runs only if one of those imports fails.
        """
        caught_names, try_body = _get_caught_names(handler), try_site.node.body
        catches_api_change = not caught_names.isdisjoint(_API_CHANGE_ERRORS)
        if caught_names.isdisjoint(IMPORT_ERRORS):
            return Reachability.UNDECIDABLE if catches_api_change else Reachability.REACHABLE
        if self._has_failing_import(try_body, try_site):
            return Reachability.REACHABLE
        imports = list(_iter_import_sites(try_body, try_site))
        if imports and all(map(self.is_upstream_import, imports)) and not catches_api_change:
            return Reachability.UNREACHABLE
        return Reachability.UNDECIDABLE

    def _evaluate_decorator(self, decorator: ast.expr, site: NodeSite) -> Reachability:
        """Return the reachability under a decorator such as `@version_range(">=0.9")`."""
        if "version" not in get_dotted_name(strip_call(decorator)).lower():
            return Reachability.REACHABLE
        arguments = getattr(decorator, "args", ())
        match [self._matches_specifiers(argument, site) for argument in arguments]:
            case [True]:
                return Reachability.REACHABLE
            case [False]:
                return Reachability.UNREACHABLE
        return Reachability.UNDECIDABLE

    def _matches_specifiers(self, node: ast.expr, site: NodeSite) -> bool | None:
        """Return whether the release matches the version specifiers that `node` evaluates to.

        Return None if `node` does not evaluate to version specifiers.
        """
        value = self._conditions.evaluate(node, site.scope)
        if not (isinstance(value, str) and _VERSION_SPECIFIERS.fullmatch(value)):
            return None
        return matches_version(SpecifierSet(value), self._release.version)

    def _has_failing_import(self, block: list[ast.stmt], parent_site: NodeSite) -> bool:
        return any(map(self._is_failing_import, _iter_import_sites(block, parent_site)))

    def _is_failing_import(self, alias_site: NodeSite) -> bool:
        return self.is_upstream_import(alias_site) and any(
            find_unresolved_import(alias_site, self._resolver.program)
        )


def recovers_from_exception(site: NodeSite, *exception_names: str) -> bool:
    """Return whether execution continues if the code at `site` raises one of `exception_names`.

    Unlike `NodeSite.catches_exception`, this ignores a handler that ends with `raise`.
    """
    catching_statements = [
        parent
        for child, parent in site.iter_child_parent_pairs()
        if isinstance(parent, ast.Try)
        and child in parent.body
        and _find_handlers(parent, *exception_names)
    ]
    if not catching_statements:
        return site.catches_exception(*exception_names)
    return any(
        _has_recovering_handler(statement, *exception_names) for statement in catching_statements
    )


def _has_recovering_handler(statement: ast.Try, *exception_names: str) -> bool:
    handlers = _find_handlers(statement, *exception_names)
    return any(not isinstance(handler.body[-1], ast.Raise) for handler in handlers)


def _find_handlers(statement: ast.Try, *exception_names: str) -> list[ast.ExceptHandler]:
    return [
        handler
        for handler in statement.handlers
        if not _get_caught_names(handler).isdisjoint(exception_names)
    ]


def _get_caught_names(handler: ast.ExceptHandler) -> set[str]:
    return {get_last_name(node) for node in ast.walk(handler.type or ast.Name("Exception"))}


def _iter_import_sites(block: list[ast.stmt], parent_site: NodeSite) -> Iterator[NodeSite]:
    """Yield a site for each `ast.alias` in the import statements of `block`."""
    for statement in block:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            statement_site = NodeSite(statement, parent_site.scope, parent_site)
            for alias in statement.names:
                yield NodeSite(alias, parent_site.scope, statement_site)


def _ends_with_exit(block: list[ast.stmt]) -> bool:
    return bool(block) and isinstance(block[-1], ExitNode)
