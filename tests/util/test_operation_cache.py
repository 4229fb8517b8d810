from patcher._util.operation_cache import (
    cache_per_operation,
    clear_operation_caches,
    operation_scope,
)


@cache_per_operation(maxsize=2)
def split_words(text):
    return text.split()


def test_cache_outside_a_scope_stores_nothing():
    assert split_words("a b") is not split_words("a b")


def test_cache_in_nested_scopes_is_shared():
    with operation_scope():
        with operation_scope():
            words = split_words("a b")
        assert split_words("a b") is words


def test_cache_after_its_scope_is_empty():
    with operation_scope():
        words = split_words("a b")
    with operation_scope():
        assert split_words("a b") is not words


def test_clear_operation_caches_with_a_function_keeps_other_functions():
    split_lines = cache_per_operation(maxsize=2)(str.splitlines)
    with operation_scope():
        words, lines = split_words("a b"), split_lines("a b")
        clear_operation_caches(split_lines)
        assert split_words("a b") is words
        assert split_lines("a b") is not lines
        clear_operation_caches()
        assert split_words("a b") is not words
