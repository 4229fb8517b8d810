"""Apply a selection of sets in order, and report the result."""

from dataclasses import dataclass

from packaging.version import Version

from patcher._util.gc import pause_gc
from patcher.engine.application import SetApplication
from patcher.engine.applier import ApplySetFunction, SetApplier
from patcher.engine.base_cache import ReleaseView
from patcher.engine.report_builder import ReportBuilder
from patcher.fs.views import Files, PatchedFiles
from patcher.progress import Progress
from patcher.report import Report
from patcher.sets.catalog import Selection


@dataclass(frozen=True)
class StackResult:
    """The result of applying a selection of sets in memory."""

    report: Report
    files: PatchedFiles
    """The release with the edits of every set that did not fail."""
    applications: list[SetApplication]

    @property
    def edits(self) -> dict[str, bytes | None]:
        return dict(self.files.edits)


@pause_gc()
def apply_sets(
    pristine: Files,
    upstream: str,
    version: Version,
    selection: Selection,
    accept_review: bool,
    progress: Progress | None = None,
    apply_function: ApplySetFunction | None = None,
    *,
    strict: bool = False,
) -> StackResult:
    """Apply `selection` to `pristine`, the files of `version` of `upstream`. Write nothing.

    With `accept_review`, a set whose status is `review` is not a problem in the report. With
    `strict`, a fault that a set has on its own base is one.
    """
    release = ReleaseView(pristine, upstream, version)
    with selection.lock() as locked_selection:
        applier = SetApplier(locked_selection.catalog, release, progress)
        planned_sets = applier.plan_selection(locked_selection)
        applications, workspace = applier.apply_stack(planned_sets, apply_function)
    report_builder = ReportBuilder(release, strict=strict)
    for application in applications:
        report_builder.add_set(application, accept_review=accept_review)
    report_builder.require_supported_set()
    return StackResult(report_builder.build(workspace.files), workspace.files, applications)
