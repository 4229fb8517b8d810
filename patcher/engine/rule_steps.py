"""Run a rules step on a set's workspace, and verify the result."""

from collections.abc import Collection

from patcher.engine.application import ApplicationBuilder
from patcher.fs.views import PatchedFiles
from patcher.rules.file_editor import RuleContext
from patcher.rules.runner import run_rules
from patcher.sets.steps import Step
from patcher.statuses import Status
from patcher.verify import find_new_faults


def apply_rules(builder: ApplicationBuilder, step: Step, skipped_indexes: Collection[int]) -> None:
    """Run the rules of `step`, apart from `skipped_indexes`, on the workspace of `builder`."""
    workspace, initial_workspace = builder.after, builder.after.copy()
    set_directory = builder.planned_set.patch_set.directory
    context = RuleContext(builder.name, builder.planned_set.requires, set_directory)
    rule_results = run_rules(set_directory / step.file_name, context, workspace, skipped_indexes)
    files_before_rule = initial_workspace.files
    for rule_index, file_result in rule_results:
        files_after_rule = PatchedFiles(workspace.pristine, dict(workspace.edits))
        builder.remap_lines(files_before_rule, files_after_rule)
        builder.add_file_result(file_result)
        if file_result.status is Status.CONFLICT:
            builder.failed_rules.setdefault(step.file_name, set()).add(rule_index)
        files_before_rule = files_after_rule
    builder.paths_changed_by_rules.update(workspace.list_changed_paths(initial_workspace))


def verify_rule_edits(builder: ApplicationBuilder) -> None:
    """Report as a conflict each fault that the edits of the set's rules introduce."""
    paths = sorted(builder.paths_changed_by_rules)
    for fault in find_new_faults(builder.before.files, builder.after.files, paths):
        builder.add_fault(fault, Status.CONFLICT)
