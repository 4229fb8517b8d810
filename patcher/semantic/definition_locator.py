"""Find the module that defines a top-level name after a move between two versions of a tree."""

import ast
import re

from patcher.semantic.program import Program
from patcher.semantic.scopes import SourceModule

# After this many modules an import cycle is assumed, which costs only a function-level import.
_MAX_VISITED_MODULES = 40


class DefinitionLocator:
    """Locates definitions of the program `old` in the program `new`."""

    def __init__(self, old: Program, new: Program) -> None:
        self._old, self._new = old, new

    def find_new_module(self, module_name: str, name: str) -> str | None:
        """Return the module of the new program from which to import the old `module_name.name`.

        Return None if there is no such module, or more than one.
        """
        origin = _resolve_origin(self._old, module_name, name)
        top_package = self._new.get_module(module_name.partition(".")[0])
        if origin is None or top_package is None or origin[1] != name:
            return self._find_new_parent_package(module_name, name)
        if _defines_name(self._new.get_module(origin[0]), name):
            return origin[0]
        candidates = [
            candidate
            for candidate in self.find_defining_modules(name, top_package)
            if not _defines_name(self._old.get_module(candidate), name)
        ]
        return candidates[0] if len(candidates) == 1 else None

    def find_defining_modules(self, name: str, near: SourceModule) -> list[str]:
        """Return the new program's modules, in the package of `near`, that define `name`."""
        definition_regex = rf"(?m)^(?:(?:async )?def |class |){re.escape(name)}\b *[(:=\[]"
        modules = self._new.search_modules(name, definition_regex, near)
        return [module.name for module in modules if _defines_name(module, name)]

    def resolve_origin(self, module_name: str, name: str) -> tuple[str, str] | None:
        """Return the defining module and original name of the new program's `module_name.name`."""
        return _resolve_origin(self._new, module_name, name)

    def may_import(self, importer_name: str, imported_name: str) -> bool:
        """Return whether importing `importer_name` may transitively import `imported_name`."""
        seen, pending = {importer_name}, [importer_name]
        while pending:
            module = self._new.get_module(pending.pop())
            if module is None:
                continue
            for statement in module.source.tree.body:
                if isinstance(statement, ast.ImportFrom):
                    parent = module.resolve_imported_module(statement)
                    names = {parent, *(f"{parent}.{alias.name}" for alias in statement.names)}
                elif isinstance(statement, ast.Import):
                    names = {alias.name for alias in statement.names}
                else:
                    continue
                if imported_name in names or len(seen) > _MAX_VISITED_MODULES:
                    return True
                pending += [name for name in names - seen if self._new.has_module(name)]
                seen.update(pending)
        return False

    def _find_new_parent_package(self, package_name: str, name: str) -> str | None:
        """Return the package to which the submodule `package_name.name` moved, if it is unique."""
        if self._old.get_module(f"{package_name}.{name}") is None:
            return None
        files, top_level_name = self._new.files, package_name.partition(".")[0]
        import_paths = [
            files.to_import_path(path)
            for path in files.list_paths()
            if path.endswith(f"/{name}.py")
        ]
        module_names = [
            path.removesuffix(".py").replace("/", ".")
            for path in import_paths
            if path.startswith(f"{top_level_name}/")
        ]
        added_modules = [module for module in module_names if not self._old.has_module(module)]
        return added_modules[0].rpartition(".")[0] if len(added_modules) == 1 else None


def _defines_name(module: SourceModule | None, name: str) -> bool:
    """Return whether `module` binds `name` other than by an import."""
    bindings = module.scope.bindings.get(name, []) if module else []
    return any(not isinstance(binding.node, ast.alias) for binding in bindings)


def _resolve_origin(program: Program, module_name: str, name: str) -> tuple[str, str] | None:
    """Follow re-exports of `module_name.name` to the module and the name of its definition."""
    seen = set()
    while (module_name, name) not in seen and (module := program.get_module(module_name)):
        seen.add((module_name, name))
        if _defines_name(module, name):
            return module_name, name
        from_imports = [
            binding
            for binding in module.scope.bindings.get(name, [])
            if isinstance(binding.statement, ast.ImportFrom)
        ]
        if from_imports:
            module_name = module.resolve_imported_module(from_imports[0].statement)
            name = from_imports[0].node.name
            continue
        for star_import in module.scope.bindings.get("*", []):
            star_module_name = module.resolve_imported_module(star_import.statement)
            if _defines_name(program.get_module(star_module_name), name):
                module_name = star_module_name
                break
    return None
