"""Parse the pages of the manual into the steps that a reader performs."""

import re
from enum import StrEnum, auto
from typing import NamedTuple

from helpers.support import ROOT

PAGE_FILES = {file.name: file for file in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
PAGES = {name: file.read_text() for name, file in PAGE_FILES.items()}
"""The text of each page, by its file name."""

_CODE_PATTERN = re.compile(
    r"(?ms)^ *```(?P<language>\w*)\n(?P<block>.*?)^ *```|`(?P<inline>vpatch [a-z][^`]*)`"
)
_PLACEHOLDER_PATTERN = re.compile(r"[ \[][A-Z]{3,}\b")
_FILE_NAME_COMMENT_PATTERN = re.compile(r"# \S+\.\w+\n")


class StepKind(StrEnum):
    COMMAND = auto()
    """A shell command."""
    OUTPUT = auto()
    """The expected output of the preceding block of commands."""
    FILE = auto()
    """The content of a file, whose path is in a comment on the first line."""
    RULES = auto()
    """An example rules.py, which must apply to vLLM."""
    PROGRAM = auto()
    """A Python script."""


class ManualStep(NamedTuple):
    kind: StepKind
    text: str
    starts_block: bool = False
    """Whether this is the first command of its code block."""


def parse_steps(page_name):
    steps = []
    # The commands in the table of diagnostic codes are advice for other situations.
    text = PAGES[page_name].partition("\n## Codes\n")[0]
    for match in _CODE_PATTERN.finditer(text):
        if match["inline"] is None:
            steps += _parse_code_block(match["language"], match["block"])
        elif _is_complete_command(match["inline"]):
            steps.append(ManualStep(StepKind.COMMAND, " ".join(match["inline"].split())))
    return steps


def get_step_key(step):
    """Return the first line of `step` without its comment, as in `manual.exclusions`."""
    first_line = step.text.partition("\n")[0]
    return first_line.partition("  #")[0].strip()


def _is_complete_command(inline_code):
    """Return whether `inline_code` is more than `vpatch COMMAND`, and has no placeholder."""
    _program, _command, *arguments = inline_code.split()
    return bool(arguments) and not _PLACEHOLDER_PATTERN.search(inline_code)


def _parse_code_block(language, block):
    if language in ("sh", "dockerfile"):
        return [
            ManualStep(StepKind.COMMAND, command, starts_block=index == 0)
            for index, command in enumerate(_split_commands(block))
        ]
    if language == "text":
        return [ManualStep(StepKind.OUTPUT, block)]
    if _FILE_NAME_COMMENT_PATTERN.match(block):
        return [ManualStep(StepKind.FILE, block)]
    if language == "python":
        kind = StepKind.RULES if "from patcher.rules" in block else StepKind.PROGRAM
        return [ManualStep(kind, block)]
    assert language in ("toml", "yaml"), f"A `{language}` block cannot be tested:\n{block}"
    return []


def _split_commands(block):
    """Return the shell commands of a shell script or a Dockerfile."""
    script = re.sub(r"(?m)^RUN ", "", block)
    script = re.sub(r"(?m)^COPY ", "cp -R ", script)
    lines = map(str.strip, re.split(r"\n| && ", script.replace("\\\n", "")))
    return [line for line in lines if line and not line.startswith("#")]
