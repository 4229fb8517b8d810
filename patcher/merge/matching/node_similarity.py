"""The similarity of two statements or two definitions, from 0 to 1."""

from patcher._util.similarity import dice_coefficient, is_distinctive
from patcher.merge.matching.config import MATCHER_CONFIG
from patcher.merge.tree.statements import StatementKind, StatementNode


def compute_similarity(left: StatementNode, right: StatementNode) -> float:
    """Return the similarity of two nodes that are at comparable positions."""
    if left.kind is not right.kind:
        return 0.0
    if left.is_definition and left.subject_name != right.subject_name:
        return 0.0  # a rename needs more evidence than a position, see `move_detection`
    config = MATCHER_CONFIG
    similarity = 1.0
    if left.tokens != right.tokens:
        similarity = config.inexact_header_factor * dice_coefficient(left.words, right.words)
    if left.kind is StatementKind.IMPORT:
        is_related = _imports_same_module(left, right)
        return _apply_prior(similarity, config.same_module_import_prior) if is_related else 0.0
    if left.kind is StatementKind.DOCSTRING:
        if left.documented_name != right.documented_name:
            return similarity * config.different_declaration_factor
        return _apply_prior(similarity, config.docstring_prior)

    if left.subject_name and left.subject_name == right.subject_name:
        similarity = _apply_prior(similarity, config.same_subject_prior)
    elif left.subject_name and right.subject_name and _is_declaration(left):
        similarity *= config.different_declaration_factor  # such as `a: int = 0` and `b: int = 0`
    if left.leading_comments and left.leading_comments == right.leading_comments:
        similarity = _apply_prior(similarity, config.same_comment_prior)
    if not left.children or not right.children:
        return similarity

    body_similarity = dice_coefficient(_get_body_words(left), _get_body_words(right))
    if similarity < 1:
        return (similarity + body_similarity) / 2
    # An equal header such as `else:` carries little information, but is unique at its position.
    return config.same_header_similarity + config.same_header_body_weight * body_similarity


def compute_definition_similarity(left: StatementNode, right: StatementNode) -> float:
    """Return the similarity of two definitions, ignoring their names and positions."""
    if left.kind is not right.kind:
        return 0.0
    word_similarity = dice_coefficient(
        left.subtree_words - {left.subject_name}, right.subtree_words - {right.subject_name}
    )
    if word_similarity < MATCHER_CONFIG.min_definition_word_similarity:
        return word_similarity
    statement_similarity = dice_coefficient(left.descendant_tokens, right.descendant_tokens)
    weight = MATCHER_CONFIG.definition_word_weight
    return (weight * word_similarity + statement_similarity) / (weight + 1)


def has_distinctive_header(node: StatementNode) -> bool:
    """Return whether the header of `node` is unlikely to occur elsewhere by chance."""
    return is_distinctive(node.words)


def _apply_prior(similarity: float, weight: float) -> float:
    """Return the weighted mean of `similarity`, with weight 1, and of 1, with `weight`."""
    return (weight + similarity) / (weight + 1)


def _get_body_words(node: StatementNode) -> frozenset[str]:
    return frozenset().union(*(child.subtree_words for child in node.children))


def _imports_same_module(left: StatementNode, right: StatementNode) -> bool:
    """Return whether both are `from` imports of one module, or plain imports that share a name."""
    if left.subject_name or right.subject_name:
        return left.subject_name == right.subject_name
    left_names, right_names = (
        {(alias.name, alias.asname) for alias in node.ast_node.names} for node in (left, right)
    )
    return not left_names.isdisjoint(right_names)


def _is_declaration(node: StatementNode) -> bool:
    return node.kind is StatementKind.SIMPLE and not node.enclosing_scope.is_function
