"""`vpatch build`: create a patched wheel, from upstream's wheel or from the patched sources."""

import re
import sys
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from patcher._util.operation_cache import operation_scope
from patcher.diagnostics.codes import deploy as codes
from patcher.engine import StackResult, apply_sets
from patcher.errors import BadInputError, NeedsPersonError, join_truncated
from patcher.fs.paths import StrPath
from patcher.fs.python_versions import PythonVersion, list_supported_pythons, read_requires_python
from patcher.fs.views import Edits, Files, PatchedFiles
from patcher.progress import Progress
from patcher.releases.fetch import fetch_release
from patcher.releases.release import Release
from patcher.releases.request import ReleaseRequest
from patcher.releases.schema import ReleaseKind
from patcher.releases.wheel_selection import WheelTarget
from patcher.releases.wheels import fetch_wheel
from patcher.report import Report
from patcher.schemas import WheelReportJson
from patcher.sets.catalog import Selection
from patcher.targets.build_filter import (
    check_no_build_required,
    list_build_inputs,
    list_unpackaged_modules,
    select_packaged_edits,
)
from patcher.targets.interpreter import Interpreter
from patcher.targets.tree import Tree
from patcher.trees.receipt import (
    RECEIPT_FILE,
    compute_version_label,
    get_dist_info_receipt_directory,
    render_receipt_files,
)
from patcher.wheels.reader import WheelFiles, open_wheel
from patcher.wheels.writer import write_wheel
from patcher.workflows.source_build import build_wheel_with_pip
lazy from patcher.releases.uv import find_or_install_python

_PYTHON_SPECIFIC_TAGS = re.compile(r"-(cp\d+)-\1")
"""Matches the tags of a wheel for one version of CPython, such as `-cp311-cp311`."""


@dataclass
class WheelReport(Report):
    wheel: str | None = None
    """The path of the patched wheel, or None if the report has problems."""

    @classmethod
    def from_report(cls, report: Report) -> WheelReport:
        return cls(
            report.upstream, report.version, sets=report.sets, diagnostics=list(report.diagnostics)
        )

    def to_json(self) -> WheelReportJson:
        return {**super().to_json(), "wheel": self.wheel}


@dataclass(frozen=True, kw_only=True)
class _BuildOptions:
    """The arguments of `build_wheel` that both kinds of build use."""

    selection: Selection
    output_directory: Path
    interpreter: Interpreter | None
    accept_review: bool
    strict: bool
    progress: Progress


@operation_scope()
def build_wheel(
    upstream: str | Path | Tree,
    selection: Selection,
    *,
    out: StrPath | None = None,
    from_source: bool = False,
    python: str | Path | None = None,
    platform: str | None = None,
    build_isolation: bool = True,
    accept_review: bool = False,
    strict: bool = False,
    progress: Progress | None = None,
) -> WheelReport:
    """Write a wheel of `upstream` with the sets of `selection` to the directory `out`.

    `upstream` is a string as for `--upstream`, the path of a wheel, or, with `from_source`, a
    `Tree`. Nothing is written if the returned report has `problems`.
    """
    selection.check_not_fallback()
    output_directory = Path(out or "dist").resolve()
    if output_directory.is_file():
        raise BadInputError(f"{output_directory} is a file. Pass a directory as --out.")
    options = _BuildOptions(
        selection=selection,
        output_directory=output_directory,
        interpreter=Interpreter.find(python) if python else None,
        accept_review=accept_review,
        strict=strict,
        progress=progress or Progress(),
    )
    if from_source:
        if isinstance(upstream, Path) or platform:
            raise BadInputError(
                "--wheel and --platform select a prebuilt wheel, so they cannot be combined with "
                "--from-source. Remove them."
            )
        return _build_from_source(upstream, build_isolation, options)
    if isinstance(upstream, Tree) or not build_isolation:
        raise BadInputError("--tree and --no-build-isolation require --from-source. Add it.")
    if isinstance(upstream, str):
        return _fetch_and_patch_wheel(ReleaseRequest.parse(upstream), platform, options)
    with open_wheel(Path(upstream)) as wheel:
        return _patch_wheel(wheel, options)


def _fetch_and_patch_wheel(
    request: ReleaseRequest, platform: str | None, options: _BuildOptions
) -> WheelReport:
    interpreter = options.interpreter
    target = WheelTarget(*interpreter.get_build()) if interpreter else WheelTarget()
    file = fetch_wheel(request, replace(target, platform=platform), options.progress)
    with open_wheel(file) as wheel:
        if request.name != wheel.upstream:
            raise BadInputError(
                f"{file} is {wheel.upstream} {wheel.version}, not {request.name}. "
                "Correct --upstream."
            )
        report = _patch_wheel(wheel, options)
    if not interpreter and _PYTHON_SPECIFIC_TAGS.search(file.name):
        report.add_diagnostics(codes.WHEEL_PYTHON_SPECIFIC.create())
    return report


def _patch_wheel(wheel: WheelFiles, options: _BuildOptions) -> WheelReport:
    """Apply the sets to upstream's prebuilt `wheel`, and write the result."""
    if options.interpreter:
        wheel.python_version = _require_supported_python(options.interpreter, wheel)
    if get_dist_info_receipt_directory(wheel.dist_info) in wheel.directories:
        raise BadInputError(f"{wheel.file} is already patched. Use upstream's wheel.")
    stack = _apply_selected_sets(wheel, options)
    check_no_build_required(stack, wheel.upstream)
    files, report = select_packaged_edits(stack.files, WheelReport.from_report(stack.report), wheel)
    if report.problems:
        return report
    if options.interpreter:
        options.interpreter.check_compiles(files)
    return _write_patched_wheel(wheel, files, report, options.output_directory)


def _build_from_source(
    upstream: str | Tree, build_isolation: bool, options: _BuildOptions
) -> WheelReport:
    """Apply the sets to the sources of `upstream`, build a wheel, and add a receipt to it."""
    if isinstance(upstream, Tree):
        release = upstream.snapshot_release()
    else:
        release = fetch_release(upstream, options.progress)
    if options.interpreter:
        release.python_version = _require_supported_python(options.interpreter, release)
    stack = _apply_selected_sets(release, options)
    report = WheelReport.from_report(stack.report)
    if isinstance(upstream, Tree) and release.kind is ReleaseKind.GIT:
        report.add_diagnostics(codes.UNCOMMITTED_EDITS_EXCLUDED.create(root=upstream.root))
    if report.problems:
        return report
    if options.interpreter:
        options.interpreter.check_compiles(stack.files)
    interpreter = options.interpreter or _find_build_interpreter(release)
    with (
        build_wheel_with_pip(
            release, stack.files, interpreter, build_isolation, options.progress
        ) as file,
        open_wheel(file) as wheel,
    ):
        if wheel.version.public != report.version.partition("+")[0]:
            report.add_diagnostics(
                codes.BUILD_VERSION_DIFFERS.create(
                    built_version=wheel.version, version=report.version
                )
            )
        report.version = str(wheel.version)
        return _add_receipt_to_built_wheel(wheel, stack.files, report, options.output_directory)


def _apply_selected_sets(files: Release | WheelFiles, options: _BuildOptions) -> StackResult:
    return apply_sets(
        files,
        files.upstream,
        files.version,
        options.selection,
        options.accept_review,
        options.progress,
        strict=options.strict,
    )


def _require_supported_python(interpreter: Interpreter, files: Files) -> PythonVersion | None:
    """Return the version of `interpreter`. Raise if the `Requires-Python` of `files` excludes it.

    The sets are then verified for that version, instead of all that the release supports.
    """
    target = WheelTarget(*interpreter.get_build())
    requires_python = read_requires_python(files)
    if not target.satisfies(requires_python):
        raise BadInputError(
            f"{interpreter.executable} is Python {target.python}, and the release requires "
            f"'{requires_python}'. Pass another --python."
        )
    return target.python


def _find_build_interpreter(release: Files) -> Interpreter:
    """Return vpatch's interpreter if `release` supports it, or else the newest that it supports."""
    supported_versions = list_supported_pythons(read_requires_python(release))
    if not supported_versions or sys.version_info[:2] in supported_versions:
        return Interpreter(Path(sys.executable))
    return Interpreter(find_or_install_python(supported_versions[::-1]))


def _add_receipt_to_built_wheel(
    wheel: WheelFiles, sources: PatchedFiles, report: WheelReport, output_directory: Path
) -> WheelReport:
    """Write `wheel`, built from `sources`, with a receipt as if it was patched after the build."""
    import_paths = map(sources.to_import_path, sources.edits)
    if omitted_paths := list_unpackaged_modules(import_paths, sources, wheel):
        raise NeedsPersonError(
            f"The built wheel omits {join_truncated(omitted_paths)}. Make the set add that to the "
            "packaging configuration too."
        )
    build_input_paths = list_build_inputs(sources.edits, wheel)
    packaged, report = select_packaged_edits(sources, report, wheel, build_input_paths)
    files, omitted_edits = _reconstruct_wheel_patch(
        wheel, sources, packaged.edits.keys() - build_input_paths
    )
    build_inputs = {**{path: sources.edits[path] for path in build_input_paths}, **omitted_edits}
    return _write_patched_wheel(wheel, files, report, output_directory, build_inputs)


def _reconstruct_wheel_patch(
    wheel: WheelFiles, sources: PatchedFiles, paths: Collection[str]
) -> tuple[PatchedFiles, Edits]:
    """Express the edits of `paths` in `sources` as a patch on the unpatched form of `wheel`.

    Also return the edits of existing files that the wheel omits, which only the build has read.
    """
    old_contents: dict[str, bytes | None] = {}
    new_contents: dict[str, bytes | None] = {}
    old_modes, new_modes, omitted_edits = {}, {}, {}
    for path in paths:
        wheel_path = sources.to_import_path(path)
        old_content, new_content = sources.base.read(path), sources.read(path)
        built_content = wheel.read(wheel_path)
        if built_content not in (new_content, None):
            raise NeedsPersonError(
                f"The build generates {wheel_path}, which overwrites the patch to that file. "
                "Patch the source from which it is generated."
            )
        old_modes[wheel_path] = sources.base.get_mode(path)
        if built_content is None and old_content is not None and new_content is not None:
            omitted_edits[path] = new_content
        else:
            # This also adds a new data file, which the build omits unless it is declared.
            old_contents[wheel_path], new_contents[wheel_path] = old_content, new_content
            new_modes[wheel_path] = sources.get_mode(path)
    unpatched = PatchedFiles(wheel, old_contents, old_modes)
    return PatchedFiles(unpatched, new_contents, new_modes), omitted_edits


def _write_patched_wheel(
    wheel: WheelFiles,
    files: PatchedFiles,
    report: WheelReport,
    output_directory: Path,
    build_inputs: Edits | None = None,
) -> WheelReport:
    """Write `wheel` with the edits of `files` and a receipt, and return the completed report."""
    receipt_directory = get_dist_info_receipt_directory(wheel.dist_info)
    receipt_files = render_receipt_files(report, files, receipt_directory, build_inputs)
    label = compute_version_label(receipt_files[f"{receipt_directory}/{RECEIPT_FILE}"])
    # An existing local version is kept, because vLLM reads its platform from it.
    separator = "." if wheel.version.local else "+"
    version = Version(f"{wheel.version}{separator}{label}")
    files = replace(files, edits={**files.edits, **receipt_files})
    file, is_written = write_wheel(wheel, files, version, output_directory)
    return replace(report, tree=str(output_directory), wheel=str(file), written=is_written)
