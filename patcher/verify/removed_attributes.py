"""Find reads of attributes that an old release defined and the new one never mentions.

This is a text search, so it also covers objects whose type the resolver cannot infer.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, partial

from patcher.diagnostics.codes import verify as codes
from patcher.fs.views import Files
from patcher.semantic.program import split_words
from patcher.syntax.nodes import get_dotted_name, iter_scope_statements
from patcher.syntax.source import ParsedSource, split_lines
from patcher.verify.faults import CheckFinding, Fault, FaultKind, FaultSeverity

# An access to an attribute whose name has at least four characters.
_ATTRIBUTE_ACCESS = re.compile(r"\.(?<=[\w)\]]\.)([^\W\d]\w{3,})")
_REFLECTIVE_ACCESS = re.compile(
    r"""attr\((?:(?<=\b[gs]etattr\()|(?<=\bhasattr\())\s*[\w.]+,\s*["'](\w{4,})["']"""
)
# An attribute assignment, a field, a function, or a name in a string such as `hasattr` takes.
_ATTRIBUTE_DEFINITION = re.compile(
    rb"\.(\w++) *+(?::.*)?=(?!=)|\n ++(\w++) *+[:=] |def (\w+)|[\"'](\w+)[\"']"
)


class RemovedAttributeChecker:
    """Checks the files of a change that moves from the release `old_files` to `new_files`."""

    def __init__(
        self, old_files: Files | None, new_files: Files, changed_contents: Iterable[bytes]
    ) -> None:
        """If `old_files` is None, the old release is unknown and may have defined any name."""
        self._new_files = new_files
        self._changed_contents = list(changed_contents)
        self._read_old_package = old_files and cache(partial(_read_package_source, old_files))
        self._read_new_package = cache(partial(_read_package_source, new_files))

    def find_faults(self, path: str, source: ParsedSource) -> Iterator[Fault]:
        """Yield the faults in `source`, the changed content for `path` in the new release."""
        package = self._new_files.to_import_path(path).partition("/")[0]
        upstream_words = set(split_words(self._new_files.read(path) or b""))
        for name in dict.fromkeys(_ATTRIBUTE_ACCESS.findall(source.text)):
            if name.encode() in upstream_words or not self._is_removed(name.encode(), package):
                continue
            finding = build_removed_attribute_finding(name)
            for line in source.find_matching_lines(rf"\.{name}\b"):
                if _has_first_party_access(name, source, line, package):
                    source_line = source.lines[line - 1].strip()
                    yield Fault(path, "", source_line, finding, line, changed_path=path)

    def find_reflection_faults(self, path: str, source: ParsedSource) -> Iterator[Fault]:
        """Yield each `getattr`, `hasattr` or `setattr` in `source` of a removed attribute."""
        package = self._new_files.to_import_path(path).partition("/")[0]
        upstream_words = set(split_words(self._new_files.read(path) or b""))
        for match in _REFLECTIVE_ACCESS.finditer(source.text):
            name = match[1].encode()
            if name in upstream_words or name in self._names_assigned_by_change:
                continue
            if self._is_removed_from_release(name, package):
                diagnostic = codes.REMOVED_ATTRIBUTE.create(name=match[1])
                severity = FaultSeverity.REVIEW_IF_MERGED
                finding = CheckFinding(FaultKind.ATTRIBUTE, match[1], diagnostic, severity)
                line = len(split_lines(source.text[: match.end()]))
                yield Fault(path, "", source.lines[line - 1].strip(), finding, line, path)

    @cached_property
    def _names_assigned_by_change(self) -> set[bytes]:
        """Like `_names_defined_by_change`, without the names that occur only in strings."""
        return {
            name
            for content in self._changed_contents
            for *groups, _ in _ATTRIBUTE_DEFINITION.findall(content)
            for name in groups
        }

    @cached_property
    def _names_defined_by_change(self) -> set[bytes]:
        return {
            name
            for content in self._changed_contents
            for groups in _ATTRIBUTE_DEFINITION.findall(content)
            for name in groups
        }

    def _is_removed(self, name: bytes, package: str) -> bool:
        return name not in self._names_defined_by_change and self._is_removed_from_release(
            name, package
        )

    def _is_removed_from_release(self, name: bytes, package: str) -> bool:
        if name in self._read_new_package(package):
            return False
        if not self._read_old_package:
            return True
        definition_regex = rb"%b(?:(?<=def %b)\(|(?<=[ .]%b) *(?::|=(?!=)))" % (name, name, name)
        return bool(re.search(definition_regex, self._read_old_package(package)))


def build_removed_attribute_finding(name: str) -> CheckFinding:
    return CheckFinding(FaultKind.ATTRIBUTE, name, codes.REMOVED_ATTRIBUTE.create(name=name))


def _has_first_party_access(name: str, source: ParsedSource, line: int, package: str) -> bool:
    """Return whether `line` accesses `name` on anything but an external module, such as `torch`."""
    nodes = (node_path[-1] for node_path in source.iter_node_paths(line))
    owners = (node.value for node in nodes if isinstance(node, ast.Attribute) and node.attr == name)
    external_modules = {
        alias.asname or alias.name.partition(".")[0]
        for statement in iter_scope_statements(source.tree)
        if isinstance(statement, ast.Import)
        for alias in statement.names
        if alias.name.partition(".")[0] != package
    }
    return any(get_dotted_name(owner).partition(".")[0] not in external_modules for owner in owners)


def _read_package_source(files: Files, package: str) -> bytes:
    """Return the concatenation of all Python files of `package`."""
    directory = files.get_package_directory(package)
    return b"\n".join(
        files.read(path) or b""
        for path in files.list_paths()
        if path.startswith(directory) and path.endswith(".py")
    )
