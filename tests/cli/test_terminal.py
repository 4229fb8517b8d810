"""Control characters in the text of a set are escaped before they reach the terminal."""

import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest
from helpers.support import run_vpatch, write_set

CONTROL_SEQUENCES = "\x1b]0;title\x07\x1b[31;42m\x9b2J\r\u202e"


def run_in_terminal(*arguments):
    """Run vpatch in a pseudo-terminal, and return its stdout and stderr."""
    controller, terminal = pty.openpty()
    command = [sys.executable, "-m", "vpatch", *map(str, arguments)]
    with subprocess.Popen(command, stdout=terminal, stderr=terminal):
        os.close(terminal)
        output = b""
        with suppress(OSError):  # Linux raises EIO at the end of the output
            while chunk := os.read(controller, 2**16):
                output += chunk
    os.close(controller)
    return output.decode().replace("\r\n", "\n")


@pytest.fixture(autouse=True)
def set_with_control_sequences(patches):
    path, content = f"demo/{CONTROL_SEQUENCES}.py", "# " + CONTROL_SEQUENCES.replace("\r", "")
    rules = f"@rule({path!r})\ndef add(file): file.create({content!r})"
    manifest_file = write_set(patches, "mine", rules) / "patch.toml"
    summary = json.dumps(f"{CONTROL_SEQUENCES}\ninjected line")
    manifest_file.write_text(manifest_file.read_text().replace('"About mine"', summary))


@pytest.mark.parametrize(
    "arguments",
    [
        ["list"],
        ["show", "mine"],
        ["apply", "--tree=tree"],
        ["diff", "--tree=tree"],
        ["show", CONTROL_SEQUENCES],
    ],
)
def test_terminal_output_escapes_control_sequences(tree, arguments):
    output = run_in_terminal(*arguments)
    assert "\\x1b]0;title\\x07" in output
    without_status_colors = re.sub(r"\x1b\[(0|1|3[0-7])m", "", output)
    assert without_status_colors.replace("\n", "").replace("\t", "").isprintable()
    assert "\ninjected" not in output


def test_terminal_output_keeps_status_colors(tree):
    assert "\x1b[32m" in run_in_terminal("apply", "--tree=tree")


def test_diff_to_pipe_keeps_exact_bytes(tree):
    assert "+# \x1b]0;title\x07\x1b[31;42m" in run_vpatch("diff", "--tree=tree").stdout
