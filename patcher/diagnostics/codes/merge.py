"""Codes of the three-way merge.

The arguments `ours` and `theirs` name the two sides: by default "upstream", whose tree receives the
result, and "the change". `patcher.merge.diagnostics.create_diagnostic` supplies them.
"""

from patcher.diagnostics.model import DiagnosticCode
from patcher.statuses import Status

_COMBINE_SIDES = "Combine the two sides between the conflict markers."
_CHECK_REMOVAL = "Decide at the conflict markers whether to remove the code."
_REPEAT_EDIT = "Make the edit between the conflict markers on the current code."
_MOVE_NEW_CODE = "Move the code between the conflict markers to where it belongs."
_CHECK_POSITION = "Check that the new code is at the intended position."
_CHECK_CONDITIONS = "Check that the edit still runs under the intended conditions."
_KEEP_COMMENT = "Add the comment again if it still applies."

# Conflicts between two edits of the same code.

BOTH_MODIFIED = DiagnosticCode(
    "merge.both-modified",
    Status.CONFLICT,
    "{ours} changed this statement to {our_code:code/their_code}, "
    "and {theirs} changes it to {their_code:code/our_code}",
    _COMBINE_SIDES,
)
BOTH_ADDED = DiagnosticCode(
    "merge.both-added",
    Status.CONFLICT,
    "{ours} and {theirs} add different versions of {code:code}",
    "Keep one version, or combine the two.",
)
BOTH_REPLACED = DiagnosticCode(
    "merge.both-replaced",
    Status.CONFLICT,
    "{theirs} replaces {code:code}, which {ours} also removed or rewrote",
    _COMBINE_SIDES,
)
BOTH_MOVED = DiagnosticCode(
    "merge.both-moved",
    Status.CONFLICT,
    "{ours} and {theirs} both rearrange the code around {code:code}",
    _COMBINE_SIDES,
)
MODIFIED_CODE_MISSING = DiagnosticCode(
    "merge.modified-code-missing",
    Status.CONFLICT,
    "{theirs} edits {code:code}, which {ours} removed or rewrote",
    "Make the edit on the code that replaced it, or drop the edit.",
)
REMOVED_CODE_MODIFIED = DiagnosticCode(
    "merge.removed-code-modified",
    Status.CONFLICT,
    "{theirs} removes {base_code:code/our_code}, which {ours} changed to {our_code:code/base_code}",
    _CHECK_REMOVAL,
)
REMOVED_CODE_EXTENDED = DiagnosticCode(
    "merge.removed-code-extended",
    Status.CONFLICT,
    "{theirs} removes {code:code}, to which {ours} added {our_code:code}",
    _CHECK_REMOVAL,
)
EMPTY_BLOCK = DiagnosticCode(
    "merge.empty-block",
    Status.CONFLICT,
    "{theirs} removes {code:code}, the last statement that {ours} has in {block:code}",
    "Remove the whole block, or keep a statement in it.",
)
BLOCK_EMPTIED = DiagnosticCode(
    "merge.block-emptied",
    Status.CONFLICT,
    "the edits of {ours} and {theirs} together leave no statement in {block:code}",
    "Remove the whole block, or keep a statement in it.",
)
REMOVED_CODE_ELSEWHERE = DiagnosticCode(
    "merge.removed-code-elsewhere",
    Status.CONFLICT,
    "{theirs} moves or removes {code:code}, which {ours} has only in {our_scope:code}",
    "Drop the edit if it is already made, or else make it in that class.",
)
MOVED_CODE_MISSING = DiagnosticCode(
    "merge.moved-code-missing",
    Status.CONFLICT,
    "{theirs} moves or indents {code:code}, which {ours} removed or rewrote",
    _REPEAT_EDIT,
)
MOVED_CODE_CHAINED = DiagnosticCode(
    "merge.moved-code-chained",
    Status.CONFLICT,
    "{theirs} moves or indents {code:code}, which {ours} turned into a clause of another statement",
    _REPEAT_EDIT,
)
RANGE_SPLIT = DiagnosticCode(
    "merge.range-split",
    Status.CONFLICT,
    "{theirs} moves or replaces the statements starting at {code:code}, "
    "which {ours} split across blocks",
    _REPEAT_EDIT,
)
RANGE_INTERLEAVED = DiagnosticCode(
    "merge.range-interleaved",
    Status.CONFLICT,
    "{theirs} moves or replaces consecutive statements, between which {ours} put {our_code:code}",
    _REPEAT_EDIT,
)

# Conflicts about the position of new code.

BLOCK_MISSING = DiagnosticCode(
    "merge.block-missing",
    Status.CONFLICT,
    ("{ours} removed or rewrote {block:code}", ", to which {theirs} adds {code:code}"),
    _MOVE_NEW_CODE,
)
PRECEDING_STATEMENT_MISSING = DiagnosticCode(
    "merge.preceding-statement-missing",
    Status.CONFLICT,
    "{theirs} adds {code:code/base_code} after {base_code:code/code}, which {ours} removed",
    _MOVE_NEW_CODE,
)
AMBIGUOUS_POSITION = DiagnosticCode(
    "merge.ambiguous-position",
    Status.CONFLICT,
    (
        "{ours} removed or separated the statements before and after the edit",
        ", so there is no single position for {code:code}",
    ),
    _MOVE_NEW_CODE,
)
COMPOUND_STATEMENT_REWRITTEN = DiagnosticCode(
    "merge.compound-statement-rewritten",
    Status.CONFLICT,
    "{theirs} makes {code:code} a clause of a compound statement that {ours} rewrote",
    "Attach the clause between the conflict markers to the intended statement.",
)

# Conflicts about a whole file.

LINES_CONFLICT = DiagnosticCode(
    "merge.lines-conflict",
    Status.CONFLICT,
    "{ours} and {theirs} modify the same lines",
    _COMBINE_SIDES,
)
BINARY_CONFLICT = DiagnosticCode(
    "merge.binary-conflict",
    Status.CONFLICT,
    "{ours} and {theirs} both modify this binary file",
    "Choose one version of the file.",
)
MODIFIED_FILE_MISSING = DiagnosticCode(
    "merge.modified-file-missing",
    Status.CONFLICT,
    "{theirs} edits this file, which {ours} deleted",
    "Make the edit in the file that replaced it, or drop the edit.",
)
DELETED_FILE_MODIFIED = DiagnosticCode(
    "merge.deleted-file-modified",
    Status.CONFLICT,
    "{theirs} deletes this file, which {ours} modified",
    "Decide whether to delete the file.",
)
DELETED_FILE_MOVED = DiagnosticCode(
    "merge.deleted-file-moved",
    Status.CONFLICT,
    "{theirs} deletes {base_path}, which {ours} moved here",
    "Decide whether to delete the file.",
)
UNENCODABLE_TEXT = DiagnosticCode(
    "merge.unencodable-text",
    Status.CONFLICT,
    "the new code has characters that the file's encoding, {encoding}, cannot represent",
    "Escape those characters, or change the file's encoding.",
)
CONFLICT_IN_SAME_FILE = DiagnosticCode(
    "merge.conflict-in-same-file",
    Status.CONFLICT,
    "this file also receives an edit to {other_path}, which has a conflict",
    "Resolve that conflict.",
)

# Reviews: the edited code is somewhere else.

FILE_MOVED = DiagnosticCode(
    "merge.file-moved",
    Status.REVIEW,
    "{ours} moved this file here from {base_path}",
    "Check that the edit belongs in this file.",
)
CODE_MOVED = DiagnosticCode(
    "merge.code-moved",
    Status.REVIEW,
    ("{ours} moved this code here from {base_path}", ", where it was in {base_symbol:code}"),
    "Check that the edit belongs here.",
)
SCOPE_CHANGED = DiagnosticCode(
    "merge.scope-changed",
    Status.REVIEW,
    "{ours} moved this code from {base_scope:code/our_scope} to {our_scope:code/base_scope}, "
    "or renamed that scope",
    "Check that the edit belongs here.",
)
MOVED_INTO_BLOCK = DiagnosticCode(
    "merge.moved-into-block",
    Status.REVIEW,
    "{ours} moved this code into {block:code}",
    _CHECK_CONDITIONS,
)
MOVED_OUT_OF_BLOCK = DiagnosticCode(
    "merge.moved-out-of-block",
    Status.REVIEW,
    "{ours} moved this code out of {block:code}",
    _CHECK_CONDITIONS,
)
SCOPE_REDUCED = DiagnosticCode(
    "merge.scope-reduced",
    Status.REVIEW,
    "{theirs} adds code to {scope:code}, from which {ours} removed most members",
    "Check whether the new code belongs where those members went.",
)
OCCURRENCE_COUNT_CHANGED = DiagnosticCode(
    "merge.occurrence-count-changed",
    Status.REVIEW,
    "{ours} changed the number of occurrences of {code:code} from {base_count} to {our_count}",
    "Check which of the occurrences need the edit.",
)

# Reviews: the position of new code is inferred.

ORDER_UNCERTAIN = DiagnosticCode(
    "merge.order-uncertain",
    Status.REVIEW,
    "{ours} has {our_code:code} at the position of the new code, and their order may matter",
    "Check the order of the statements.",
)
ADJACENT_STATEMENT_MISSING = DiagnosticCode(
    "merge.adjacent-statement-missing",
    Status.REVIEW,
    "{ours} removed or rewrote {base_code:code}, which was next to the new code",
    _CHECK_POSITION,
)
CONTEXT_REWRITTEN = DiagnosticCode(
    "merge.context-rewritten",
    Status.REVIEW,
    "{ours} removed or rewrote the statements both before and after the new code",
    _CHECK_POSITION,
)
CONTEXT_SEPARATED = DiagnosticCode(
    "merge.context-separated",
    Status.REVIEW,
    "{ours} moved the statements before and after the new code apart",
    _CHECK_POSITION,
)
CONTEXT_JOINED = DiagnosticCode(
    "merge.context-joined",
    Status.REVIEW,
    "{ours} joined the statements before and after the new code into one compound statement",
    _CHECK_POSITION,
)
BOTH_ADDED_CLAUSE = DiagnosticCode(
    "merge.both-added-clause",
    Status.REVIEW,
    "{ours} and {theirs} both add a clause to the statement that includes {clause:code}",
    "Check the order of the clauses.",
)
CLAUSES_COMPETE = DiagnosticCode(
    "merge.clauses-compete",
    Status.REVIEW,
    "{ours} added or changed {our_code:code}, which may match the same values as this clause",
    "Check the order of the clauses, since only the first match runs.",
)

# Reviews: the edits of both sides are combined.

EDITS_COMBINED = DiagnosticCode(
    "merge.edits-combined",
    Status.REVIEW,
    "{ours} and {theirs} both modify {code:code}, and the merge combined the two edits",
    "Check the combined statement.",
)
TEXT_COMBINED = DiagnosticCode(
    "merge.text-combined",
    Status.REVIEW,
    "{ours} and {theirs} both rewrite this comment or docstring, and the merge kept both versions",
    "Edit them into one text.",
)
FILES_COMBINED = DiagnosticCode(
    "merge.files-combined",
    Status.REVIEW,
    "{ours} and {theirs} both add this file, and the merge kept the code of both",
    "Check that the two parts belong in one file.",
)
NAME_REPLACED = DiagnosticCode(
    "merge.name-replaced",
    Status.REVIEW,
    "{ours} replaced {old_name:code/new_name} with {new_name:code/old_name}, "
    "so the merge did the same in the new code",
    "Check that the two names mean the same.",
)
LAZY_IMPORT_CHANGED = DiagnosticCode(
    "merge.lazy-import-changed",
    Status.REVIEW,
    "one side adds {module:code} to an import statement whose `lazy` the other side changes",
    "Check whether that module may be imported lazily.",
)
MOVED_CODE_MODIFIED = DiagnosticCode(
    "merge.moved-code-modified",
    Status.REVIEW,
    "{theirs} moves or indents the statements starting at {code:code}, which {ours} modified",
    "Check that the modified statements are right at their new position.",
)
ADDED_NEXT_TO_MOVED_CODE = DiagnosticCode(
    "merge.added-next-to-moved-code",
    Status.REVIEW,
    "{ours} added {our_code:code} next to code that {theirs} moves or indents",
    "Check whether that statement has to move too.",
)
COPIED_CODE_MODIFIED = DiagnosticCode(
    "merge.copied-code-modified",
    Status.REVIEW,
    "{theirs} copies {code:code}, which {ours} modified, so the merge modified the copy too",
    "Check the copy.",
)
REMOVED_CODE_REWORDED = DiagnosticCode(
    "merge.removed-code-reworded",
    Status.REVIEW,
    "{theirs} removes {code:code}, in which {ours} changed only text or an annotation",
    "Check that the removal is still intended.",
)
COMMENT_REMOVED = DiagnosticCode(
    "merge.comment-removed",
    Status.REVIEW,
    "{theirs} removes code to which {ours} added the comment {comment:code}",
    _KEEP_COMMENT,
)
COMMENTED_CODE_MISSING = DiagnosticCode(
    "merge.commented-code-missing",
    Status.REVIEW,
    "the merge omitted {comment:code}, because {ours} removed the code that it describes",
    _KEEP_COMMENT,
)

# Reviews: both sides add similar code.

SAME_NAME_ADDED = DiagnosticCode(
    "merge.same-name-added",
    Status.REVIEW,
    "{ours} and {theirs} both introduce the name {name:code}",
    "Check that it means the same on both sides, or rename one.",
)
SIMILAR_CODE_ADDED = DiagnosticCode(
    "merge.similar-code-added",
    Status.REVIEW,
    "{ours} added {our_code:code}, which may do the same as the new code",
    "Remove the new code if it is redundant.",
)
DUPLICATE_IN_NESTED_BLOCK = DiagnosticCode(
    "merge.duplicate-in-nested-block",
    Status.REVIEW,
    "{ours} already has {code:code}, but inside {block:code}, so the merge did not add it again",
    "Check whether it also has to run outside that block.",
)
DUPLICATE_EXTENDED = DiagnosticCode(
    "merge.duplicate-extended",
    Status.REVIEW,
    "{ours} already has {code:code}, with more statements, so the merge did not add it again",
    "Check that the longer version does what is intended.",
)

# Reviews from verification and repair.

ALIAS_RESTORED = DiagnosticCode(
    "merge.alias-restored",
    Status.REVIEW,
    "the merge restored {code:code}, which {ours} removed and {theirs} needs",
    "Check that the assignment is still valid.",
)
NOT_VERIFIED = DiagnosticCode(
    "merge.not-verified",
    Status.REVIEW,
    "the file is not verified, because Python {python_version} cannot parse it",
    "Check the file yourself.",
)

# Notes.

COMMENT_OMITTED = DiagnosticCode(
    "merge.comment-omitted",
    Status.UPSTREAMED,
    "{ours} already has this code, but without the comment {comment:code}",
    "",
)
IMPORT_OMITTED = DiagnosticCode(
    "merge.import-omitted",
    Status.UPSTREAMED,
    "the merge omitted the import of {name:code}, because nothing in this file uses it",
    "",
)
IMPORT_REDIRECTED = DiagnosticCode(
    "merge.import-redirected",
    Status.APPLIED,
    "the merge imports {name:code} from {module}, where it is now defined",
    "",
)
PREEXISTING_FAULT = DiagnosticCode(
    "merge.preexisting-fault",
    Status.APPLIED,
    "{theirs} has this fault on its own base too: {fault}",
    "",
)
