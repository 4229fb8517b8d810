"""References to code in a set's `added/` directory, where a linter can check it."""

from dataclasses import dataclass
from pathlib import Path

from patcher.errors import suggest_close_match
from patcher.fs.paths import is_safe_relative_path
from patcher.fs.views import DirectoryFiles
from patcher.rules.errors import InvalidRuleError
from patcher.rules.statement_spans import get_leading_comment_line
from patcher.rules.symbols import find_definitions, iter_symbols
from patcher.syntax.source import ParseError, decode_source, parse_source


@dataclass(frozen=True)
class AddedCode:
    """The file `added/FILE` of the running set, or its definition `symbol` if that is not empty."""

    file: str
    symbol: str

    def read_file(self, set_directory: Path) -> bytes:
        files = DirectoryFiles(set_directory / "added")
        content = files.read(self.file) if is_safe_relative_path(self.file) else None
        if content is None:
            raise InvalidRuleError(
                f"the set has no file added/{self.file}. Create it, or correct the path."
            )
        return content

    def read_code(self, set_directory: Path) -> str:
        """Return the definition with its decorators and leading comment, or the whole file."""
        try:
            source = parse_source(decode_source(self.read_file(set_directory))[0])
        except ParseError as error:
            location = f"{self.file}:{error.line}" if error.line else self.file
            raise InvalidRuleError(f"added/{location}: {error.reason}. Correct the file.") from None
        if not self.symbol:
            return source.text
        definitions = find_definitions(source.tree, self.symbol)
        if len(definitions) != 1:
            suggestion = suggest_close_match(self.symbol, dict(iter_symbols(source.tree)))
            raise InvalidRuleError(
                f"added/{self.file} has {len(definitions)} definitions of {self.symbol}. "
                f"Define it exactly once.{suggestion}"
            )
        first_line = get_leading_comment_line(source, definitions[0])
        last_line = source.get_line_number(source.get_span(definitions[0]).end - 1)
        return "".join(source.lines[first_line - 1 : last_line])


def added(file: str, symbol: str = "") -> AddedCode:
    """Refer to the set's `added/FILE`, or to its definition `symbol`, wherever code is accepted."""
    return AddedCode(file, symbol)
