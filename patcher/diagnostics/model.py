"""The diagnostic, and the code that identifies its kind."""

from collections.abc import Collection, Mapping
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from patcher.diagnostics.templates import Argument, Template, check_arguments, render_template
from patcher.statuses import Status


@dataclass(frozen=True)
class DiagnosticCode:
    """A kind of diagnostic. Two codes are equal if they have the same `name`."""

    name: str
    """The stable identifier in JSON and in the manual, such as `merge.both-modified`."""
    status: Status = field(compare=False)
    """The default status. `APPLIED` and `UPSTREAMED` mark a note that requires no action."""
    summary: Template = field(compare=False)
    """What was found, without a final period."""
    action: Template = field(compare=False)
    """What to do about it, as imperative sentences. Empty if there is nothing to do."""
    detail: Template = field(default="", compare=False, kw_only=True)
    """Further lines below the message, such as an excerpt of code."""
    is_transient: bool = field(default=False, compare=False, kw_only=True)
    """Whether it describes only the current command, so that a receipt omits it."""
    is_aggregate: bool = field(default=False, compare=False, kw_only=True)
    """Whether it only sums up other diagnostics, so that the JSON key `diagnostics` omits it."""

    def create(
        self,
        *,
        path: str | None = None,
        line: int | None = None,
        symbol: str | None = None,
        **arguments: object,
    ) -> Diagnostic:
        """Return a diagnostic. Raise `TypeError` unless `arguments` match the placeholders."""
        check_arguments((self.summary, self.action, self.detail), arguments.keys(), self.name)
        return Diagnostic(
            code=self,
            status=self.status,
            path=path or None,
            line=line or None,
            symbol=symbol or None,
            arguments=frozendict({name: _freeze(value) for name, value in arguments.items()}),
        )


class StoredText(NamedTuple):
    """The text of a diagnostic that was read from a file, where it has no arguments."""

    id: str | None
    message: str


@dataclass(frozen=True, kw_only=True)
class Diagnostic:
    """One finding. Branch on `code` and `arguments`; `message` is only for display."""

    code: DiagnosticCode
    status: Status
    path: str | None = None
    """The file that holds the finding, relative to the root of the tree."""
    line: int | None = None
    """One-based, in that file as the command writes it, conflict markers included."""
    symbol: str | None = None
    """The qualified name of the enclosing class or function."""
    arguments: Mapping[str, Argument] = frozendict()
    stored_text: StoredText | None = None

    def locate(
        self, *, path: str | None = None, line: int | None = None, symbol: str | None = None
    ) -> Diagnostic:
        """Return a copy with each given part of the location replaced."""
        return replace(
            self, path=path or self.path, line=line or self.line, symbol=symbol or self.symbol
        )

    def with_status(self, status: Status) -> Diagnostic:
        return replace(self, status=status)

    def with_arguments(self, **arguments: object) -> Diagnostic:
        """Return a copy with `arguments` replaced."""
        frozen = {name: _freeze(value) for name, value in arguments.items()}
        return replace(self, arguments=frozendict({**self.arguments, **frozen}))

    @property
    def summary(self) -> str:
        """What was found, without the location and the action."""
        return self.stored_text.message if self.stored_text else self._render(self.code.summary)

    @property
    def message(self) -> str:
        """The text `path:line: in symbol: summary. Action.`, then any detail, indented."""
        if self.stored_text:
            return self.stored_text.message
        parts = []
        if self.path:
            parts.append(f"{self.path}:{self.line}" if self.line else self.path)
        if self.symbol and "{symbol}" not in "".join(self.code.summary):
            parts.append(f"in {self.symbol}")
        text = f"{': '.join([*parts, self.summary])}. {self._render(self.code.action)}".rstrip()
        detail_lines = self._render(self.code.detail).split("\n")
        return "\n".join([text, *(f"  {line}" for line in detail_lines if line)])

    def __str__(self) -> str:
        return self.message

    def _render(self, template: Template) -> str:
        location = {"path": self.path, "line": self.line, "symbol": self.symbol}
        return render_template(template, {**location, **self.arguments})


def _freeze(value: object) -> Argument:
    """Return `value` as an immutable argument. A set is sorted, so that messages are stable."""
    if value is None or isinstance(value, int | Diagnostic):
        return value
    if isinstance(value, AbstractSet):
        return tuple(sorted(map(str, value)))
    if isinstance(value, Collection) and not isinstance(value, str):
        return tuple(map(str, value))
    return str(value)
