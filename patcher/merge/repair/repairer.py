"""Repair the faults that a merge leaves in the imports and aliases of one file."""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import merge as codes
from patcher.fs.views import Files
from patcher.merge.diagnostics import create_diagnostic
from patcher.merge.edit_script.imports import (
    add_import,
    get_block_imports,
    get_imported_names,
    parse_imported_names,
    remove_imported_names,
    set_imported_names,
)
from patcher.merge.merged_file import MergedHunk
from patcher.merge.repair.aliases import find_alias_assignment, insert_alias
from patcher.merge.tree.bindings import find_bound_names
from patcher.merge.tree.editor import TreeEditor
from patcher.merge.tree.statement_parser import parse_statement_tree
from patcher.merge.tree.statements import StatementKind, StatementNode
from patcher.semantic.definition_locator import DefinitionLocator
from patcher.semantic.program import Program, get_module_name
from patcher.syntax.imports import ImportedName, resolve_relative_module
from patcher.verify import Fault
from patcher.verify.faults import FaultKind


class RepairOutcome(NamedTuple):
    """The result of an attempt to repair one fault."""

    is_repaired: bool
    review_reasons: tuple[Diagnostic, ...] = ()
    """The reasons to review an inferred repair, and notes on the others."""

    @classmethod
    def for_review(cls, *review_reasons: Diagnostic) -> RepairOutcome:
        return cls(is_repaired=True, review_reasons=review_reasons)


REPAIRED = RepairOutcome(is_repaired=True)
NOT_REPAIRED = RepairOutcome(is_repaired=False)


class RepairSources(NamedTuple):
    """The trees that one round of repairs reads."""

    our_files: Files
    their_files: Files
    merged_files: Files
    definition_locator: DefinitionLocator
    """Finds where a definition of `their_files` is in `merged_files`."""

    @classmethod
    def from_files(cls, *, ours: Files, theirs: Files, merged: Files) -> RepairSources:
        return cls(ours, theirs, merged, DefinitionLocator(Program(theirs), Program(merged)))


class FileRepairer:
    """Edits the merged file `tree_path` in memory.

    In each method, `change_path` is the import path of the changed file that the faulty code is
    from. It differs from the merged file's own if ours moved that code.
    """

    def __init__(self, tree_path: str, sources: RepairSources) -> None:
        self._sources, self._locator = sources, sources.definition_locator
        self._module = parse_statement_tree(sources.merged_files.read(tree_path) or b"", tree_path)
        self._import_path = sources.merged_files.to_import_path(tree_path)
        self._editor = TreeEditor()
        self._get_their_module = cache(self._parse_their_module)

    def repair_fault(self, fault: Fault, hunk: MergedHunk) -> RepairOutcome:
        """Try to repair `fault`, which the edit of `hunk` introduced."""
        nodes = [node for node in self._module.walk() if 0 < node.line_number <= fault.line]
        if not nodes:
            return NOT_REPAIRED
        node, kind, name = nodes[-1], fault.finding.kind, fault.finding.name
        if node.is_import:
            if node in self._editor.deleted_nodes:
                return REPAIRED  # by the repair of an earlier fault
            if kind is FaultKind.DUPLICATE:
                return self._remove_duplicate_import(node, name)
            return self._redirect_import(node, fault, hunk.change_path)
        if kind is not FaultKind.UNDEFINED:
            return NOT_REPAIRED
        their_function = self._find_their_function(hunk)
        if (
            their_function
            and node.enclosing_scope.is_function
            and name in find_bound_names(their_function)
        ):
            return self._restore_alias(node, name, their_function)
        return self._add_missing_import(node, name, hunk.change_path)

    def render_text(self) -> str:
        """Return the file's text with the repairs so far."""
        return self._editor.render_module(self._module).text

    @cached_property
    def _our_module(self) -> StatementNode:
        path = self._module.path
        return parse_statement_tree(self._sources.our_files.read(path) or b"", path)

    def _parse_their_module(self, change_path: str) -> StatementNode:
        files = self._sources.their_files
        return parse_statement_tree(files.read(files.to_tree_path(change_path)) or b"", change_path)

    def _find_their_function(self, hunk: MergedHunk) -> StatementNode | None:
        """Return their version of the function that the edit of `hunk` is in."""
        nodes = self._get_their_module(hunk.change_path).walk()
        return next(
            (node for node in nodes if node.is_function and node.symbol == hunk.base_symbol), None
        )

    def _restore_alias(
        self, reader: StatementNode, name: str, their_function: StatementNode
    ) -> RepairOutcome:
        assignment = find_alias_assignment(name, their_function)
        if assignment is None:
            return NOT_REPAIRED
        insert_alias(self._editor, assignment, reader)
        reason = create_diagnostic(codes.ALIAS_RESTORED, code=assignment.header_code)
        return RepairOutcome.for_review(reason)

    def _redirect_import(
        self, node: StatementNode, fault: Fault, change_path: str
    ) -> RepairOutcome:
        """Import the unresolved names of `node` from where they now are, or drop unused ones."""
        assert node.parent
        names = get_imported_names(self._editor, node)
        is_module_missing = fault.finding.kind is FaultKind.MODULE
        stale_names = [
            name for name in names if is_module_missing or name.name == fault.finding.name
        ]
        if not stale_names:
            return NOT_REPAIRED
        redirected_names = []
        for name in stale_names:
            old_module = resolve_relative_module(name.module or "", change_path)
            if new_module := self._locator.find_new_module(old_module, name.name):
                redirected_names.append(name._replace(module=new_module))
            elif self._is_import_needed(name, change_path):
                return NOT_REPAIRED

        if stale_names == names and len({name.module for name in redirected_names}) == 1:
            set_imported_names(self._editor, node, redirected_names)
        else:
            for name in redirected_names:
                add_import(self._editor, node.parent, name, _get_package(change_path), near=node)
            remove_imported_names(self._editor, node, stale_names)
        return RepairOutcome.for_review(
            *(
                create_diagnostic(codes.IMPORT_REDIRECTED, name=name.name, module=name.module)
                for name in redirected_names
            )
        )

    def _is_import_needed(self, name: ImportedName, change_path: str) -> bool:
        """Return whether the merged file uses `name`, or their file only re-exports it."""
        if _uses_name(self._module, name.bound_name):
            return True
        return not _uses_name(self._get_their_module(change_path), name.bound_name)

    def _remove_duplicate_import(self, node: StatementNode, bound_name: str) -> RepairOutcome:
        """Remove their import if both sides import one object through different modules."""
        assert node.parent
        imports = {
            name: import_node
            for name, import_node in get_block_imports(self._editor, node.parent).items()
            if name.bound_name == bound_name
        }
        origins = {
            self._locator.resolve_origin(
                resolve_relative_module(name.module or "", self._import_path), name.name
            )
            for name in imports
        }
        if len(imports) != 2 or len(origins) != 1 or None in origins:
            return NOT_REPAIRED
        our_names = {name for name, _ in _iter_imports(self._our_module)}
        their_name = next((name for name in imports if name not in our_names), None)
        if their_name is None:
            return NOT_REPAIRED
        remove_imported_names(self._editor, imports[their_name], [their_name])
        return REPAIRED

    def _add_missing_import(
        self, reader: StatementNode, bound_name: str, change_path: str
    ) -> RepairOutcome:
        """Import `bound_name` as their file does, as ours did, or from where it now is."""
        their_module = self._get_their_module(change_path)
        for module in (their_module, self._our_module):
            imports = {
                name: node for name, node in _iter_imports(module) if name.bound_name == bound_name
            }
            visible_imports = [
                (name, node)
                for name, node in imports.items()
                if node.enclosing_scope is module or reader.symbol.startswith(node.symbol)
            ]
            if len(visible_imports) != 1:
                continue
            ((name, node),) = visible_imports
            if name.module and module is their_module and change_path != self._import_path:
                name = name._replace(module=resolve_relative_module(name.module, change_path))
            block = _find_corresponding_block(node, reader)
            if block is None:
                return NOT_REPAIRED
            add_import(self._editor, block, name, _get_package(change_path))
            return REPAIRED
        return self._import_moved_definition(reader, bound_name, change_path)

    def _import_moved_definition(
        self, reader: StatementNode, name: str, change_path: str
    ) -> RepairOutcome:
        """Import `name`, which their file defines, if it is in another module than `reader` now."""
        own_module = get_module_name(self._import_path)
        new_module = self._locator.find_new_module(get_module_name(change_path), name)
        if new_module is None or new_module == own_module:
            return NOT_REPAIRED
        block = self._module
        if self._locator.may_import(new_module, own_module):
            # A module-level import would be circular, so it goes in the outermost function.
            functions = [node for node in reader.iter_ancestors() if node.is_function]
            if not functions:
                return NOT_REPAIRED
            block = functions[-1]
        add_import(self._editor, block, ImportedName(new_module, name), _get_package(change_path))
        reason = create_diagnostic(codes.IMPORT_REDIRECTED, name=name, module=new_module)
        return RepairOutcome.for_review(reason)


def _get_package(import_path: str) -> str:
    return import_path.partition("/")[0]


def _iter_imports(module: StatementNode) -> Iterator[tuple[ImportedName, StatementNode]]:
    """Yield each name that `module` imports at any depth, with its statement."""
    for node in module.walk():
        if node.is_import:
            yield from ((name, node) for name in parse_imported_names(node.header))


def _find_corresponding_block(
    import_node: StatementNode, reader: StatementNode
) -> StatementNode | None:
    """Return the block in the file of `reader` that corresponds to the block of `import_node`.

    That is the function of `reader`, its module, or a top-level `if` with the same condition.
    """
    block = import_node.parent
    assert block
    if import_node.enclosing_scope.is_function:
        return next((node for node in reader.iter_ancestors() if node.is_function), None)
    if block.kind is StatementKind.MODULE:
        return reader.root
    if block.kind is not StatementKind.IF:
        return None
    return next(
        (node for node in reader.root.children if node.children and node.tokens == block.tokens),
        None,
    )


def _uses_name(module: StatementNode, name: str) -> bool:
    return any(
        name in node.words for node in module.walk() if not node.is_import and not node.is_comment
    )
