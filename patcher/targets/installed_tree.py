"""An installed distribution as a tree: in site-packages, or in an editable install's checkout."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import override

from packaging.version import Version

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import deploy as codes
from patcher.errors import BadInputError, NeedsPersonError
from patcher.fs.paths import get_first_component
from patcher.fs.record import Record, RecordEntry, serialize_record
from patcher.fs.transaction import Digests, replace_symlink_with_copy
from patcher.fs.views import DirectoryFiles, Edits, Modes, PatchedFiles
from patcher.report import Report
from patcher.targets.distribution import Distribution, InstalledFiles
from patcher.targets.interpreter import Interpreter
from patcher.targets.tree import Tree
from patcher.trees.receipt import (
    RECEIPT_FILE,
    VERSION_LABEL_PREFIX,
    compute_version_label,
    get_dist_info_receipt_directory,
)
lazy from patcher.engine import StackResult
lazy from patcher.targets.build_filter import check_no_build_required, select_packaged_edits

_BYTECODE_PATH = re.compile(r"(?P<directory>.*)__pycache__/(?P<stem>[^/.]+)\.[^/]+\.pyc")


@dataclass(frozen=True, kw_only=True)
class InstalledTree(Tree):
    """The files of `distribution`, which is installed for the interpreter `python`."""

    python: Interpreter
    distribution: Distribution

    @property
    @override
    def command_line_option(self) -> str:
        return f"--python {self.python.executable}"

    @override
    def open_unpatched_files(self) -> PatchedFiles:
        files = super().open_unpatched_files()
        files.python_version = self.python.get_version()
        return files

    def list_installation_problems(self) -> list[Diagnostic]:
        """Return the problems that a comparison of the files with the receipt does not reveal."""
        receipt = self.read_receipt()
        return self._find_shadowed_packages(receipt.changes) if receipt else []

    def list_installation_notes(self) -> list[Diagnostic]:
        """Return the non-blocking diagnostics about how the distribution is installed."""
        return []

    def _find_shadowed_packages(self, paths: Iterable[str]) -> list[Diagnostic]:
        """Report each package of `paths` that the interpreter imports from another directory."""
        files = self.open_files()
        top_level_names = {get_first_component(files.to_import_path(path)) for path in paths}
        module_files = self.python.find_module_files(sorted(files.packages & top_level_names))
        return [
            codes.PACKAGE_SHADOWED.create(
                python=self.python.executable, package=name, directory=file.parent, root=self.root
            )
            for name, file in module_files.items()
            if file.parent.resolve() != (self.root / files.get_package_directory(name)).resolve()
        ]

    def _check_importable(self, files: PatchedFiles) -> None:
        """Raise `NeedsPersonError` unless the interpreter would find and compile the edits."""
        if shadowed_packages := self._find_shadowed_packages(files.edits):
            raise NeedsPersonError(shadowed_packages[0].message)
        self.python.check_compiles(files)


@dataclass(frozen=True, kw_only=True)
class EditableTree(InstalledTree):
    """The checkout of an editable install."""

    @override
    def identify_release(self) -> tuple[str, Version]:
        """Prefer the checkout's version, which may be newer than the installed one.

        The installed version is the fallback for a checkout without a tag.
        """
        name = self.distribution.name
        for requested_release in (None, name, self.stated):
            with suppress(BadInputError):
                _, version = Tree(self.root, requested_release).identify_release()
                return name, version
        return name, self.distribution.version

    @override
    def select_effective_edits(self, stack: StackResult) -> tuple[PatchedFiles, Report]:
        alternative_action = f"`vpatch apply --tree {self.root}` and then reinstall it"
        check_no_build_required(stack, self.distribution.name, alternative_action)
        self._check_importable(stack.files)
        return stack.files, stack.report

    @override
    def list_installation_notes(self) -> list[Diagnostic]:
        name, version = self.identify_release()
        installed_version = self.distribution.version
        notes = [codes.EDITABLE_INSTALL.create(distribution=name, root=self.root)]
        if installed_version.public != version.public and not version.is_devrelease:
            notes.append(
                codes.EDITABLE_VERSION_MISMATCH.create(
                    distribution=name, installed_version=installed_version, version=version
                )
            )
        return notes


@dataclass(frozen=True, kw_only=True)
class SitePackagesTree(InstalledTree):
    """A distribution that was installed from a wheel. Its `root` is site-packages."""

    @property
    @override
    def receipt_directory(self) -> str:
        return get_dist_info_receipt_directory(self.distribution.metadata_directory.name)

    @override
    def open_files(self) -> DirectoryFiles:
        return InstalledFiles.from_distribution(self.distribution)

    @override
    def identify_release(self) -> tuple[str, Version]:
        """Return the installed release, without the version label of a patched wheel."""
        version = str(self.distribution.version).partition(VERSION_LABEL_PREFIX)[0]
        return self.distribution.name, Version(version.rstrip("+."))

    @override
    def select_effective_edits(self, stack: StackResult) -> tuple[PatchedFiles, Report]:
        check_no_build_required(stack, self.distribution.name)
        files, report = select_packaged_edits(stack.files, stack.report, stack.files.base)
        self._check_importable(files)
        return files, report

    @override
    def write_edits(self, edits: Edits, modes: Modes, expected: Digests) -> bool:
        """Update `RECORD` in the same transaction, then recompile the bytecode that it lists."""
        record, stale_bytecode = self._compute_record_update(edits)
        record_file = self.distribution.metadata_directory / "RECORD"
        newline = "\r\n" if b"\r\n" in record_file.read_bytes() else "\n"
        edits = {**edits, f"{record_file.parent.name}/RECORD": serialize_record(record, newline)}
        # uv may install files as symbolic links into its cache, which must stay unpatched.
        disk = self.open_files()
        for path in disk.list_differing_paths(PatchedFiles(disk, edits, modes), edits):
            disk.check_writable(path)
            replace_symlink_with_copy(self.root, path, self.receipt_directory)
        if is_written := super().write_edits(edits, modes, expected):
            self.python.compile_bytecode(stale_bytecode)
        return is_written

    def _compute_record_update(self, edits: Edits) -> tuple[Record, dict[Path, Path]]:
        """Return `RECORD` as it is after `edits`, and the bytecode file of each edited source."""
        record = self.distribution.read_record()
        stale_bytecode = {}
        for path in list(record):
            match = _BYTECODE_PATH.fullmatch(path)
            if match and (source_path := f"{match['directory']}{match['stem']}.py") in edits:
                if edits[source_path] is None:
                    del record[path]
                else:
                    record[path] = RecordEntry()
                    stale_bytecode[self.root / source_path] = self.root / path
        for path, content in edits.items():
            if content is None:
                record.pop(path, None)
            else:
                record[path] = RecordEntry.from_content(content)
        return record, stale_bytecode

    @override
    def list_installation_problems(self) -> list[Diagnostic]:
        receipt_path = f"{self.receipt_directory}/{RECEIPT_FILE}"
        if self.read_receipt() and receipt_path not in self.distribution.read_record():
            return [codes.PATCH_OVERWRITTEN.create(distribution=self.distribution.name)]
        return super().list_installation_problems()

    @override
    def list_installation_notes(self) -> list[Diagnostic]:
        version = str(self.distribution.version)
        if VERSION_LABEL_PREFIX not in version:
            return []
        receipt_content = DirectoryFiles(self.root / self.receipt_directory).read(RECEIPT_FILE)
        if receipt_content and version.endswith(compute_version_label(receipt_content)):
            return []
        return [codes.STALE_WHEEL_VERSION.create(version=version)]


def create_installed_tree(
    python: Interpreter, distributions: list[Distribution], requested_release: str | None
) -> InstalledTree:
    """Return the tree for `distributions`, which are all those installed under one name."""
    distribution, *duplicates = distributions
    if duplicates:
        duplicate_name = duplicates[0].metadata_directory.name
        raise distribution.create_corruption_error(f"is installed together with {duplicate_name}")
    checkout = distribution.editable_root
    if checkout is None:
        site_packages = distribution.metadata_directory.parent
        return SitePackagesTree(site_packages, python=python, distribution=distribution)
    if not checkout.is_dir():
        raise distribution.create_corruption_error(
            f"is an editable install of {checkout}, which does not exist"
        )
    return EditableTree(checkout, requested_release, python=python, distribution=distribution)
