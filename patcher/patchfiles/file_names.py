"""Parse and quote the file names in a diff's headers."""

import os
import re

type PathPair = tuple[str | None, str | None]
"""The old and the new path. None stands for a file that does not exist on that side."""

_QUOTED_NAME = re.compile(rb'"(?:[^"\\]|\\.)*"')
_TIMESTAMP = re.compile(rb"\t.*| +\d{4}-\d\d-\d\d \d\d:.*")


def parse_git_header_names(line: bytes) -> PathPair | None:
    """Return the paths in a `diff --git` line, or None if they differ in length.

    They differ only for a rename or a copy, whose extended headers state the paths.
    """
    names = line.removeprefix(b"diff --git ").rstrip(b"\r\n")
    middle = len(names) // 2
    if names[middle : middle + 1] != b" ":
        return None
    return parse_unified_names(names[:middle], names[middle + 1 :])


def parse_unified_names(old_field: bytes, new_field: bytes) -> PathPair:
    """Return the paths in the text after `---` and `+++`, without git's one-letter prefixes.

    Both sides get the same path, since `x.py.orig` to `x.py` is not a rename.
    """
    old_name, new_name = (
        unquote_path(_TIMESTAMP.sub(b"", field.rstrip())) for field in (old_field, new_field)
    )
    if new_name == "/dev/null":
        return (None if old_name == new_name else re.sub(r"^[aciow]/", "", old_name)), None
    path = old_name if new_name.startswith(old_name + ".") else new_name
    if old_name == "/dev/null" or old_name[:2] != new_name[:2] or old_name[:2] in ("a/", "b/"):
        path = re.sub(r"^[abciow]/", "", path)
    old_root, _, old_relative = old_name.partition("/")
    new_root, _, new_relative = new_name.partition("/")
    # The roots in `diff -r old new` are dropped, but in `diff -r vllm.orig vllm` it is the package.
    if old_relative and old_relative == new_relative and not old_root.startswith(new_root):
        path = new_relative
    return None if old_name == "/dev/null" else path, path


def quote_path(path: str) -> bytes:
    """Return `path` as git writes it: C-quoted if it has a control character or needs escaping."""
    encoded = os.fsencode(path)
    escaped = re.sub(rb'[\x00-\x1f"\\]', lambda match: b"\\%03o" % match[0][0], encoded)
    return encoded if escaped == encoded else b'"%b"' % escaped


def unquote_path(name: bytes) -> str:
    if _QUOTED_NAME.fullmatch(name):
        name = re.sub(rb"\\([0-3][0-7]{2}|.)", _decode_escape, name[1:-1])
    return os.fsdecode(name)


def _decode_escape(match: re.Match[bytes]) -> bytes:
    sequence = match[1]
    if len(sequence) == 3:
        return bytes([int(sequence, 8)])
    return sequence.translate(bytes.maketrans(b"abtnvfr", b"\a\b\t\n\v\f\r"))
