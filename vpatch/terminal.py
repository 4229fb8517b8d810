"""Write text to the terminal with its control characters escaped.

Text from sets, patches and repositories is untrusted, and must not be able to control the terminal.
"""

import os
import re
import sys

import typer

# C0 and C1 controls except tab and newline, Unicode line separators, bidirectional overrides, and
# the surrogates that stand for undecodable bytes.
_CONTROL_CHARACTERS = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\udc80-\udcff]"
)
# Replaces the ESC of vpatch's own color codes until `echo` has escaped all other control
# characters. It is random, so that untrusted text cannot contain it.
_ESC_PLACEHOLDER = f"<{os.urandom(8).hex()}>"


def echo(text: str, *, err: bool = False, nl: bool = True) -> None:
    """Like `typer.echo`, but escape all control characters that `colorize` did not add."""
    safe_text = escape_controls(text).replace(_ESC_PLACEHOLDER, "\x1b")
    typer.echo(safe_text, err=err, nl=nl)  # noqa: TID251


def echo_patch(patch: bytes) -> None:
    """Print `patch`: escaped for a terminal, and byte for byte for a pipe or a file."""
    if sys.stdout.isatty():
        echo(patch.decode(errors="surrogateescape"), nl=False)
    else:
        typer.echo(patch, nl=False)  # noqa: TID251


def colorize(text: str, color: str) -> str:
    """Return `text` in bold and in `color`. The result must be printed with `echo`."""
    styled_text = typer.style(escape_controls(text), fg=color, bold=True)
    return styled_text.replace("\x1b", _ESC_PLACEHOLDER)


def escape_controls(text: str) -> str:
    """Return `text` with each control character except tab and newline as a backslash escape."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def escape_line(text: str) -> str:
    """Like `escape_controls`, but also escape tabs and newlines, so that `text` stays one line."""
    return escape_controls(text.replace("\n", "\\n").replace("\t", "\\t"))
