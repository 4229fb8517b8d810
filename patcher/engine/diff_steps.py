"""Apply a diff step to a set's workspace, by a three-way merge or by replaying its lines."""

from dataclasses import replace

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import engine as codes
from patcher.engine.application import ApplicationBuilder, BasedDiff
from patcher.engine.edits import apply_import_path_edits, replay_edits
from patcher.engine.line_mapping import remap_line
from patcher.fs.modes import with_executable_bit
from patcher.fs.views import Edits, Files, PatchedFiles
from patcher.patchfiles.changeset import Changeset
from patcher.patchfiles.file_diff import FileDiff
from patcher.report import FileResult
from patcher.statuses import Status
lazy from patcher.merge import ConflictLabels, merge_three_way
lazy from patcher.verify import find_new_faults


def merge_diff(builder: ApplicationBuilder, based_diff: BasedDiff, target_label: str) -> None:
    """Merge `based_diff` into the workspace of `builder`, and add the results for its files.

    `target_label` names the workspace's side in conflict markers.
    """
    target_files = builder.after.copy().files
    based_diff = include_shipped_files(based_diff, target_files)
    changeset = based_diff.changeset
    changed_contents = {
        path: content
        for path, content in changeset.after.items()
        if content != changeset.before[path]
    }
    labels = ConflictLabels(target_label, based_diff.base_label, builder.name)
    merge_result = merge_three_way(based_diff.base_files, changed_contents, target_files, labels)
    builder.remap_lines(target_files, PatchedFiles(target_files, merge_result.edits))
    for file_result in merge_result.files:
        builder.add_file_result(file_result)
    write_diff_edits(builder, based_diff, merge_result.edits)

    _add_hunk_review_reasons(builder, changeset, target_files)
    for file_diff in changeset.rejected:
        tree_path = target_files.to_tree_path(file_diff.path)
        reasons = _explain_rejection(file_diff, based_diff, tree_path)
        builder.add_file_result(FileResult(file_diff.path, Status.CONFLICT, diagnostics=reasons))
    if not (changeset.after or changeset.rejected or changeset.unshipped):
        builder.diagnostics.append(codes.EMPTY_DIFF.create())
    # The merge tolerates faults that the diff also has on its base, which needs an exact base.
    if not based_diff.is_base_exact and builder.status is not Status.CONFLICT:
        for fault in find_new_faults(target_files, builder.after.files, list(merge_result.edits)):
            builder.add_fault(fault, Status.REVIEW)


def try_replay_diff(builder: ApplicationBuilder, based_diff: BasedDiff) -> bool:
    """Apply `based_diff` to its own release without a merge. Return whether that was possible."""
    files, changeset = builder.after.files, based_diff.changeset
    has_unshipped_file = any(
        files.read(files.to_tree_path(file_diff.old_path or ""))
        for file_diff in changeset.unshipped
    )
    if not changeset.is_exact or has_unshipped_file:
        return False
    new_files = apply_import_path_edits(files, changeset.after)
    replayed_files = replay_edits(
        old_files=apply_import_path_edits(files, changeset.before),
        new_files=new_files,
        paths=new_files.edits,
        onto=files,
    )
    if replayed_files is None:
        return False
    write_diff_edits(builder, based_diff, replayed_files.edits)
    return True


def include_shipped_files(based_diff: BasedDiff, target_files: Files) -> BasedDiff:
    """Return `based_diff` with the unshipped changes whose files `target_files` do have.

    A checkout has files that the base release omits. Their old content is inferred from the hunks.
    """
    changeset = based_diff.changeset.copy()
    unshipped_diffs, changeset.unshipped = changeset.unshipped, []
    changeset.apply_file_diffs(unshipped_diffs, target_files)
    base_files = apply_import_path_edits(based_diff.base_files, changeset.before)
    return based_diff._replace(changeset=changeset, base_files=base_files)


def write_diff_edits(builder: ApplicationBuilder, based_diff: BasedDiff, edits: Edits) -> None:
    """Write `edits`, which `based_diff` resulted in, and the diff's mode changes to `builder`."""
    changeset = based_diff.changeset
    for tree_path in edits:
        builder.after.pristine.check_path_available(tree_path)
    builder.after.write_files(edits)
    builder.based_diffs.append(based_diff)
    builder.unshipped_diffs += changeset.unshipped
    for import_path, is_executable in changeset.executable.items():
        if changeset.after[import_path] is not None:
            _set_executable_bit(builder, import_path, is_executable)


def _set_executable_bit(builder: ApplicationBuilder, import_path: str, is_executable: bool) -> None:
    workspace, files = builder.after, builder.after.files
    content_result = builder.file_results.get(import_path)
    tree_path = files.to_tree_path(import_path)
    if files.read(tree_path) is None and content_result and len(content_result.targets) == 1:
        tree_path = content_result.targets[0]  # upstream has moved the file

    content = files.read(tree_path)
    if content is None:
        if is_executable or not content_result:
            reason = codes.MODE_TARGET_MISSING.create(path=tree_path)
            builder.add_file_result(FileResult(import_path, Status.CONFLICT, diagnostics=[reason]))
        return
    old_mode = files.get_mode(tree_path)
    new_mode = with_executable_bit(old_mode, is_executable)
    if new_mode == old_mode:
        builder.add_file_result(FileResult(import_path, Status.UPSTREAMED, [tree_path]))
        return
    workspace.pristine.check_writable(tree_path)
    workspace.edits[tree_path] = content
    workspace.modes[tree_path] = new_mode
    builder.add_file_result(FileResult(import_path, Status.APPLIED, [tree_path]))


def _add_hunk_review_reasons(
    builder: ApplicationBuilder, changeset: Changeset, target_files: Files
) -> None:
    """Report the hunks whose position in the base is uncertain, at their lines in the result."""
    for import_path, reasons in changeset.review_reasons.items():
        file_result = builder.file_results.get(import_path)
        if file_result is None:
            continue
        targets = file_result.targets
        tree_path = targets[0] if len(targets) == 1 else target_files.to_tree_path(import_path)
        base_content = changeset.before.get(import_path)
        merged_content = builder.after.files.read(tree_path)
        for reason in reasons:
            line = remap_line(reason.line, base_content, merged_content) if reason.line else None
            file_result.add_diagnostics(replace(reason, path=tree_path, line=line))


def _explain_rejection(
    file_diff: FileDiff, based_diff: BasedDiff, tree_path: str
) -> list[Diagnostic]:
    """Return why `file_diff` does not apply to the base of `based_diff`."""
    base_files, base_label = based_diff.base_files, based_diff.base_label
    old_path = file_diff.old_path
    if old_path and base_files.read(base_files.to_tree_path(old_path)) is None:
        return [
            codes.BASE_FILE_MISSING.create(path=tree_path, release=base_label, old_path=old_path)
        ]
    if file_diff.new_path is None or not file_diff.hunks:
        return [codes.BASE_FILE_DIFFERS.create(path=tree_path, release=base_label)]
    return [
        codes.HUNK_NOT_FOUND.create(path=tree_path, release=base_label, hunk_line=hunk.start + 1)
        for hunk in file_diff.hunks
    ]
