"""The part of a patch that changes one file, and its hunks."""

from dataclasses import dataclass
from functools import cached_property

from patcher.patchfiles.file_names import quote_path

_REGULAR_FILE_MODE = 0o100644
_NO_NEWLINE_MARKER = b"\n\\ No newline at end of file\n"


@dataclass(frozen=True)
class Hunk:
    start: int
    """The zero-based line of the old file at which the patch expects the hunk."""
    heading: bytes
    """The text after the second `@@`, usually the enclosing definition."""
    lines: tuple[bytes, ...]
    """Each with its prefix (space, `+` or `-`), and with its line ending if it has one."""

    @cached_property
    def old_lines(self) -> list[bytes]:
        return [line[1:] for line in self.lines if line[:1] != b"+"]

    @cached_property
    def new_lines(self) -> list[bytes]:
        return [line[1:] for line in self.lines if line[:1] != b"-"]

    @property
    def has_context(self) -> bool:
        """Whether the hunk has a context line that is not blank."""
        return any(line[:1] == b" " and line.strip() for line in self.lines)


@dataclass(frozen=True)
class FileDiff:
    old_path: str | None
    """None for a new file."""
    new_path: str | None
    """None for a deleted file."""
    hunks: tuple[Hunk, ...] = ()
    old_mode: int | None = None
    new_mode: int | None = None
    blob_hashes: tuple[str, str] | None = None
    """git's abbreviated object hashes of the old and the new content."""
    binary: bytes | None = None
    """git's encoding of a binary change. Empty if the patch only says that the files differ."""
    is_copy: bool = False

    @property
    def path(self) -> str:
        return self.new_path or self.old_path or ""

    def render(self) -> bytes:
        """Return the diff in git's format.

        Prefer `render_git_diff`. This is for a file whose content is unavailable to git.
        """
        old_name = quote_path(f"a/{self.old_path or self.new_path}")
        new_name = quote_path(f"b/{self.path}")
        header = [b"diff --git %b %b" % (old_name, new_name)]
        if self.old_path is None:
            header.append(b"new file mode %o" % (self.new_mode or _REGULAR_FILE_MODE))
        elif self.new_path is None:
            header.append(b"deleted file mode %o" % (self.old_mode or _REGULAR_FILE_MODE))
        else:
            if self.old_mode and self.new_mode:
                header += [b"old mode %o" % self.old_mode, b"new mode %o" % self.new_mode]
            if self.old_path != self.new_path:
                operation = b"copy" if self.is_copy else b"rename"
                header.append(b"%b from %b" % (operation, quote_path(self.old_path)))
                header.append(b"%b to %b" % (operation, quote_path(self.new_path)))
        if self.blob_hashes:
            header.append("index {}..{}".format(*self.blob_hashes).encode())
        if self.binary:
            return b"\n".join([*header, b"GIT binary patch", self.binary])
        if self.hunks:
            header.append(b"--- " + (_terminate_name(old_name) if self.old_path else b"/dev/null"))
            header.append(b"+++ " + (_terminate_name(new_name) if self.new_path else b"/dev/null"))
        return b"\n".join([*header, _render_hunks(self.hunks)])


def _terminate_name(name: bytes) -> bytes:
    """Append the tab by which `patch` finds the end of a name that contains a space."""
    return name + b"\t" if b" " in name else name


def _render_hunks(hunks: tuple[Hunk, ...]) -> bytes:
    lines, line_delta = [], 0
    for hunk in hunks:
        old_range = _format_range(hunk.start, len(hunk.old_lines))
        new_range = _format_range(hunk.start + line_delta, len(hunk.new_lines))
        lines.append((b"@@ -%b +%b @@ %b" % (old_range, new_range, hunk.heading)).rstrip() + b"\n")
        lines += [
            line if line.endswith(b"\n") else line + _NO_NEWLINE_MARKER for line in hunk.lines
        ]
        line_delta += len(hunk.new_lines) - len(hunk.old_lines)
    return b"".join(lines)


def _format_range(start: int, line_count: int) -> bytes:
    """Format a hunk header's range. An empty range names the line before zero-based `start`."""
    return b"%d,%d" % (start + 1 if line_count else start, line_count)
