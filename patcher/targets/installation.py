"""The distributions that are installed for one interpreter, as a target to patch in place."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from patcher.diagnostics.model import StoredText
from patcher.errors import BadInputError
from patcher.fs.cache import compute_short_hash, get_cache_directory
from patcher.fs.paths import RECEIPT_DIRECTORY
from patcher.releases.request import ReleaseRequest
from patcher.report import Report
from patcher.schemas import InstallationReportJson
from patcher.sets.versions import matches_version
from patcher.targets.distribution import Distribution, list_distributions
from patcher.targets.installed_tree import InstalledTree, create_installed_tree
from patcher.targets.interpreter import Interpreter
from patcher.trees.receipt import get_dist_info_receipt_directory


@dataclass
class InstallationReport(Report):
    """The report on the first distribution. Its `problems` and `written` cover `others` too."""

    others: list[Report] = field(default_factory=list)

    def to_json(self) -> InstallationReportJson:
        return {**super().to_json(), "others": [report.to_json() for report in self.others]}


@dataclass(frozen=True)
class Installation:
    """The packages of the interpreter `python`, to be patched in place."""

    python: str | Path
    stated: str | None = None
    """`NAME` or `NAME==VERSION`: selects only that distribution, which must be installed."""

    @cached_property
    def interpreter(self) -> Interpreter:
        return Interpreter.find(self.python)

    @cached_property
    def distributions(self) -> dict[str, list[Distribution]]:
        """The installed distributions by name. Several of one name mean a broken installation."""
        return list_distributions(self.interpreter)

    @cached_property
    def requested_name(self) -> str | None:
        """The name in `stated`, once it is validated against the installed distributions."""
        if self.stated is None:
            return None
        request = ReleaseRequest.parse(self.stated)
        if request.name not in self.distributions:
            raise self.create_not_installed_error([request.name])
        _, version = self.get_tree(request.name).identify_release()
        if request.url or not matches_version(request.specifier, version):
            raise BadInputError(
                f"{self.python} has {request.name} {version}, not {self.stated}. "
                "Install that release, or correct the option."
            )
        return request.name

    def get_tree(self, name: str) -> InstalledTree:
        return create_installed_tree(self.interpreter, self.distributions[name], self.stated)

    def list_patched_trees(self, extra_names: Collection[str] = ()) -> list[InstalledTree]:
        """Return the distributions that have or had a receipt, and those in `extra_names`.

        If `stated` is set, return only that distribution.
        """
        if self.requested_name:
            return [self.get_tree(self.requested_name)]
        names = [
            name
            for name, distributions in sorted(self.distributions.items())
            if any(map(_has_receipt_directory, distributions))
            or get_patch_marker_file(distributions[0]).exists()
            or name in extra_names
        ]
        return [self.get_tree(name) for name in names]

    def combine_reports(self, reports: Sequence[Report]) -> InstallationReport:
        """Return one report for the installation, given one for each distribution."""
        first, *others = reports or [Report("", "", str(self.interpreter.executable))]
        # The top-level report describes `first`, so these messages must name their distribution.
        other_problems = [
            replace(problem, stored_text=StoredText(None, f"{other.upstream}: {problem.message}"))
            for other in others
            for problem in other.diagnostics
            if problem.status.is_blocking
        ]
        return InstallationReport(
            upstream=first.upstream,
            version=first.version,
            tree=first.tree,
            sets=first.sets,
            written=any(report.written for report in reports),
            diagnostics=[*first.diagnostics, *other_problems],
            others=others,
        )

    def create_not_installed_error(self, names: Sequence[str]) -> BadInputError:
        return BadInputError(
            f"{self.interpreter.executable} has no {' or '.join(names)} installed. "
            "Install it first, or pass another --python."
        )


def get_patch_marker_file(distribution: Distribution) -> Path:
    """Return the file in the cache whose existence records that `distribution` was patched.

    A reinstall deletes the receipt but not this file, which lets `status` detect the reinstall.
    """
    site_packages = distribution.metadata_directory.parent
    site_key = compute_short_hash(str(site_packages))
    return get_cache_directory("installations", site_key, distribution.name)


def _has_receipt_directory(distribution: Distribution) -> bool:
    if distribution.editable_root:
        return (distribution.editable_root / RECEIPT_DIRECTORY).is_dir()
    return Path(get_dist_info_receipt_directory(str(distribution.metadata_directory))).is_dir()
