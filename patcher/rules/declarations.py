"""The `rule` decorator and `marker`, and the loader of the files that use them."""

import runpy
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from patcher.fs.paths import is_patchable_path
from patcher.rules.code import Code
from patcher.rules.errors import InvalidRuleError
from patcher.rules.pattern import CodePattern, compile_pattern

type RuleFunction = Callable[[Code], object]


@dataclass(frozen=True)
class UpstreamMarker:
    """A pattern whose match proves that a release already has a rule's change."""

    pattern: CodePattern
    symbol: str | None
    """None for the rule's own symbol, or for the whole file if `path` is set."""
    path: str | None
    """None for the rule's own file."""


@dataclass(frozen=True)
class Rule:
    """A function that `rule` decorated, with the decorator's arguments."""

    paths: tuple[str, ...]
    symbol: str
    markers: tuple[UpstreamMarker, ...]
    function: RuleFunction

    @property
    def name(self) -> str:
        return self.function.__name__


# The decorator registers each rule, because the file's globals hold only the last of each name.
_registered_rules: ContextVar[list[Rule]] = ContextVar("rules of the file being loaded")


def marker(pattern: str, *, symbol: str | None = None, path: str | None = None) -> UpstreamMarker:
    """Return a marker for `upstreamed=` that matches `pattern` in another `symbol` or `path`."""
    return UpstreamMarker(compile_pattern(pattern), symbol, path and _validate_path(path))


def rule(
    path: str | Sequence[str],
    symbol: str = "",
    *,
    upstreamed: str | UpstreamMarker | Sequence[str | UpstreamMarker] = (),
) -> Callable[[RuleFunction], RuleFunction]:
    """Run the decorated function on `symbol` in the file `path`, or on the whole file.

    Of several paths, the first that defines `symbol` is used. The rule is skipped on a release in
    which any of the `upstreamed` patterns matches.
    """
    patterns = [upstreamed] if isinstance(upstreamed, str | UpstreamMarker) else upstreamed
    markers = tuple(marker(item) if isinstance(item, str) else item for item in patterns)
    paths = tuple(map(_validate_path, path if path and isinstance(path, list | tuple) else [path]))

    def register_rule(function: RuleFunction) -> RuleFunction:
        _registered_rules.get([]).append(Rule(paths, symbol, markers, function))
        return function

    return register_rule


def load_rules(rules_path: Path) -> list[Rule]:
    """Execute the file `rules_path` and return its rules, in order of definition."""
    rules: list[Rule] = []
    with _registered_rules.set(rules):
        runpy.run_path(str(rules_path))  # unlike an import, this writes no bytecode into the set
    if not rules:
        raise InvalidRuleError(
            "the file defines no rule. Decorate a function with @rule(path, symbol)."
        )
    return rules


def _validate_path(path: object) -> str:
    if not isinstance(path, str):
        raise InvalidRuleError(
            f"a rule needs a path, but got a {type(path).__name__}. "
            'Write, for example, @rule("vllm/envs.py").'
        )
    if not is_patchable_path(path):
        raise InvalidRuleError(
            f"'{path}' is not a path inside the release. Use one such as 'vllm/envs.py'."
        )
    return path
