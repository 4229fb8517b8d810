"""Model import statements as lists of imported names, and plan insertions in isort's order."""

import ast
import sys
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

ImportNode = ast.Import | ast.ImportFrom


class ImportedName(NamedTuple):
    """One name of an import statement."""

    module: str | None
    """With the leading dots of a relative import. None for `import name`."""
    name: str
    alias: str | None = None
    is_lazy: bool = False

    @property
    def bound_name(self) -> str:
        """The variable that the import binds."""
        return self.alias or self.name.partition(".")[0]

    @property
    def bound_target(self) -> str:
        """The dotted name of what `bound_name` refers to."""
        if self.module is not None:
            return f"{self.module}.{self.name}"
        return self.name if self.alias else self.bound_name

    def to_eager(self) -> ImportedName:
        """Return the same binding without `lazy`, for comparisons that ignore it."""
        return self._replace(is_lazy=False)

    def can_share_statement(self, other: ImportedName) -> bool:
        return (self.module, self.is_lazy) == (other.module, other.is_lazy)

    def format_prefix(self) -> str:
        """Return the statement up to and including the keyword `import`."""
        prefix = f"from {self.module} import" if self.module else "import"
        return f"lazy {prefix}" if self.is_lazy else prefix

    def format_item(self) -> str:
        """Return `name` or `name as alias`."""
        return f"{self.name} as {self.alias}" if self.alias else self.name


class ImportSection(IntEnum):
    """isort's groups of imports, in their order."""

    FUTURE = 0
    STANDARD_LIBRARY = 1
    THIRD_PARTY = 2
    FIRST_PARTY = 3
    RELATIVE = 4


class ImportSortKey(NamedTuple):
    section: ImportSection
    is_lazy: bool
    is_from_import: bool
    lowercase_module: str


class ImportPosition(NamedTuple):
    """Where a new import statement goes, relative to an existing one."""

    neighbor_index: int
    is_after: bool
    starts_section: bool = False
    """Whether the statement is the first of its section, so that a blank line precedes it."""


def list_imported_names(statement: ImportNode) -> list[ImportedName]:
    module = get_imported_module(statement) if isinstance(statement, ast.ImportFrom) else None
    is_lazy = bool(statement.is_lazy)
    return [ImportedName(module, alias.name, alias.asname, is_lazy) for alias in statement.names]


def format_import(names: Sequence[ImportedName]) -> str:
    """Return one line that imports `names`, which must be able to share a statement."""
    return f"{names[0].format_prefix()} {', '.join(name.format_item() for name in names)}\n"


def get_imported_module(statement: ImportNode) -> str:
    """Return the module after `from`, with its leading dots, or the first one after `import`."""
    if isinstance(statement, ast.ImportFrom):
        return "." * statement.level + (statement.module or "")
    return statement.names[0].name


def resolve_relative_module(module: str, import_path: str) -> str:
    """Return the absolute name of `module` as imported by a file such as `vllm/v1/engine.py`."""
    level = len(module) - len(module.lstrip("."))
    if not level:
        return module
    return ".".join(filter(None, [*import_path.split("/")[:-level], module[level:]]))


def get_statement_sort_key(statement: ImportNode, package: str) -> ImportSortKey:
    """Return isort's sort key for `statement` in a file of the top-level package `package`."""
    return _get_sort_key(list_imported_names(statement)[0], package)


def get_name_sort_key(name: str) -> tuple[bool, bool, str]:
    """Return isort's sort key within a statement: constants, then classes, then the rest."""
    is_constant = name.isupper() and len(name) > 1
    return not is_constant, not name[0].isupper(), name.lower()


def get_name_insertion_index(names: Iterable[ImportedName], new_name: ImportedName) -> int:
    """Return the index at which `new_name` goes among the `names` of one statement."""
    new_key = get_name_sort_key(new_name.name)
    return sum(get_name_sort_key(name.name) < new_key for name in names)


def plan_import_insertion(
    statements: Sequence[ImportNode],
    new_name: ImportedName,
    package: str,
    *,
    after_equal_keys: bool = False,
    trust_section_start: bool = False,
) -> ImportPosition | None:
    """Return where a new statement for `new_name` goes, or None for before all `statements`.

    It follows the last statement of its section that sorts before it, which with
    `after_equal_keys` includes one with the same key. With `trust_section_start`, it precedes the
    section whenever it sorts before the section's first statement, even if the rest is unsorted.
    """
    new_key = _get_sort_key(new_name, package)
    keys = [get_statement_sort_key(statement, package) for statement in statements]
    preceding = [
        index
        for index, key in enumerate(keys)
        if key < new_key or (after_equal_keys and key == new_key)
    ]
    section = [index for index, key in enumerate(keys) if key.section is new_key.section]
    if not section:
        if not preceding:
            return None
        return ImportPosition(preceding[-1], is_after=True, starts_section=True)
    preceding = [index for index in preceding if index in section]
    if not preceding or (trust_section_start and section[0] not in preceding):
        return ImportPosition(section[0], is_after=False)
    return ImportPosition(preceding[-1], is_after=True)


def _get_sort_key(name: ImportedName, package: str) -> ImportSortKey:
    module = name.module or name.name
    section = _get_section(module.partition(".")[0], package)
    return ImportSortKey(section, name.is_lazy, name.module is not None, module.lower())


def _get_section(top_level_name: str, package: str) -> ImportSection:
    if not top_level_name:
        return ImportSection.RELATIVE
    if top_level_name == package:
        return ImportSection.FIRST_PARTY
    if top_level_name == "__future__":
        return ImportSection.FUTURE
    if top_level_name in sys.stdlib_module_names:
        return ImportSection.STANDARD_LIBRARY
    return ImportSection.THIRD_PARTY
