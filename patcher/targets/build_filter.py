"""Determine which edits take effect in a package that is already built: a wheel or its install."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

from patcher.diagnostics.codes import deploy as codes
from patcher.engine import StackResult
from patcher.errors import NeedsPersonError, join_truncated
from patcher.fs.paths import get_first_component
from patcher.fs.views import NON_PACKAGE_DIRECTORIES, Files, PatchedFiles
from patcher.report import Report, SetResult
from patcher.statuses import Status

_NATIVE_SOURCE_PATH = re.compile(
    r"\.(c|cc|cpp|cxx|cu|cuh|h|hh|hpp|hxx|hip|inc|inl|mm|[sS]|asm|cce|f|f90|rs|go|pyx|pxd|pxi"
    r"|proto|cmake)(\.in)?$|(^|/)(CMakeLists\.txt|Cargo\.(toml|lock)|meson\.build)$"
    r"|^(csrc|cmake)/(?!.*\.md$)"
)
"""Matches compiled sources and their build scripts."""
_PACKAGING_PATH = re.compile(
    r"^(python/)?(setup\.(py|cfg)|pyproject\.toml"
    r"|requirements(?!.*(build|dev|doc|lint|test))[\w/-]*\.txt)$"
)
"""Matches the files that determine a wheel's modules, entry points and dependencies."""
_EXTENSION_MODULE_PATH = re.compile(r"(?P<stem>.*?)(\.[\w-]+)?\.(so|pyd)")
_IMPORT_STATEMENT = re.compile(rb"(?m)^[ \t]*(?:from|import) (\w+)")
_NON_BUILD_DIRECTORIES = (NON_PACKAGE_DIRECTORIES - {"csrc"}) | {".github"}


def list_build_inputs(paths: Iterable[str], built_files: Files) -> list[str]:
    """Return those of `paths` whose change takes effect only in a new build.

    They include a `.py` file that an extension module in `built_files` shadows.
    """
    extension_matches = map(_EXTENSION_MODULE_PATH.fullmatch, built_files.list_paths())
    shadowed_paths = {f"{match['stem']}.py" for match in extension_matches if match}
    return [
        path
        for path in paths
        if get_first_component(path) not in _NON_BUILD_DIRECTORIES
        and (
            _NATIVE_SOURCE_PATH.search(path)
            or _PACKAGING_PATH.search(path)
            or path in shadowed_paths
        )
    ]


def list_unpackaged_modules(
    import_paths: Iterable[str], patched: PatchedFiles, built_files: Files
) -> list[str]:
    """Return those of the changed `import_paths` that are required but not in `built_files`.

    A path is required if it is in a new top-level package, or in a top-level module or package
    that the changed files of the built package import.
    """
    built_names = _list_top_level_names(built_files)
    top_level_names = {path: get_first_component(path) for path in import_paths}
    packaged_source = b"\n".join(
        patched.read(patched.to_tree_path(path)) or b""
        for path, name in top_level_names.items()
        if name in built_names
    )
    imported_names = {name.decode() for name in _IMPORT_STATEMENT.findall(packaged_source)}
    required_names = imported_names | (patched.packages - patched.base.packages)
    return [
        path
        for path, name in top_level_names.items()
        if name not in built_names and name.removesuffix(".py") in required_names
    ]


def check_no_build_required(
    stack: StackResult, upstream: str, alternative_action: str | None = None
) -> None:
    """Raise `NeedsPersonError` if a set of `stack` has a change that requires a new build.

    The error suggests `alternative_action` as well as `vpatch build --from-source`.
    """
    built_files = stack.files.base
    for application in stack.applications:
        changed_paths = [
            file.path
            for file in application.file_results.values()
            if file.status is not Status.UPSTREAMED
        ]
        changed_paths += [file_diff.path for file_diff in application.unshipped_diffs]
        if paths := {
            *list_build_inputs(changed_paths, built_files),
            *list_unpackaged_modules(changed_paths, application.after.files, built_files),
        }:
            actions = filter(None, ["Run `vpatch build --from-source`", alternative_action])
            raise NeedsPersonError(
                f"{application.name} changes {join_truncated(paths)}, which takes effect only when "
                f"{upstream} is built. Nothing was written. {', or '.join(actions)}."
            )


def select_packaged_edits[ReportT: Report](
    files: PatchedFiles, report: ReportT, built_files: Files, build_inputs: Collection[str] = ()
) -> tuple[PatchedFiles, ReportT]:
    """Return `files` and `report` without the paths outside `built_files`, such as a new test.

    The returned report has a note for those paths. `build_inputs` count as inside the package,
    because its build has read them.
    """
    built_names = _list_top_level_names(built_files)

    def is_packaged(path: str) -> bool:
        return (
            path in build_inputs or get_first_component(files.to_import_path(path)) in built_names
        )

    def filter_result(result: SetResult) -> SetResult:
        excluded = [
            file
            for file in result.files
            if file.targets and not any(map(is_packaged, file.targets))
        ]
        if not excluded:
            return result
        note = codes.FILES_OUTSIDE_PACKAGE.create(paths=sorted(file.path for file in excluded))
        included = [file for file in result.files if file not in excluded]
        return replace(result, files=included, diagnostics=[*result.diagnostics, note])

    edits = {path: content for path, content in files.edits.items() if is_packaged(path)}
    modes = {path: mode for path, mode in files.modes.items() if path in edits}
    sets = [filter_result(result) for result in report.sets]
    return replace(files, edits=edits, modes=modes), replace(report, sets=sets)


def _list_top_level_names(files: Files) -> set[str]:
    """Return the names of the top-level files and directories, below the import roots."""
    return {get_first_component(files.to_import_path(path)) for path in files.list_paths()}
