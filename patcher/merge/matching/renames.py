"""Detect names that ours replaced throughout a scope, and replace them in code from theirs."""

import ast
import keyword
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from collections.abc import Set as AbstractSet
from difflib import SequenceMatcher
from functools import cache
from typing import NamedTuple

from patcher.merge.matching.config import MATCHER_CONFIG
from patcher.merge.matching.node_matching import NodeMatching
from patcher.merge.tree.bindings import find_bound_names
from patcher.merge.tree.statements import StatementKind, StatementNode
from patcher.syntax.tokens import (
    COMMENT_OR_STRING,
    get_dotted_prefixes,
    strip_comments_and_strings,
)

_DOTTED_NAME = r"(?<![\w.])[^\W\d]\w*+(?:\s*\.\s*\w++)*+"
# A dotted name is one token, together with any `=`, `(` or `()` directly after it.
_TOKEN = re.compile(rf"{_DOTTED_NAME}(?:=(?!=)|\(\)|\()?|\.\w+|[^\s(),]")
_COMMENT_STRING_OR_NAME = re.compile(
    rf"{COMMENT_OR_STRING.pattern}|(?P<name>{_DOTTED_NAME})(?P<equals>=(?!=))?", re.DOTALL
)
_F_STRING_PREFIX = re.compile("r?f", re.IGNORECASE)
_F_STRING_FIELD = re.compile(r"(?<={)[\w.]+")


class NameReplacement(NamedTuple):
    """Both names are dotted. The new one ends with `()` if an attribute became a method."""

    old_name: str
    new_name: str


class RenameDetector:
    """Infers renames from the differences between matched statements of the base and of ours."""

    def __init__(self, our_matching: NodeMatching) -> None:
        self._our_matching = our_matching
        self._get_used_names = cache(_find_used_names)
        self._get_bound_names = cache(find_bound_names)
        self._get_votes = cache(self._count_votes)

    def apply_renames(
        self,
        code: str,
        base_scope: StatementNode,
        our_scope: StatementNode,
        excluded_names: AbstractSet[str],
    ) -> tuple[str, list[NameReplacement]]:
        """Return `code`, written for `base_scope`, as it must read in `our_scope`.

        Also return a replacement for each occurrence that changed. A dotted name that starts with
        one of `excluded_names` is never replaced.
        """
        replacements: list[NameReplacement] = []

        def replace_name(text: str) -> str:
            dotted_name = "".join(text.split())
            if dotted_name.partition(".")[0] in excluded_names:
                return text
            for prefix in get_dotted_prefixes(dotted_name):
                if new_name := self._find_new_name(prefix, base_scope, our_scope):
                    replacements.append(NameReplacement(prefix, new_name))
                    return new_name + dotted_name.removeprefix(prefix)
            return text

        def replace_match(match: re.Match[str]) -> str:
            if match["string"] and _F_STRING_PREFIX.match(match[0]):
                return _F_STRING_FIELD.sub(lambda field: replace_name(field[0]), match[0])
            name, equals = match["name"], match["equals"] or ""
            if not name or (equals and "." not in name):
                return match[0]  # a comment, a string or the keyword of an argument
            return replace_name(name) + equals

        return _COMMENT_STRING_OR_NAME.sub(replace_match, code), replacements

    def _find_new_name(
        self, name: str, base_scope: StatementNode, our_scope: StatementNode
    ) -> str | None:
        """Return the replacement of `name`, if ours has one and no longer uses `name` at all.

        The name must be absent from its whole namespace: its function, class or module.
        """
        first_name = name.partition(".")[0]
        if name == "self" or keyword.iskeyword(first_name):
            return None
        if name in self._get_used_names(our_scope):
            return None
        is_local = first_name != "self" and any(
            first_name in self._get_bound_names(scope)
            for scope in base_scope.iter_self_and_ancestors()
            if scope.is_function
        )
        if is_local:
            base_namespace, our_namespace = base_scope, our_scope
        elif first_name == "self":
            base_namespace, our_namespace = base_scope.class_scope, our_scope.class_scope
        elif first_name in self._get_bound_names(base_scope.root):
            base_namespace, our_namespace = base_scope.root, our_scope.root
        else:
            return None
        if name not in self._get_used_names(base_namespace):
            return None
        our_names = self._get_used_names(our_namespace)
        if name in our_names:
            return None
        new_name = self._elect_new_name(name, (base_scope, base_namespace), is_local=is_local)
        return new_name if new_name and new_name.removesuffix("()") in our_names else None

    def _elect_new_name(
        self, name: str, base_scopes: tuple[StatementNode, ...], *, is_local: bool
    ) -> str | None:
        """Return the replacement of `name` by the first of `base_scopes` that has enough votes."""
        config = MATCHER_CONFIG
        for scope in base_scopes:
            votes = self._get_votes(scope).get(name)
            if not votes:
                continue
            new_name, vote_count = votes.most_common(1)[0]
            if vote_count < config.min_rename_majority_ratio * (votes.total() - vote_count):
                return None
            if _is_moved_attribute(name, new_name):
                return new_name
            is_plain_variable = is_local and "." not in name + new_name
            if vote_count >= config.min_rename_votes or is_plain_variable:
                # If the base uses both names, they denote two different things.
                return None if new_name in self._get_used_names(scope) else new_name
        return None

    def _count_votes(self, base_scope: StatementNode) -> dict[str, Counter[str]]:
        """Return, for each name that ours replaced in `base_scope`, the votes for each new name."""
        definition_votes = MATCHER_CONFIG.definition_rename_votes
        votes: dict[str, Counter[str]] = defaultdict(Counter)
        for base in base_scope.walk():
            ours = self._our_matching.target_of.get(base)
            if ours is None or base.tokens == ours.tokens or not base.is_non_import_code:
                continue
            if base.is_definition and base.subject_name != ours.subject_name:
                prefix = "self." if base.enclosing_scope.kind is StatementKind.CLASS else ""
                votes[prefix + base.subject_name][prefix + ours.subject_name] += definition_votes
            for old_name, new_name in _iter_replacements(_split_header(base), _split_header(ours)):
                is_assigned = old_name == base.subject_name
                votes[old_name][new_name] += definition_votes if is_assigned else 1
        return votes


def _is_moved_attribute(old_name: str, new_name: str) -> bool:
    """Return whether `new_name` is the same attribute, reached through a longer path or a getter.

    `self.size` to `self.config.size` or `config.get_size()` is such a move. `a.size` to `b.size`
    is not, because it reads another object.
    """
    *old_receiver, old_attribute = old_name.removesuffix("()").split(".")
    *new_receiver, new_attribute = new_name.removesuffix("()").split(".")
    attribute = old_attribute.strip("_")
    if new_attribute.strip("_") not in (attribute, f"get_{attribute}"):
        return False
    return old_receiver in ([], ["self"]) or set(old_receiver) <= set(new_receiver)


def _iter_replacements(old_tokens: list[str], new_tokens: list[str]) -> Iterator[NameReplacement]:
    """Yield each name that is replaced one for one, and the prefixes of it that are replaced."""
    matcher = SequenceMatcher(None, old_tokens, new_tokens, autojunk=False)
    for tag, old_start, old_stop, new_start, new_stop in matcher.get_opcodes():
        old_run, new_run = old_tokens[old_start:old_stop], new_tokens[new_start:new_stop]
        if tag != "replace" or len(old_run) != len(new_run):
            continue
        for old_name, new_name in zip(old_run, new_run, strict=True):
            if "(" in old_name and "(" in new_name:
                old_name, new_name = old_name.rstrip("()"), new_name.rstrip("()")
            # An attribute may have become a method.
            if not _is_dotted_name(old_name) or not _is_dotted_name(new_name.removesuffix("()")):
                continue
            yield NameReplacement(old_name, new_name)
            old_parts, new_parts = old_name.split("."), new_name.split(".")
            while len(old_parts) > 1 and len(new_parts) > 1 and old_parts.pop() == new_parts.pop():
                yield NameReplacement(".".join(old_parts), ".".join(new_parts))


def _is_dotted_name(token: str) -> bool:
    return bool(re.fullmatch(_DOTTED_NAME, token)) and not keyword.iskeyword(token)


def _split_header(node: StatementNode) -> list[str]:
    tokens = _TOKEN.findall(strip_comments_and_strings(node.header.text))
    return ["".join(token.split()) for token in tokens]


def _find_used_names(scope: StatementNode) -> frozenset[str]:
    """Return each dotted name that `scope` uses or defines, with its prefixes.

    The keyword of an argument is not a name.
    """
    code = strip_comments_and_strings(scope.source_text)
    names = {"".join(name.split()) for name in re.findall(rf"{_DOTTED_NAME}(?!=[^=])", code)}
    if scope.kind is StatementKind.CLASS:
        names |= {f"self.{child.subject_name}" for child in scope.children}
    if scope.is_function:
        names |= {node.arg for node in ast.walk(scope.ast_node.args) if isinstance(node, ast.arg)}
    return frozenset(prefix for name in names for prefix in get_dotted_prefixes(name))
