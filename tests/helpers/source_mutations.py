"""Random Python modules, and random edits that each insert a unique tag by which to trace them."""

import ast
import itertools
from enum import StrEnum, auto

from patcher.syntax.nodes import get_line_range

MAX_BLOCK_DEPTH = 3
MAX_ATTEMPTS_PER_EDIT = 10


class Mutation(StrEnum):
    INSERT_BEFORE = auto()
    INSERT_AFTER = auto()
    ADD_COMMENT = auto()
    DELETE = auto()
    WRAP = auto()
    ADD_ARGUMENT = auto()
    ADD_CLAUSE = auto()
    REFORMAT = auto()
    MOVE = auto()


# An insertion before a statement is twice as likely as any other mutation.
_MUTATION_CHOICES = [Mutation.INSERT_BEFORE, *Mutation]


def generate_module(random):
    """Return a module of random functions, with repeated and similar lines as in real code."""
    counter = itertools.count()

    def generate_block(indent, depth):
        lines = []
        for _ in range(random.randint(1, 5)):
            n = next(counter)
            header = random.choice(
                [f"if state.flag{n}:", f"for item in state.items{n}:", "with state:"]
            )
            if depth < MAX_BLOCK_DEPTH and random.random() < 0.3:
                lines += [indent + header, *generate_block(indent + "    ", depth + 1)]
                if header.startswith("if") and random.random() < 0.5:
                    lines += [f"{indent}else:", *generate_block(indent + "    ", depth + 1)]
                continue
            if random.random() < 0.2:
                lines.append(f"{indent}# about step {n}")
            statement = random.choice(
                [
                    f"state.value{n} = state.compute{n}(state.left, size={n})",
                    f"state.send{n}(\n{indent}    state.payload,  # why {n}\n"
                    f"{indent}    tag='t{n}',\n{indent})",
                    f"state.table{n} = {{'a': 1, 'b': [{n}, 2]}}",
                    f"state.text{n} = '''one\n  two {n}'''",
                    "state.flush()",
                    "state.count += 1",
                ]
            )
            lines.append(indent + statement)
            if random.random() < 0.2:
                lines.append("")
        return lines

    lines = ['"""A module."""', "", "import os", ""]
    for n in range(random.randint(1, 3)):
        lines += ["", f"def function{n}(state):", *generate_block("    ", 0), ""]
    return "\n".join(lines)


def mutate_source(text, random, tag_prefix, edit_count):
    """Return `text` after up to `edit_count` random edits, each of which leaves it compilable."""
    for edit_index in range(edit_count):
        for _ in range(MAX_ATTEMPTS_PER_EDIT):
            candidate = _apply_random_edit(text, random, f"{tag_prefix}{edit_index}x")
            try:
                compile(candidate, "mutated", "exec", dont_inherit=True)
            except SyntaxError:
                continue
            text = candidate
            break
    return text


def _apply_random_edit(text, random, tag):
    lines = text.splitlines(keepends=True)
    statements = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.stmt)]
    if not statements:
        return f"{text}print('{tag}')\n"
    statement = random.choice(statements)
    start, stop = get_line_range(statement).start - 1, statement.end_lineno
    selected, indent = lines[start:stop], " " * statement.col_offset
    calls = [
        node
        for node in ast.walk(statement)
        if isinstance(node, ast.Call) and node.func.end_lineno == node.lineno
    ]
    match random.choice(_MUTATION_CHOICES):
        case Mutation.INSERT_BEFORE:
            selected = [f"{indent}print('{tag}')\n", *selected]
        case Mutation.INSERT_AFTER:
            selected = [*selected, f"{indent}print('{tag}')\n"]
        case Mutation.ADD_COMMENT:
            selected = [f"{indent}# {tag}\n", *selected]
        case Mutation.DELETE:
            selected = []
        case Mutation.WRAP:
            selected = [f"{indent}if print('{tag}'):\n", *(f"    {line}" for line in selected)]
        case Mutation.ADD_ARGUMENT if calls:
            return _add_keyword_argument(lines, random.choice(calls), tag)
        case Mutation.ADD_CLAUSE if isinstance(statement, ast.If):
            selected = [
                f"{indent}if print('{tag}'):\n{indent}    pass\n{indent}el{selected[0].lstrip()}",
                *selected[1:],
            ]
        case Mutation.REFORMAT if not hasattr(statement, "body") and "#" not in "".join(selected):
            selected = [f"{indent}{ast.unparse(statement)}\n"]
        case Mutation.MOVE:
            peers = [node for node in statements if node.col_offset == statement.col_offset]
            destination = get_line_range(random.choice(peers)).start - 1
            if destination > stop:
                skipped = lines[stop:destination]
                return "".join(lines[:start] + skipped + selected + lines[destination:])
    return "".join(lines[:start] + selected + lines[stop:])


def _add_keyword_argument(lines, call, keyword):
    # `end_col_offset` counts UTF-8 bytes.
    last_line = lines[call.end_lineno - 1].encode()
    prefix = "".join(lines[: call.end_lineno - 1]) + last_line[: call.end_col_offset - 1].decode()
    separator = "" if prefix.rstrip()[-1] in "(," else ", "
    return f"{prefix}{separator}{keyword}=1{''.join(lines)[len(prefix) :]}"
