"""The thresholds and weights of the tree matcher."""

from typing import NamedTuple


class MatcherConfig(NamedTuple):
    """A similarity is between 0 and 1. A margin is the lead over the second best candidate."""

    # Similarity of two statements (node_similarity.py). A prior of weight `w` raises a similarity
    # `s` to `(w + s) / (w + 1)`.
    inexact_header_factor: float = 0.95
    """Keeps a header with the same words below a header with the same tokens."""
    same_module_import_prior: float = 3
    docstring_prior: float = 1
    same_subject_prior: float = 1
    same_comment_prior: float = 0.5
    different_declaration_factor: float = 0.6
    """Applies to two class or module variables with different names."""
    same_header_similarity: float = 0.6
    """The similarity of two clauses with the same header and disjoint bodies."""
    same_header_body_weight: float = 0.4
    definition_word_weight: float = 2
    """The weight of the words that two definitions share, relative to their shared statements."""
    min_definition_word_similarity: float = 0.25
    """Below this, the statements of two definitions are not compared."""

    # Matching within a scope (node_matching.py, sequences.py, word_index.py).
    close_similarity: float = 0.7
    loose_similarity: float = 0.5
    min_reordered_similarity: float = 0.75
    """For two statements that are not between the same matched statements."""
    min_reordered_margin: float = 0.1
    min_anchored_clause_similarity: float = 0.4
    """For two clauses with matched children, and with matched parents or similar headers."""
    min_distinctive_block_word_count: int = 4
    max_comparison_count: int = 40_000
    """With more pairs, two sequences have too little in common for similarity to be reliable."""
    max_word_frequency: int = 100
    """A word that more nodes contain does not distinguish them, and is not searched for."""

    # Moved or renamed definitions (move_detection.py). A score is a similarity plus bonuses.
    min_definition_score: float = 0.6
    min_definition_margin: float = 0.1
    min_reverse_definition_margin: float = 0.05
    """For a renamed definition, over any other unmatched definition of the base."""
    min_unreferenced_definition_similarity: float = 0.85
    """For a definition in a file that the original file does not refer to."""
    min_large_definition_word_count: int = 8
    same_name_bonus: float = 0.25
    same_class_name_bonus: float = 0.1
    name_similarity_weight: float = 0.1
    same_parent_bonus: float = 0.05
    rename_penalty: float = 0.05
    small_definition_rename_penalty: float = 0.2

    # Statements moved to another scope (move_detection.py). A score is a weighted count of words.
    moved_context_radius: int = 8
    """The number of statements on each side of a statement that count as its context."""
    min_moved_statement_similarity: float = 0.6
    min_unrelated_scope_match_count: int = 3
    """The context statements that a scope must have if it neither replaces nor is called."""
    related_scope_factor: float = 3
    called_sibling_factor: float = 1.5
    min_moved_statements_score: float = 11
    min_moved_statements_margin_ratio: float = 0.25

    # Moved files (move_detection.py, tree_cache.py).
    min_retained_ratio: float = 0.25
    """A module or class that retains a smaller share of its members has become a shim."""
    min_module_similarity: float = 0.4
    min_module_margin: float = 0.15
    min_index_key_length: int = 8
    max_candidate_file_count: int = 4
    min_candidate_file_score: float = 8
    max_candidate_file_score_ratio: float = 6
    """A file is no candidate if the best score is more than this many times its own."""

    # Renamed variables and attributes (renames.py).
    definition_rename_votes: int = 2
    """The votes of a replacement where the name is defined or assigned. A use has one vote."""
    min_rename_votes: int = 2
    min_rename_majority_ratio: int = 3
    """The best replacement needs this many times the votes of all others together."""


MATCHER_CONFIG = MatcherConfig()
