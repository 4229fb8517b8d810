"""Merge upstream's changes to one function into the plugin's clone of it."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import plugins as codes
from patcher.merge import (
    ConflictLabels,
    ImportRequest,
    SideNames,
    has_conflict_markers,
    merge_function,
)
from patcher.plugins.analysis.history import ReleaseHistory, get_series_key
from patcher.plugins.analysis.resolver import PluginResolver
from patcher.plugins.clones.detection import Clone
from patcher.plugins.clones.excerpts import (
    check_new_super_calls,
    extract_function,
    get_enclosing_name,
    get_function_at,
    parse_upstream_function,
)
from patcher.plugins.clones.imports import (
    build_import_requests,
    is_broken_import,
    is_equivalent_global,
)
from patcher.plugins.refresh.instance_attributes import check_instance_attributes
from patcher.semantic.scopes import Scope, SourceModule
from patcher.semantic.sites import find_site
from patcher.statuses import Status, get_worst_status
from patcher.syntax.nodes import get_line_range

_SIDE_NAMES = SideNames(ours="the plugin", theirs="upstream")
_UNQUALIFIED_WORD = re.compile(r"(?<![\w.])\w+")


@dataclass(frozen=True)
class ImportChanges:
    """What the merged function needs of its module's imports."""

    added: list[ImportRequest] = field(default_factory=list)
    broken_names: set[str] = field(default_factory=set)
    """Names that the plugin imports from a module that no longer has them."""
    diagnostics: list[Diagnostic] = field(default_factory=list)


@dataclass(frozen=True, eq=False, kw_only=True)
class CloneMerge:
    """The result of merging one clone, before verification. Instances compare by identity."""

    clone: Clone
    first_line: int
    """The line of the function's first decorator or `def` in the original file."""
    merge_status: Status = Status.UPSTREAMED
    diagnostics: Sequence[Diagnostic] = ()
    """They have no path. A line is relative to `merged_text`, and None means its first line."""
    original_text: str = ""
    merged_text: str = ""
    """Equal to `original_text` if the function stays unchanged."""
    imports: ImportChanges = field(default_factory=ImportChanges)

    @property
    def status(self) -> Status:
        statuses = (diagnostic.status for diagnostic in self.diagnostics)
        return get_worst_status(
            [self.merge_status, *(status for status in statuses if status.is_blocking)]
        )

    @property
    def is_changed(self) -> bool:
        return self.merged_text != self.original_text

    @property
    def has_conflict_markers(self) -> bool:
        return has_conflict_markers(self.merged_text.encode())


def merge_clone(
    clone: Clone, relative_path: str, resolver: PluginResolver, history: ReleaseHistory
) -> CloneMerge:
    """Merge upstream's changes since the base of `clone`. `relative_path` labels its conflicts."""
    target = history.target
    module = resolver.program.get_module_at(clone.plugin_function.location.path)
    assert module
    function = get_function_at(module, clone.plugin_function.line)
    unchanged = CloneMerge(clone=clone, first_line=get_line_range(function.node).start)
    if clone.target_function is None:
        reason = codes.ORIGIN_REMOVED.create(origin=clone.origin, version=target.version)
        return replace(unchanged, diagnostics=[reason])
    if not resolver.guards.may_run(find_site(function.node, module)):
        reason = codes.COPY_UNREACHABLE.create(version=target.version)
        return replace(unchanged, diagnostics=[reason])
    if not clone.is_stale:
        return unchanged

    base_program = history.get_resolver(clone.base).program
    base_function = parse_upstream_function(clone.base_function, base_program)
    target_function = parse_upstream_function(clone.target_function, resolver.program)
    # The clone may have another name, which is not a change to merge.
    base_source = extract_function(base_function, function.node.name)
    target_source = extract_function(target_function, function.node.name)
    plugin_source = extract_function(function)
    result = merge_function(
        base=base_source,
        ours=plugin_source,
        theirs=target_source,
        class_name=get_enclosing_name(function),
        labels=ConflictLabels(
            relative_path,
            f"{target.upstream} {clone.base.version}",
            f"{target.upstream} {target.version}",
        ),
        side_names=_SIDE_NAMES,
    )

    diagnostics = [replace(diagnostic, path=None) for diagnostic in result.diagnostics]
    if _may_have_older_base(clone, history):
        diagnostics.append(codes.OLDEST_BASE.create(base=clone.base.version))
    imports = ImportChanges()
    if result.text != plugin_source.text.text:
        used_names = target_source.free_names & set(_UNQUALIFIED_WORD.findall(result.text))
        imports = _plan_imports(
            used_names, plugin_source.free_names, function, target_function.module, resolver
        )
        diagnostics += imports.diagnostics
        diagnostics += _check_provenance(clone, history)
        diagnostics += check_new_super_calls(function.text, result.text)
        diagnostics += check_instance_attributes(function, result.text, resolver)
    return replace(
        unchanged,
        merge_status=result.status,
        diagnostics=diagnostics,
        original_text=plugin_source.text.text,
        merged_text=result.text,
        imports=imports,
    )


def _may_have_older_base(clone: Clone, history: ReleaseHistory) -> bool:
    """Return whether the base was inferred as the oldest of several releases besides the target."""
    is_inferred = not clone.plugin_function.declared_base
    possible_base_count = len(history.releases) - 1
    return is_inferred and clone.base is history.releases[0] and possible_base_count > 1


def _plan_imports(
    used_names: frozenset[str],
    original_names: frozenset[str],
    function: Scope,
    upstream_module: SourceModule,
    resolver: PluginResolver,
) -> ImportChanges:
    """Return the changes that give `used_names` in `function` their values in `upstream_module`.

    `original_names` are the free names of the plugin's `function` before the merge.
    """
    assert function.parent
    changes, upstream_bindings = ImportChanges(), upstream_module.scope.bindings
    for name in sorted(used_names & upstream_bindings.keys()):
        if function.parent.find_binding_scope(name):
            if not is_broken_import(name, function.module, resolver):
                if name not in original_names and not is_equivalent_global(
                    name, function.module, upstream_module, resolver
                ):
                    changes.diagnostics.append(codes.NAME_COLLISION.create(name=name))
                continue
            changes.broken_names.add(name)
        changes.added.extend(build_import_requests(name, upstream_module, resolver))
        if any(isinstance(binding.node, ast.Global) for binding in upstream_bindings[name]):
            changes.diagnostics.append(
                codes.GLOBAL_REBOUND.create(module=upstream_module.name, name=name)
            )
    return changes


def _check_provenance(clone: Clone, history: ReleaseHistory) -> Iterator[Diagnostic]:
    """Yield the reasons to review the origin or the base that was inferred for `clone`."""
    function, base_location = clone.plugin_function, clone.base_function.location
    if not clone.is_override:
        yield codes.MATCHED_BY_SIMILARITY.create(function=function.name, origin=clone.origin)
    if clone.target_function and clone.target_function.location != base_location:
        yield codes.ORIGIN_MOVED.create(old_symbol=base_location.symbol, origin=clone.origin)
    supported, base = history.supported_version, clone.base.version
    if (
        supported
        and get_series_key(base) < get_series_key(supported)
        and not function.declared_base
    ):
        yield codes.CHANGES_OMITTED.create(plugin_version=supported, base=base)
