"""Discard the matches of a class whose code was found in several unrelated classes.

A move has one destination, or several of one hierarchy. Any other match is a coincidence.
"""

from patcher.merge.matching.move_constraints import are_related_classes
from patcher.merge.matching.node_matching import NodeMatching
from patcher.merge.tree.statements import StatementKind, StatementNode


def discard_scattered_matches(base_module: StatementNode, matching: NodeMatching) -> None:
    for node in base_module.walk():
        if node.kind is StatementKind.CLASS:
            _discard_matches_of_class(node, matching)


def _discard_matches_of_class(base_class: StatementNode, matching: NodeMatching) -> None:
    target_class = matching.target_of.get(base_class)
    nodes_by_destination: dict[StatementNode, list[StatementNode]] = {}
    for node in base_class.walk():
        target = matching.target_of.get(node)
        is_member = node.class_scope is base_class
        if is_member and target and target.class_scope.kind is StatementKind.CLASS:
            nodes_by_destination.setdefault(target.class_scope, []).append(node)
    unrelated_classes = [
        destination
        for destination in nodes_by_destination
        if not (target_class and are_related_classes(target_class, destination))
    ]
    # A class that was split has a part that each other part inherits from, or is used by.
    is_one_hierarchy = any(
        all(are_related_classes(part, other) for other in unrelated_classes)
        for part in unrelated_classes
    )
    if not is_one_hierarchy:
        for destination in unrelated_classes:
            for node in nodes_by_destination[destination]:
                matching.discard_match(node)
