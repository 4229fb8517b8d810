"""Generate small programs, and edits whose effects show when the program runs."""

import re
from dataclasses import dataclass
from enum import StrEnum, auto
from random import Random
from textwrap import indent

MODES = (0, 1, 2)
"""The arguments with which the program's `main` is run. An edit's condition tests one of them."""
_STEP_NAMES = ("prepare", "execute")
_PRELUDE = """\
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum

EVENTS = []
SCOPES = []


def record(label, value):
    EVENTS.append((label, value))
    for scope in SCOPES:
        EVENTS.append((f"{label}.{scope}", True))


@contextmanager
def track(scope):
    SCOPES.append(scope)
    yield
    SCOPES.pop()
"""


class EditKind(StrEnum):
    INSERT_STATEMENT = auto()
    INSERT_CALL = auto()
    INSERT_CONSTRUCTOR = auto()
    INSERT_STORE = auto()
    INSERT_UNPACKING = auto()
    DELETE_STATEMENT = auto()
    SPLIT_STATEMENT = auto()
    INSERT_EXIT = auto()
    WRAP_IN_IF = auto()
    WRAP_IN_WITH = auto()
    CHANGE_ARGUMENT = auto()
    CHANGE_VALUE = auto()
    CHANGE_RESULT = auto()
    ADD_PARAMETER = auto()
    ADD_LIST_ENTRY = auto()
    ADD_OPTION_PAIR = auto()
    ADD_DICT_ENTRY = auto()
    ADD_FIELD = auto()
    ADD_ENUM_MEMBER = auto()
    RENAME_FUNCTION = auto()
    RENAME_VARIABLE = auto()
    MOVE_STATEMENT = auto()
    MOVE_FUNCTION = auto()
    EXTRACT_FUNCTION = auto()


@dataclass
class Definition:
    """A top-level statement. Each of its `items` is an unindented statement or an entry."""

    header: str
    items: list[str]
    footer: str = ""

    def render(self):
        if self.footer and not self.header.endswith("\n"):
            return f"{self.header}{', '.join(self.items)}{self.footer}\n"
        item_end = ",\n" if self.footer else "\n"
        body = "".join(indent(item, "    ") + item_end for item in self.items)
        return self.header + body + (self.footer and f"{self.footer}\n")


type Program = dict[str, Definition]
"""The definitions in order, by their name before any rename."""


def generate_program(rng: Random) -> Program:
    def define_collection(opening, items, closing):
        return Definition(opening + rng.choice(["", "\n"]), items, closing)

    program = {
        "NAMES": define_collection("NAMES = [", ['"cpu"', '"gpu"', '"tpu"'], "]"),
        "OPTIONS": define_collection("OPTIONS = [", ['"--set"', '"depth=1"'], "]"),
        "LIMITS": define_collection("LIMITS = {", ['"queue": 8', '"batch": 4'], "}"),
        "Kind": Definition("class Kind(Enum):\n", ["START = 0", "STOP = 1"]),
        "Config": Definition("@dataclass\nclass Config:\n", ["width: int = 1", "height: int = 2"]),
        "get_shape": Definition(
            "def get_shape():\n", ["rows = 3", "columns = 4", "return rows, columns"]
        ),
        "submit": Definition(
            "def submit(label, count, weight):\n",
            ['record(f"{label}.count", count)', 'record(f"{label}.weight", weight)'],
        ),
    }
    for name in _STEP_NAMES:
        statements = [f"{name}_size = {rng.randrange(1, 9)}"]
        for index in range(rng.randrange(3, 6)):
            label, number = f'"{name}{index}"', rng.randrange(10, 99)
            choices = [
                f"record({label}, {number})",
                f"record({label}, {name}_size)" if index else f"record({label}, 10)",
                f"submit({label}, {number}, weight={number + 1})",
                f"submit({label}, {number}, {number + 1})",
            ]
            statements.append(rng.choice(choices))
        statements.append(f'record("{name}_end", {name}_size)')
        program[name] = Definition(f"def {name}(mode):\n", statements)
    program["main"] = Definition("def main(mode):\n", [f"{name}(mode)" for name in _STEP_NAMES])
    return program


def render_program(program: Program) -> str:
    return "\n\n".join([_PRELUDE, *(definition.render() for definition in program.values())])


class ProgramEditor:
    """Makes one random edit to `program`. The `mode` also makes its names and numbers unique."""

    def __init__(self, program: Program, rng: Random, mode: int) -> None:
        self._program, self._rng, self._mode = program, rng, mode
        self._name = ("shared", "audit", "retry")[mode]
        self._number = 100 * (mode + 1)
        self._step_name = rng.choice(_STEP_NAMES)
        self._statements = program[self._step_name].items
        self._index = rng.randrange(1, len(self._statements))
        """That of the statement to edit. The first one, which defines the variable, is excluded."""

    def apply_edit(self, kind: EditKind) -> None:
        getattr(self, f"_{kind}")()

    def _insert_statement(self):
        value = self._rng.choice([self._number, f"{self._step_name}_size"])
        self._insert_randomly(self._statements, f'record("{self._name}", {value})', start=1)

    def _insert_call(self):
        weight = self._rng.choice(["", "weight="]) + str(self._number + 1)
        call = f'submit("{self._name}", {self._number}, {weight})'
        self._insert_randomly(self._statements, call, start=1)

    def _insert_constructor(self):
        arguments = self._rng.choice(["{}, {}", "width={}, height={}"])
        config = f"Config({arguments.format(self._number, self._number + 1)})"
        self._insert_randomly(self._statements, f'record("{self._name}", {config}.height)', start=1)

    def _insert_store(self):
        self._statements.insert(self._index, f"{self._step_name}_size = {self._number}")

    def _insert_unpacking(self):
        name = self._name
        statements = f'{name}_rows, _ = get_shape()\nrecord("{name}", {name}_rows)'
        self._insert_randomly(self._statements, statements, start=1)

    def _delete_statement(self):
        del self._statements[self._index]

    def _split_statement(self):
        statement = self._statements[self._index]
        branch = f'if mode == {self._mode}:\n    record("{self._name}", mode)\n    {statement}'
        self._statements[self._index] = f"{branch}\nelse:\n    {statement}"

    def _insert_exit(self):
        statement = f'if mode == {self._mode}:\n    record("{self._name}", mode)\n    return'
        if self._rng.random() < 0.3:
            statement = f"for _ in NAMES:\n{indent(statement, '    ')}"
        self._statements.insert(self._index, statement)

    def _wrap_in_if(self):
        self._wrap_statements(f"if mode != {self._mode}:")

    def _wrap_in_with(self):
        self._wrap_statements(f'with track("{self._name}"):')

    def _change_argument(self):
        literals = [
            (index, match)
            for index, statement in enumerate(self._statements)
            for match in re.finditer(r"\b\d\d+\b", statement)
        ]
        index, match = self._rng.choice(literals)
        statement = self._statements[index]
        self._statements[index] = (
            f"{statement[: match.start()]}{self._number}{statement[match.end() :]}"
        )

    def _change_value(self):
        self._statements[0] = f"{self._step_name}_size = {self._number}"

    def _change_result(self):
        results = self._rng.choice(["columns, rows", "rows, columns, rows * columns"])
        self._program["get_shape"].items[-1] = f"return {results}"

    def _add_parameter(self):
        function, name = self._program["submit"], self._name
        self._insert_randomly(function.items, f'record(f"{{label}}.{name}", {name})')
        if self._rng.random() < 0.5:
            function.header = function.header.replace("):", f", {name}={self._number}):")
        else:
            # The default lets a call that was not updated run, with its arguments shifted.
            parameters = f"{name}=0, count=0, weight=0"
            function.header = function.header.replace("count, weight", parameters)
            self._substitute(r'(submit\("\w+", )', rf"\g<1>{self._number}, ")

    def _add_list_entry(self):
        self._insert_randomly(self._program["NAMES"].items, f'"{self._name}"')

    def _add_option_pair(self):
        options = self._program["OPTIONS"].items
        index = self._rng.choice([0, len(options)])
        options[index:index] = ['"--set"', f'"{self._name}=1"']

    def _add_dict_entry(self):
        self._insert_randomly(self._program["LIMITS"].items, f'"{self._name}": {self._number}')

    def _add_field(self):
        field = f"{self._name}: int = {self._number}"
        self._insert_randomly(self._program["Config"].items, field)

    def _add_enum_member(self):
        members = self._program["Kind"].items
        value = self._rng.choice([len(members), self._number])
        self._insert_randomly(members, f"{self._name.upper()} = {value}")

    def _rename_function(self):
        old_name = self._rng.choice(["submit", self._step_name])
        self._substitute(rf"\b{old_name}\(", f"{old_name}_{self._name}(")

    def _rename_variable(self):
        self._substitute(rf"\b{self._step_name}_size\b", f"{self._name}_total")

    def _move_statement(self):
        statement = self._statements.pop(self._index)
        indexes = set(range(1, len(self._statements) + 1)) - {self._index}
        self._statements.insert(self._rng.choice(sorted(indexes)), statement)

    def _move_function(self):
        name = self._rng.choice(["submit", self._step_name])
        self._program[name] = self._program.pop(name)

    def _extract_function(self):
        call = f"run_{self._name}({self._step_name}_size)"
        selected = slice(self._index, self._index + 2)
        self._program[call] = Definition(f"def {call}:\n", self._statements[selected])
        self._statements[selected] = [call]

    def _wrap_statements(self, header):
        selected = slice(self._index, self._index + self._rng.randrange(1, 3))
        body = indent("\n".join(self._statements[selected]), "    ")
        self._statements[selected] = [f"{header}\n{body}"]

    def _insert_randomly(self, items, item, start=0):
        items.insert(self._rng.randrange(start, len(items) + 1), item)

    def _substitute(self, pattern, replacement):
        for definition in self._program.values():
            definition.header = re.sub(pattern, replacement, definition.header)
            definition.items[:] = [re.sub(pattern, replacement, item) for item in definition.items]
