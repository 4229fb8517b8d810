"""Edit one upstream file so that it has the effect of a plugin's overrides and monkey patches."""

import ast
import re
from collections import deque

from patcher._util.line_diff import count_changed_lines
from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import plugins as codes
from patcher.merge import ConflictLabels, FunctionSource, edit_imports, merge_function
from patcher.plugins.adopt.dependencies import DependencyCollector
from patcher.plugins.adopt.wrappers import (
    OriginalReferences,
    find_appendable_call,
    find_original_references,
)
from patcher.plugins.analysis.monkey_patches import (
    get_decorator_lines,
    is_method,
    iter_monkey_patches,
)
from patcher.plugins.analysis.resolver import PluginResolver
from patcher.plugins.clones.excerpts import (
    LineEdit,
    NodeReplacements,
    apply_line_edits,
    check_new_super_calls,
    extract_function,
    extract_statement,
    get_enclosing_name,
)
from patcher.report import FileResult
from patcher.semantic.bindings import Binding
from patcher.semantic.hierarchy import find_instance_bindings
from patcher.semantic.scopes import Scope, SourceModule
from patcher.statuses import Status
from patcher.syntax.nodes import FunctionNode, get_decorator_names, get_line_range
from patcher.syntax.source import decode_source, parse_source, split_lines
from patcher.syntax.tokens import IndentedText

_PATCH_DECORATOR_PLACEHOLDER = "dropped_decorator"
"""Collapses a patch decorator to one recognizable line, which is then removed."""
_MEMBER_ACCESS = re.compile(r"\b(?:self|cls)\.(\w+)")


class AdoptedFile:
    """Accumulates the edits of `upstream_module`. Call `finalize` once, after the last."""

    def __init__(self, upstream_module: SourceModule, resolver: PluginResolver) -> None:
        self._module = upstream_module
        self._resolver = resolver
        self._dependencies = DependencyCollector(upstream_module, resolver)
        self._result = FileResult(
            resolver.release.to_import_path(upstream_module.path), Status.APPLIED
        )
        self._edits: list[LineEdit] = []
        self.adopted_functions: dict[Scope, Scope] = {}
        """For each plugin function, the function that it replaces or the class that gains it."""

    def adopt_function(
        self,
        function: Scope,
        target: Scope,
        *,
        base: Scope | None = None,
        base_label: str = "upstream",
    ) -> None:
        """Change upstream's `target` so that it behaves like the plugin's `function`.

        `base` is the version of `target` that `function` was copied from, if it is a clone.
        """
        assert function.parent
        if target in self.adopted_functions.values():
            self.add_diagnostics_at(
                target, codes.DUPLICATE_OVERRIDE.create(function=function.symbol)
            )
            return
        self.adopted_functions[function] = target
        replacements = self._plan_replacements(function)
        references = find_original_references(function, target, self._resolver)
        if not references:
            labels = ConflictLabels(self._result.path, base_label, function.module.path)
            edit = self._merge_into_target(function, target, base or target, replacements, labels)
        elif call := find_appendable_call(function, target, references):
            edit = self._append_to_target(function, target, call, replacements)
        else:
            edit = self._wrap_target(function, target, references, replacements)
        self._edits.append(edit)
        self._dependencies.collect(function.node, function.parent, edit.text, target.symbol)
        self.add_diagnostics_at(target, *check_new_super_calls(target.text, edit.text))

    def adopt_constant(
        self, patch: ast.Assign, scope: Scope, definition: ast.Assign | ast.AnnAssign
    ) -> None:
        """Give upstream's `definition` the value that the assignment `patch` in `scope` assigns."""
        # For `module.LIMIT = LIMIT`, use the value of the plugin's own constant.
        if isinstance(patch.value, ast.Name):
            match self._resolver.get_effective_bindings(scope, patch.value.id):
                case [Binding(_, ast.Assign([ast.Name()]) as constant)]:
                    patch = constant
        renames = self._dependencies.plan_renames(patch, scope)
        renamed_patch = parse_source(
            extract_statement(patch, scope, replacements=renames).text.reindent("")
        )
        assignment = renamed_patch.tree.body[0]
        assert isinstance(assignment, ast.Assign) and definition.value
        value = renamed_patch.get_code(assignment.value)
        if "\n" in value and value[-1] not in ")]}":
            value = f"({value})"
        new_definition = extract_statement(
            definition, self._module.scope, replacements={definition.value: value}
        )
        self._edits.append(LineEdit(get_line_range(definition), new_definition.text.text))
        self._dependencies.collect(patch, scope, value)

    def add_diagnostics_at(self, definition: Scope, *diagnostics: Diagnostic) -> None:
        """Add `diagnostics` to the result, located at upstream's `definition` before the edits."""
        path, line = self._module.path, definition.node.lineno
        for diagnostic in diagnostics:
            self._result.add_diagnostics(
                diagnostic.locate(path=path, line=line, symbol=definition.symbol)
            )

    def finalize(self) -> tuple[FileResult, bytes | None]:
        """Add the dependencies. Return the result, and the new content unless it has a conflict."""
        self._adopt_used_members()
        result, path = self._result, self._module.path
        if result.status is Status.CONFLICT:
            return result, None
        result.targets = [path]
        result.add_diagnostics(*self._dependencies.diagnostics)
        original = self._resolver.release.read(path) or b""
        _, encoding = decode_source(original)
        content = encoding.encode(self._render_text())
        result.added, result.removed = count_changed_lines(original, content)
        if not result.added and not result.removed:
            result.status = Status.UPSTREAMED
        return result, content

    def _render_text(self) -> str:
        # An insertion belongs to the statement that ends on the preceding line.
        first_line = min(lines.start if lines else lines.start - 1 for lines, _ in self._edits)
        edits = [*self._edits, *self._dependencies.iter_definition_edits(first_line)]
        text = apply_line_edits(self._module.source, edits)
        return edit_imports(text, self._result.path, self._dependencies.imports, set())

    def _plan_replacements(self, function: Scope) -> NodeReplacements:
        """Return the renames for `function`, and the removal of what only a monkey patch needs.

        That is a patch decorator, and the annotation in `self: Class`.
        """
        assert function.parent
        decorator_patches = iter_monkey_patches(
            function.module, self._resolver, get_decorator_lines(function.node)
        )
        removals = {patch.site.node: _PATCH_DECORATOR_PLACEHOLDER for patch in decorator_patches}
        for parameter in function.node.args.args[:1]:
            if parameter.arg in ("self", "cls"):
                removals[parameter] = parameter.arg
        removed_nodes = {descendant for node in removals for descendant in ast.walk(node)}
        renames = self._dependencies.plan_renames(function.node, function.parent)
        return {
            node: name for node, name in renames.items() if node not in removed_nodes
        } | removals

    def _merge_into_target(
        self,
        function: Scope,
        target: Scope,
        base: Scope,
        replacements: NodeReplacements,
        labels: ConflictLabels,
    ) -> LineEdit:
        """Return the edit that merges the difference from `base` to `function` into `target`."""
        result = merge_function(
            base=extract_function(base, target.node.name),
            ours=extract_function(target),
            theirs=_extract_replacement(function, target, replacements),
            class_name=get_enclosing_name(target),
            labels=labels,
        )
        self._result.escalate_status(result.status)
        self.add_diagnostics_at(target, *result.diagnostics)
        return LineEdit(get_line_range(target.node), result.text)

    def _append_to_target(
        self, function: Scope, target: Scope, call: ast.stmt, replacements: NodeReplacements
    ) -> LineEdit:
        """Return the edit that appends to `target` the lines of `function` after `call`."""
        lines = split_lines(extract_function(function, replacements=replacements).text.text)
        trailing_line_count = function.node.end_lineno - call.end_lineno
        trailing_text = IndentedText(
            "".join(lines[len(lines) - trailing_line_count :]),
            function.module.source.get_line_indent(call.lineno),
        )
        return _build_append_edit(target, trailing_text.reindent(self._get_body_indent(target)))

    def _wrap_target(
        self,
        function: Scope,
        target: Scope,
        references: OriginalReferences,
        replacements: NodeReplacements,
    ) -> LineEdit:
        """Return the edit that renames `target`, and defines `function` under the old name."""
        lines = get_line_range(target.node)
        indent = self._module.source.get_line_indent(lines.start)
        # In a class, name mangling lets a subclass have its own renamed original.
        prefix = "__unpatched_" if indent else "_unpatched_"
        new_name = prefix + target.node.name.strip("_")
        if target.node.decorator_list:
            self.add_diagnostics_at(target, codes.DECORATORS_KEPT.create(new_name=new_name))
        redirections = {node: qualifier + new_name for node, qualifier in references.items()}
        wrapper = _extract_replacement(function, target, {**replacements, **redirections})
        blank_lines = "\n" if indent else "\n\n"
        renamed_target = extract_function(target, new_name)
        return LineEdit(
            lines, renamed_target.text.text + blank_lines + wrapper.text.reindent(indent)
        )

    def _adopt_used_members(self) -> None:
        """Adopt the members of the plugin's classes that adopted methods use and upstream lacks."""
        resolver = self._resolver
        visited_members: set[tuple[Scope, str]] = set()
        pending_functions = deque(self.adopted_functions)
        while pending_functions:
            function = pending_functions.popleft()
            target = self.adopted_functions[function]
            plugin_class, upstream_class = (
                function.parent,
                target if target.is_class else target.parent,
            )
            if not (
                plugin_class
                and plugin_class.is_class
                and upstream_class
                and upstream_class.is_class
            ):
                continue
            upstream_hierarchy = resolver.get_hierarchy(upstream_class)
            for name in dict.fromkeys(_MEMBER_ACCESS.findall(function.text)):
                member = upstream_class, name
                if member not in visited_members and not upstream_hierarchy.declares_attribute(
                    name
                ):
                    visited_members.add(member)
                    pending_functions += self._adopt_member(name, plugin_class, upstream_class)

    def _adopt_member(self, name: str, plugin_class: Scope, upstream_class: Scope) -> list[Scope]:
        """Give `upstream_class` the member `name`, and return the functions that this adopts."""
        for ancestor in self._resolver.get_hierarchy(plugin_class).resolved_classes:
            if self._resolver.is_upstream(ancestor):
                continue
            if bindings := self._resolver.get_effective_bindings(ancestor, name):
                return self._copy_member(name, bindings, ancestor, upstream_class)
            if assigning_methods := [
                method for _, method in find_instance_bindings(ancestor, name)
            ]:
                initializers = (
                    method for method in assigning_methods if method.node.name == "__init__"
                )
                method = next(initializers, assigning_methods[0])
                return self._adopt_assigning_method(name, method, upstream_class)
        return []

    def _copy_member(
        self, name: str, bindings: list[Binding], plugin_class: Scope, upstream_class: Scope
    ) -> list[Scope]:
        """Append the statements of `bindings` to `upstream_class`, and return the methods."""
        indent, symbol = self._get_body_indent(upstream_class), f"{upstream_class.symbol}.{name}"
        methods = []
        for binding in bindings:
            renames = self._dependencies.plan_renames(binding.statement, plugin_class)
            text = extract_statement(
                binding.statement, plugin_class, replacements=renames
            ).text.reindent(indent)
            self._edits.append(_build_append_edit(upstream_class, "\n" + text))
            self._dependencies.collect(binding.statement, plugin_class, text, symbol)
            if isinstance(binding.node, FunctionNode):
                methods.append(plugin_class.get_child_scope(binding.node))
        self.adopted_functions |= dict.fromkeys(methods, upstream_class)
        return methods

    def _adopt_assigning_method(
        self, name: str, method: Scope, upstream_class: Scope
    ) -> list[Scope]:
        """Adopt `method`, which assigns `self.name`, if it extends upstream's. Return it if so."""
        if method in self.adopted_functions:
            return []
        if bindings := upstream_class.bindings.get(method.node.name):
            target = upstream_class.get_child_scope(bindings[-1].node)
            if find_original_references(method, target, self._resolver):
                self.adopt_function(method, target)
                return [method] if method in self.adopted_functions else []
        diagnostic = codes.INITIALIZER_NOT_ADOPTED.create(name=name, method=method.symbol)
        self.add_diagnostics_at(upstream_class, diagnostic)
        return []

    def _get_body_indent(self, definition: Scope) -> str:
        return self._module.source.get_line_indent(definition.node.body[-1].lineno)


def _build_append_edit(definition: Scope, text: str) -> LineEdit:
    """Return the edit that inserts `text` after the last line of `definition`."""
    next_line = get_line_range(definition.node).stop
    return LineEdit(range(next_line, next_line), text)


def _extract_replacement(
    function: Scope, target: Scope, replacements: NodeReplacements
) -> FunctionSource:
    """Return `function` with the name of `target`, and without a patch decorator.

    A free function gains the `@staticmethod` or `@classmethod` of `target`, which the plugin
    applies only where it patches the function in.
    """
    source = extract_function(function, target.node.name, replacements)
    text, indent = source.text
    text = re.sub(rf".*@{_PATCH_DECORATOR_PLACEHOLDER}.*\n", "", text)
    if not is_method(function) and "self" not in function.bindings:
        missing_decorators = get_decorator_names(target.node) - get_decorator_names(function.node)
        for decorator in missing_decorators & {"staticmethod", "classmethod"}:
            text = f"{indent}@{decorator}\n{text}"
    return source._replace(text=IndentedText(text, indent))
