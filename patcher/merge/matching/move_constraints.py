"""Predicates that tell the destination of moved code from code that is only similar.

A large project has many near copies, such as one runner for each device and one class for each
model, so similarity alone is not evidence of a move.
"""

from patcher.merge.matching.node_matching import NodeMatching
from patcher.merge.tree.statements import StatementKind, StatementNode


def is_referenced_by(
    candidate: StatementNode, base_scope: StatementNode, matching: NodeMatching
) -> bool:
    """Return whether the target's version of `base_scope` names the definition `candidate`.

    That is the case for a helper that was extracted from it.
    """
    matched_scope = matching.target_of.get(base_scope)
    return (
        matched_scope is not None
        and candidate.is_definition
        and candidate.subject_name in matched_scope.identifiers
    )


def is_replacement_for(
    candidate: StatementNode, base_scope: StatementNode, matching: NodeMatching
) -> bool:
    """Return whether `candidate` has the name of `base_scope`, which is removed or overrides it."""
    if not candidate.is_definition or candidate.subject_name != base_scope.subject_name:
        return False
    if matched_scope := matching.target_of.get(base_scope):
        # The words of a class header include its base classes.
        return candidate.enclosing_scope.subject_name in matched_scope.enclosing_scope.words
    return not base_scope.subject_name.startswith("__")


def is_reachable_from(
    candidate: StatementNode, base_scope: StatementNode, matching: NodeMatching
) -> bool:
    """Return whether the target's module for `base_scope` contains or refers to `candidate`.

    Any candidate is reachable if that module is empty, or if the candidate is in no definition.
    """
    module = matching.target_of[base_scope.root]
    candidate_definition = _find_outermost_definition(candidate)
    if candidate.root is module or not module.children or candidate_definition is None:
        return True
    if base_definition := _find_outermost_definition(base_scope):
        if base_definition.subject_name == candidate_definition.subject_name:
            return True
        if matched_definition := matching.target_of.get(base_definition):
            module = matched_definition.root
    return candidate.root is module or candidate_definition.subject_name in module.identifiers


def are_related_classes(left: StatementNode, right: StatementNode) -> bool:
    """Return whether two classes are the same, or one names the other, as a base or otherwise."""
    return (
        left is right
        or left.subject_name in right.identifiers
        or right.subject_name in left.identifiers
    )


def is_in_unrelated_class(
    base: StatementNode, target: StatementNode, matching: NodeMatching
) -> bool:
    """Return whether `target`, the match of the statement `base`, may be only a look-alike.

    That is so if the method of `base` still exists, and has no connection to the class of `target`.
    """
    scope = matching.target_of.get(base.enclosing_scope)
    if scope is None or scope is target.enclosing_scope:
        return False
    own_class, other_class = scope.class_scope, target.class_scope
    return (
        own_class.kind is other_class.kind is StatementKind.CLASS
        and own_class is not other_class
        and other_class.subject_name not in own_class.identifiers
        and not _is_newly_called(target.enclosing_scope, base.enclosing_scope, matching)
    )


def _is_newly_called(
    candidate: StatementNode, base_scope: StatementNode, matching: NodeMatching
) -> bool:
    is_new_name = candidate.subject_name not in base_scope.identifiers
    return is_new_name and is_referenced_by(candidate, base_scope, matching)


def is_preexisting_in_file(target_node: StatementNode, matching: NodeMatching) -> bool:
    """Return whether the base's version of the file of `target_node` has an equal statement."""
    base_module = matching.base_of.get(target_node.root)
    return base_module is not None and target_node.tokens in base_module.descendant_tokens


def _find_outermost_definition(node: StatementNode) -> StatementNode | None:
    definitions = [scope for scope in node.iter_self_and_ancestors() if scope.is_definition]
    return definitions[-1] if definitions else None
