"""Build a command's report from the applications of its sets."""

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import engine as codes
from patcher.engine.application import SetApplication
from patcher.engine.base_cache import ReleaseView
from patcher.engine.preexisting_faults import list_strict_problems
from patcher.fs.views import Files
from patcher.report import Report
from patcher.statuses import Status


class ReportBuilder:
    """Collects applications and diagnostics until the content of the tree is final."""

    def __init__(self, release: ReleaseView, *, strict: bool = False) -> None:
        """With `strict`, a fault that a set has on its own base is a problem."""
        self._release = release
        self._strict = strict
        self.has_strict_problems = False
        """Whether `strict` rejects a set, so that nothing may be written."""
        self._applications: list[SetApplication] = []
        self._diagnostics: list[Diagnostic] = []

    @property
    def has_problems(self) -> bool:
        return any(diagnostic.status.is_blocking for diagnostic in self._diagnostics)

    def has_only_status(self, status: Status) -> bool:
        """Return whether every set that was added has `status`."""
        return all(application.status is status for application in self._applications)

    def add_set(self, application: SetApplication, *, accept_review: bool) -> None:
        """Add the result of a set, and a problem if its status requires an action."""
        self._applications.append(application)
        name, status = application.name, application.status
        if status is Status.CONFLICT:
            self.add_diagnostics(codes.SET_HAS_CONFLICT.create(set_name=name))
        elif status is Status.REVIEW and not accept_review:
            self.add_diagnostics(codes.SET_NEEDS_REVIEW.create(set_name=name))
        elif status is Status.UNSUPPORTED and application.planned_set.must_be_supported:
            self.add_diagnostics(
                codes.SET_IS_UNSUPPORTED.create(set_name=name, release=self._release.label)
            )
        if self._strict and (problems := list_strict_problems([application.to_result()])):
            self.has_strict_problems = True
            self.add_diagnostics(*problems)

    def add_diagnostics(self, *diagnostics: Diagnostic) -> None:
        """Add diagnostics about the whole command."""
        self._diagnostics += diagnostics

    def require_supported_set(self) -> None:
        """Add a problem if no set supports the release, unless there already is a problem."""
        if not self.has_problems and self.has_only_status(Status.UNSUPPORTED):
            self.add_diagnostics(codes.NO_SUPPORTED_SET.create(release=self._release.label))

    def build(self, tree_files: Files | None = None, *, includes_conflicts: bool = False) -> Report:
        """Return the report, with each diagnostic's line as it is in `tree_files`.

        `includes_conflicts` means that `tree_files` has the edits of a set with a conflict.
        Otherwise, or without `tree_files`, lines refer to the files as that set left them.
        """
        results = []
        for application in self._applications:
            is_in_tree = includes_conflicts or application.status is not Status.CONFLICT
            results.append(application.to_result(tree_files if is_in_tree else None))
        return Report(
            self._release.upstream,
            str(self._release.version),
            sets=results,
            diagnostics=list(self._diagnostics),
        )
