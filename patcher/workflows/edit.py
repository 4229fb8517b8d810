"""The `edit` command: write a tree with a set applied, for the user to edit and then capture."""

from pathlib import Path

from patcher._util.gc import pause_gc
from patcher.authoring.default_release import fetch_newest_base
from patcher.authoring.resolution import prepare_editable_tree
from patcher.diagnostics.codes import authoring as codes
from patcher.engine.applier import SetApplier
from patcher.engine.fallback import apply_set_with_fallback
from patcher.engine.report_builder import ReportBuilder
from patcher.errors import BadInputError, find_close_match, suggest_close_match
from patcher.fs.locks import lock_path
from patcher.fs.paths import StrPath
from patcher.progress import Progress
from patcher.releases.release import Release
from patcher.report import Report
from patcher.sets.catalog import Catalog, Selection
from patcher.sets.directory import get_sets_directory, lock_for_reading
from patcher.sets.names import validate_set_name
from patcher.targets.tree import Tree
from patcher.trees.output import get_default_output_directory
from patcher.trees.rebase_guard import check_no_stopped_rebase
from patcher.trees.receipt import EDITED_SET_PATH
from patcher.trees.registry import register_tree
from patcher.workflows.apply import apply, write_patched_release
from patcher.workflows.unpack import unpack_in_background


@pause_gc()
def edit(
    name: str,
    target: Release | Tree | None = None,
    *,
    patches: StrPath | None = None,
    out: StrPath | None = None,
    progress: Progress | None = None,
) -> Report:
    """Apply the set `name` to `target`, which defaults to the newest base of the set's diffs.

    If there is no such set, the tree has the pristine release, and `capture` creates the set.
    """
    with lock_for_reading(get_sets_directory(patches)):
        catalog = Catalog(patches, may_be_empty=True)
        patch_sets = (catalog.load_set(name),) if name in catalog else ()
    is_new_set = not patch_sets
    if is_new_set:
        validate_set_name(name)
        if target is None:
            suggestion = suggest_close_match(name, catalog.user_set_names)
            raise BadInputError(
                f"There is no patch set named '{name}'.{suggestion} "
                "To create it, add `--vllm VERSION`."
            )
    selection = Selection(catalog, patch_sets, frozenset([name]))
    target = target or fetch_newest_base(patch_sets, progress)
    if not isinstance(target, Tree):
        root = Path(out or get_default_output_directory(target.upstream, target.version)).resolve()
        return _write_editable_tree(name, selection, target, root, progress)
    if is_new_set:
        upstream, version = target.identify_release()
        return Report(upstream, str(version), str(target.root.absolute()))
    return apply(target, selection, out=out, accept_review=True, progress=progress)


def _write_editable_tree(
    name: str, selection: Selection, release: Release, root: Path, progress: Progress | None
) -> Report:
    """Write `release` to `root` with `selection` applied, which is empty or has the set `name`."""
    with (
        lock_path(root),
        unpack_in_background(release, root) as unpack,
        selection.lock() as locked_selection,
    ):
        applier = SetApplier.from_release(locked_selection.catalog, release, progress)
        planned_sets = applier.plan_named_sets([patch_set.name for patch_set in selection.sets])
        applications, workspace = applier.apply_stack(planned_sets, apply_set_with_fallback)
        tree_files = workspace.files
        if applications and not applications[-1].is_skipped:
            tree_files, applications[-1] = prepare_editable_tree(applications[-1])

        report_builder = ReportBuilder(applier.release)
        for application in applications:
            report_builder.add_set(application, accept_review=True)
        if not selection.sets:
            similar_name = find_close_match(name, selection.catalog.user_set_names)
            report_builder.add_diagnostics(
                codes.NEW_SET.create(set_name=name, similar_name=similar_name)
            )
        if any(application.is_skipped for application in applications):
            return report_builder.build(tree_files)

        report = report_builder.build(tree_files, includes_conflicts=True)
        check_no_stopped_rebase(root)
        metadata_edits = {EDITED_SET_PATH: name.encode()}
        write_patched_release(root, release, tree_files, report, metadata_edits, unpack)
    register_tree(selection.catalog.directory, root)
    return report
