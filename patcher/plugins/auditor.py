"""Run the checks on a plugin's files, and assign each candidate finding its severity."""

import ast
import re
from collections.abc import Callable, Collection, Iterator, Mapping

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import plugins as codes
from patcher.plugins.analysis.context import AnalysisContext, to_parse_error
from patcher.plugins.analysis.guards import Reachability, recovers_from_exception
from patcher.plugins.analysis.history import ReleaseHistory
from patcher.plugins.analysis.program import PluginProgram
from patcher.plugins.analysis.resolver import PluginResolver
from patcher.plugins.checks.abstract_methods import check_abstract_methods
from patcher.plugins.checks.api_usage import (
    check_call,
    check_call_result,
    check_dataclass_fields,
    check_dynamic_import,
    check_import,
)
from patcher.plugins.checks.attribute_access import check_attribute_access
from patcher.plugins.checks.candidates import CandidateFinding
from patcher.plugins.checks.overrides import check_override
from patcher.plugins.checks.patch_targets import check_monkey_patch, find_unpatched_importers
from patcher.plugins.findings import AuditFinding, Severity
from patcher.semantic.scopes import SourceModule
from patcher.semantic.sites import NodeSite, iter_sites
from patcher.syntax.nodes import DefinitionNode
from patcher.syntax.source import ParseError
from patcher.syntax.tokens import get_dotted_prefixes
from patcher.verify.checks.names import is_evaluated_at_runtime
from patcher.verify.faults import FaultKind

type AuditCheck = Callable[[NodeSite, PluginResolver, ReleaseHistory], Iterator[CandidateFinding]]

_CHECKS_BY_NODE_TYPE: Mapping[type[ast.AST], tuple[AuditCheck, ...]] = frozendict(
    {
        ast.alias: (check_import,),
        ast.Attribute: (check_attribute_access,),
        ast.Call: (check_call, check_dynamic_import),
        ast.Assign: (check_call_result,),
        ast.Expr: (check_call_result,),
        ast.FunctionDef: (check_override,),
        ast.AsyncFunctionDef: (check_override,),
        ast.ClassDef: (check_abstract_methods, check_dataclass_fields),
    }
)
_USAGE_KINDS = (FaultKind.ATTRIBUTE, FaultKind.CALL, FaultKind.RESULT)
_INHERITED_MEMBER_ACCESS = re.compile(r"(super\(.*?\)|self)\.\w+(\(|$)")


def audit_files(import_paths: Collection[str], context: AnalysisContext) -> list[AuditFinding]:
    """Return the findings in the plugin's files `import_paths`, sorted by path and line."""
    findings = []
    for path in import_paths:
        try:
            context.evict_if_over_limit()
            findings += _audit_module(context.parse_plugin_module(path), context)
        except (ParseError, RecursionError) as error:
            findings.append(_build_parse_finding(path, to_parse_error(error)))
    findings += _find_bypassed_patches(import_paths, context)
    unique_findings = {_get_sort_key(finding): finding for finding in findings}
    return [unique_findings[key] for key in sorted(unique_findings)]


def _get_sort_key(finding: AuditFinding) -> tuple[str, int, str, str]:
    return finding.path, finding.line, finding.symbol, finding.message


def _audit_module(module: SourceModule, context: AnalysisContext) -> list[AuditFinding]:
    resolver, history = context.resolver, context.history
    candidates: list[CandidateFinding] = []
    for patch in context.overrides.index_module(module, resolver):
        candidates += check_monkey_patch(patch, resolver, history)
    reported_nodes = {candidate.site.node for candidate in candidates if candidate.is_certain}
    for site in iter_sites(module):
        if site.node not in reported_nodes:
            for check in _CHECKS_BY_NODE_TYPE.get(type(site.node), ()):
                candidates += check(site, resolver, history)
    return [
        finding for candidate in candidates if (finding := _classify_candidate(candidate, context))
    ]


def _classify_candidate(
    candidate: CandidateFinding, context: AnalysisContext
) -> AuditFinding | None:
    """Return `candidate` as an error or a warning, or None if it cannot fail on the release."""
    site, node = candidate.site, candidate.site.node
    reachability = context.reachability.get_reachability(site)
    if reachability is Reachability.UNREACHABLE or _is_provided_by_patch(candidate, context):
        return None
    mitigation = _find_mitigation(candidate, reachability, context.resolver.program)
    scope = site.scope.get_child_scope(node) if isinstance(node, DefinitionNode) else site.scope
    # In a multi-line attribute chain, the attribute's name is on the last line.
    line = node.end_lineno if isinstance(node, ast.Attribute) else None
    return AuditFinding(
        severity=Severity.ERROR if candidate.is_certain and not mitigation else Severity.WARNING,
        kind=candidate.kind,
        path=site.scope.module.path,
        line=line or node.lineno,
        symbol=candidate.symbol,
        problem=candidate.problem,
        hint=candidate.hint,
        mitigation=mitigation if candidate.is_certain else None,
        within=scope.symbol,
    )


def _find_mitigation(
    candidate: CandidateFinding, reachability: Reachability, program: PluginProgram
) -> Diagnostic | None:
    """Return a reason why `candidate` may not cause a failure at run time."""
    if not is_evaluated_at_runtime(candidate.site, program.release.python_version):
        return codes.TYPING_ONLY.create()
    if reachability is Reachability.UNDECIDABLE:
        return codes.UNDECIDABLE_GUARD.create()
    if _is_in_replaced_module(candidate.symbol, program):
        return codes.MODULE_REPLACED.create()
    if candidate.kind in _USAGE_KINDS and recovers_from_exception(candidate.site, "Exception"):
        return codes.EXCEPTION_HANDLED.create()
    return None


def _is_in_replaced_module(symbol: str, program: PluginProgram) -> bool:
    """Return whether the plugin may replace a module that contains `symbol`.

    The module's name must be a key of `sys.modules`, or of a table for an import hook.
    """
    for module_name in get_dotted_prefixes(symbol)[:-1]:
        key_regex = rf"""{module_name}(?<=["']{module_name})["'](?::|\] *=[^=])"""
        paths = program.search_plugin_paths(module_name.rpartition(".")[2], key_regex)
        if any(b"sys.modules" in program.plugin_files[path] for path in paths):
            return True
    return False


def _is_provided_by_patch(candidate: CandidateFinding, context: AnalysisContext) -> bool:
    """Return whether a monkey patch provides the symbol that `candidate` uses.

    A patch that follows the use in the same scope does not count.
    """
    site, symbol, overrides = candidate.site, candidate.symbol, context.overrides
    if candidate.kind not in (FaultKind.IMPORT, *_USAGE_KINDS):
        return False
    overrides.index_patches_of(symbol, context.resolver)
    if patch := overrides.patch_locations.get(symbol):
        is_same_scope = (patch.path, patch.symbol) == (site.scope.module.path, site.scope.symbol)
        return not (is_same_scope and site.node.lineno <= patch.line)
    # A subclass keeps its original base class, even if the name of that class is rebound.
    if _INHERITED_MEMBER_ACCESS.match(site.scope.module.source.get_code(site.node)):
        return False
    return not overrides.replaced_definitions.isdisjoint([symbol, symbol.rpartition(".")[0]])


def _find_bypassed_patches(
    import_paths: Collection[str], context: AnalysisContext
) -> Iterator[AuditFinding]:
    """Yield a warning for each patch in `import_paths` that a `from ... import` bypasses."""
    patch_locations = context.overrides.patch_locations
    # The loop may index more modules, which adds entries.
    for target, location in list(patch_locations.items()):
        if location.path not in import_paths:
            continue
        context.overrides.index_patches_of(target, context.resolver)
        if importers := find_unpatched_importers(target, patch_locations, context.resolver.program):
            yield AuditFinding(
                severity=Severity.WARNING,
                kind=FaultKind.PATCH,
                path=location.path,
                line=location.line,
                symbol=target,
                problem=codes.PATCH_TARGET_IMPORTED.create(name=target.rpartition(".")[2]),
                hint=codes.UNPATCHED_IMPORTERS.create(modules=importers),
                within=location.symbol,
            )


def _build_parse_finding(path: str, error: ParseError) -> AuditFinding:
    """Report that `path` was skipped because it failed to parse."""
    return AuditFinding(
        severity=Severity.ERROR,
        kind=FaultKind.SYNTAX,
        path=path,
        line=error.line or 1,
        symbol="",
        problem=codes.UNPARSABLE_FILE.create(reason=error.reason),
    )
