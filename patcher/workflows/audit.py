"""`vpatch audit`: report what a release breaks in a plugin, and what the plugin has copied."""

from collections.abc import Sequence
from dataclasses import replace

from patcher._util.gc import pause_gc
from patcher.fs.paths import StrPath
from patcher.plugins.analysis.context import AnalysisContext
from patcher.plugins.analysis.history import ReleaseHistory
from patcher.plugins.analysis.override_index import OverrideIndex
from patcher.plugins.analysis.upstream_changes import render_symbol_diff
from patcher.plugins.auditor import audit_files
from patcher.plugins.clones.detection import detect_clones
from patcher.plugins.clones.search import start_candidate_search
from patcher.plugins.findings import Audit, AuditFinding
from patcher.plugins.plugin import Plugin
from patcher.progress import Progress
from patcher.releases.release import Release
from patcher.targets.tree import Tree
from patcher.verify.faults import FaultKind
from patcher.workflows.plugin_inputs import load_plugin_inputs


@pause_gc()
def audit(
    plugin: StrPath,
    target: Release | Tree,
    *,
    since: Release | None = None,
    bases: Sequence[Release] = (),
    progress: Progress | None = None,
) -> Audit:
    """Audit the plugin at the path `plugin` against `target`.

    With `since`, omit the findings that the plugin also has on that release. `bases` are the
    releases to search for copied code; by default, those of the preceding series are fetched.
    """
    inputs = load_plugin_inputs(plugin, target, bases, progress, since)
    history, relative_paths = inputs.history, inputs.plugin.relative_paths
    with start_candidate_search(inputs.functions, history.releases) as wait_for_search:
        findings, overrides = _audit_target(inputs.plugin, history, since)
        if since:
            findings = _select_new_findings(findings, since, inputs.plugin, history)
        clones = list(detect_clones(wait_for_search(), overrides.overridden_functions, history))
    return Audit(
        upstream=history.target.upstream,
        version=str(history.target.version),
        root=str(inputs.plugin.root),
        since=str(since.version) if since else None,
        searched=[str(release.version) for release in history.releases],
        findings=[replace(finding, path=relative_paths[finding.path]) for finding in findings],
        copies=[
            clone.to_report(relative_paths[clone.plugin_function.location.path]) for clone in clones
        ],
    )


def _audit_target(
    plugin: Plugin, history: ReleaseHistory, since: Release | None
) -> tuple[list[AuditFinding], OverrideIndex]:
    """Return the findings, each with upstream's diff after `since`, and the plugin's overrides.

    The search index of the target is freed on return, before another release is audited.
    """
    context = AnalysisContext(plugin.contents, history)
    findings = audit_files(plugin.relative_paths, context)
    if since:
        findings = [_attach_upstream_diff(finding, since, context) for finding in findings]
    context.clear_caches()
    return findings, context.overrides


def _attach_upstream_diff(
    finding: AuditFinding, since: Release, context: AnalysisContext
) -> AuditFinding:
    context.evict_if_over_limit()
    old_program = context.history.get_resolver(since).program
    diff = render_symbol_diff(finding.symbol, finding.kind, old_program, context.program)
    return replace(finding, change=diff)


def _select_new_findings(
    findings: list[AuditFinding], since: Release, plugin: Plugin, history: ReleaseHistory
) -> list[AuditFinding]:
    """Return the `findings` that an audit against `since` does not report.

    A parse failure is always kept, because its file would otherwise appear to have no findings.
    """
    earlier_releases = [release for release in history.releases if release.version < since.version]
    context = AnalysisContext(
        plugin.contents, ReleaseHistory(since, earlier_releases, since.version)
    )
    old_findings = audit_files(dict.fromkeys(finding.path for finding in findings), context)
    context.clear_caches()
    return [
        finding
        for finding in findings
        if finding.kind is FaultKind.SYNTAX or not any(map(finding.is_covered_by, old_findings))
    ]
