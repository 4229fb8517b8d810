"""The Python modules of a tree, parsed on first use, with text searches over them."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from patcher._util.operation_cache import cache_per_operation
from patcher.fs.views import IMPORT_ROOTS, Files
from patcher.semantic.scopes import SourceModule
from patcher.syntax.source import ParseError, decode_source, parse_source

# A table for `bytes.translate` that turns every byte outside identifiers into a space.
_NON_WORD_TO_SPACE = re.sub(rb"[^\w\x80-\xff]", b" ", bytes(range(256)))
_SOURCELESS_MODULE_PATH = re.compile(r"(.*/\w+)\.(pyi|pyx|(.*\.)?(so|pyd))")
_MAX_CLASS_NAME_LENGTH = 99
_CACHED_FILE_COUNT = 10_000


@cache_per_operation(maxsize=_CACHED_FILE_COUNT)
def _collect_possible_base_names(content: bytes) -> frozenset[bytes]:
    """Return the words in the base lists of `content`, and classes imported with `as`."""
    base_lists = b" ".join(re.findall(rb"class \w+(?:\[.*\])?\(([^)]*)", content))
    texts_before_alias = (
        content[max(match.start() - _MAX_CLASS_NAME_LENGTH, 0) : match.start()]
        for match in re.finditer(rb" as [A-Z_]", content)
    )
    aliased_names = (re.split(rb"\W", text)[-1] for text in texts_before_alias)
    return frozenset([*re.findall(rb"\w+", base_lists), *aliased_names])


def split_words(content: bytes) -> list[bytes]:
    """Return the identifiers and numbers in `content`, including those in strings and comments."""
    return content.translate(_NON_WORD_TO_SPACE).split()


def get_module_name(path: str) -> str:
    """Return the dotted name of the Python file at the tree path `path`."""
    root = max((root for root in IMPORT_ROOTS if path.startswith(root)), key=len)
    return path.removeprefix(root).removesuffix(".py").removesuffix("/__init__").replace("/", ".")


class Program:
    """The modules of `files`. A search covers the top-level package of the module `near`."""

    def __init__(self, files: Files) -> None:
        self.files = files
        self.parsed_size = 0
        """The total size in bytes of the modules that are in memory."""
        self._modules_by_path: dict[str, SourceModule | None] = {}
        self._contents_by_package: dict[str, dict[str, bytes]] = {}

    def get_module_at(self, path: str) -> SourceModule | None:
        """Return the module at `path`, or None if the file is missing or cannot be parsed."""
        if path not in self._modules_by_path:
            self._modules_by_path[path] = self._parse_module(path)
        return self._modules_by_path[path]

    def get_module(self, name: str) -> SourceModule | None:
        """Return the module with the dotted `name`, or None if it has no parsable source."""
        stem = self._get_path_stem(name)
        if not stem:
            return None
        return self.get_module_at(f"{stem}/__init__.py") or self.get_module_at(f"{stem}.py")

    def is_first_party(self, name: str) -> bool:
        """Return whether the dotted `name` starts with a top-level package of the tree."""
        return self._get_path_stem(name) is not None

    def has_module(self, name: str) -> bool:
        """Return whether the tree has the module as source, a directory, a stub or an extension."""
        stem = self._get_path_stem(name)
        if stem is None:
            return False
        if any(self.files.read(stem + suffix) is not None for suffix in ("/__init__.py", ".py")):
            return True
        return stem in self.files.directories or stem in self._sourceless_module_stems

    def clear_modules(self) -> None:
        """Free all parsed modules. Their scopes and inferred values must not be used afterwards."""
        for module in filter(None, self._modules_by_path.values()):
            module.break_reference_cycles()
        self._modules_by_path, self.parsed_size = {}, 0

    def iter_candidate_files(
        self, word: str, near: SourceModule | None
    ) -> Iterable[tuple[str, bytes]]:
        """Return the path and content of each Python file that may contain `word`.

        This implementation returns the whole package of `near`. A subclass may use an index.
        """
        assert near
        package = near.name.partition(".")[0]
        if package not in self._contents_by_package:
            prefixes = (f"{self._get_path_stem(package)}/", near.path)
            self._contents_by_package[package] = {
                path: self.files.read(path) or b""
                for path in self.files.list_paths()
                if path.startswith(prefixes) and path.endswith(".py")
            }
        return self._contents_by_package[package].items()

    def search_modules(self, word: str, regex: str, near: SourceModule) -> Iterator[SourceModule]:
        """Yield the parsable modules among the results of `search_paths`."""
        return filter(None, map(self.get_module_at, self.search_paths(word, regex, near)))

    def search_paths(
        self, word: str, regex: str, near: SourceModule | None = None
    ) -> Iterator[str]:
        """Yield the paths of the files that match `regex`, without parsing them.

        Every match must contain `word`, which serves as a fast filter.
        """
        encoded_word, pattern = word.encode(), re.compile(regex.encode())
        for path, content in self.iter_candidate_files(word, near):
            if encoded_word in content and pattern.search(content):
                yield path

    def iter_possible_subclass_modules(
        self, class_name: str, near: SourceModule
    ) -> Iterator[SourceModule]:
        """Yield the modules that may derive a class from one named `class_name`."""
        encoded_name = class_name.encode()
        for path, content in self.iter_candidate_files(class_name, near):
            is_candidate = encoded_name in _collect_possible_base_names(content)
            if is_candidate and (module := self.get_module_at(path)):
                yield module

    @cached_property
    def _sourceless_module_stems(self) -> set[str]:
        matches = map(_SOURCELESS_MODULE_PATH.fullmatch, self.files.list_paths())
        return {match[1] for match in matches if match}

    def _get_path_stem(self, name: str) -> str | None:
        """Return the tree path of the module `name` without a suffix, or None if it is external."""
        root = self.files.package_roots.get(name.partition(".")[0])
        return None if root is None else root + name.replace(".", "/")

    def _parse_module(self, path: str) -> SourceModule | None:
        content = self.files.read(path)
        if content is None:
            return None
        self.parsed_size += len(content)
        try:
            text, _ = decode_source(content)
            return SourceModule(get_module_name(path), path, parse_source(text))
        except ParseError:
            return None
