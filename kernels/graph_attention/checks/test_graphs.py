"""Check that a replayed graph has the same output as the model in eager mode."""

import runpy
from importlib import import_module
from pathlib import Path

import pytest
import torch

from npu_stand_in.model import LAYERS, SCALE, Model, lengths

compute_reference = runpy.run_path(Path(__file__).parents[1] / "reference.py")[
    "paged_attention"
]
FIRST_LAYER, SECOND_LAYER = LAYERS


@pytest.fixture
def graph_attention(npu, kernel):
    return kernel("graph_attention")


@pytest.fixture
def model(npu, graph_attention):
    return Model(graph_attention, npu.device)


def make_metadata(kv_lengths, query_lengths=None):
    """Return attention metadata with the same sequence lengths for every layer."""
    return dict.fromkeys(LAYERS, lengths(kv_lengths, query_lengths))


def capture_graph(graph_attention, model, token_count):
    """Capture a decode step of `model`. Return the graph, its input and its output."""
    graph, tokens = graph_attention.AttentionGraph(), model.tokens(token_count)
    with graph.capture():
        output = model(tokens, make_metadata([1] * token_count))
    return graph, tokens, output


def assert_close(result, expected):
    torch.npu.synchronize()
    torch.testing.assert_close(result.cpu(), expected.cpu(), atol=0.03, rtol=0.02)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("query_lengths", [[1, 1, 1], [1, 4, 7]])
def test_paged_attention_without_graph_matches_reference(
    npu, graph_attention, dtype, query_lengths
):
    model, sequence_lengths = (
        Model(graph_attention, npu.device, dtype),
        lengths([1, 130, 256], query_lengths),
    )
    query = model.tokens(sum(query_lengths))
    host_tensors = [
        tensor.cpu()
        for tensor in (query, *model.caches[FIRST_LAYER], model.block_table)
    ]
    expected = compute_reference(*host_tensors, *vars(sequence_lengths).values(), SCALE)
    assert_close(model.attend(FIRST_LAYER, query, sequence_lengths), expected)


def test_replay_with_new_lengths_and_inputs_matches_eager(graph_attention, model):
    graph, tokens, output = capture_graph(graph_attention, model, 4)
    steps = (
        make_metadata([5, 200, 128, 1]),
        make_metadata([6, 201, 129, 2]),
        make_metadata([9, 3], [3, 1]),
    )
    for metadata in steps:
        tokens.copy_(model.tokens(4))
        model.caches[FIRST_LAYER][1].neg_()
        model.block_table.copy_(model.block_table.roll(1, 0))
        graph.replay(metadata)
        assert_close(output, model(tokens, metadata))


def test_replay_with_reordered_metadata_looks_up_layers_by_name(graph_attention, model):
    graph, tokens, output = capture_graph(graph_attention, model, 2)
    metadata = {
        "other": None,
        SECOND_LAYER: lengths([2, 3]),
        FIRST_LAYER: lengths([150, 99]),
    }
    graph.replay(metadata)
    assert_close(output, model(tokens, metadata))


def test_replay_of_two_graphs_of_equal_size_uses_separate_tasks(graph_attention, model):
    captures = [
        (*capture_graph(graph_attention, model, 2), make_metadata([length, 2 * length]))
        for length in (3, 70)
    ]
    for graph, _, _, metadata in captures:
        graph.replay(metadata)
    for _, tokens, output, metadata in captures:
        assert_close(output, model(tokens, metadata))


def test_replay_on_any_pooled_stream_updates_on_another_stream(graph_attention, model):
    graph, tokens, output = capture_graph(graph_attention, model, 1)
    for length in range(1, 70):
        with torch.npu.stream(torch.npu.Stream()):
            graph.replay(make_metadata([length]))
        assert_close(output, model(tokens, make_metadata([length])))


def test_replay_after_unfinished_replay_waits_for_it(graph_attention, model):
    graph, tokens = graph_attention.AttentionGraph(), model.tokens(1)
    total, steps = torch.zeros_like(tokens), [make_metadata([2]), make_metadata([190])]
    with graph.capture():
        total += model(tokens, make_metadata([1]))
    total.zero_()
    for metadata in steps:
        graph.replay(metadata)
    assert_close(total, sum(model(tokens, metadata) for metadata in steps))


@pytest.mark.parametrize(
    "invalid_metadata",
    [
        None,
        {FIRST_LAYER: lengths([3, 4])},
        make_metadata([3]),
        make_metadata([3, 257]),
        make_metadata([3, -1]),
        make_metadata([3, 4], [3, -1]),
        make_metadata([1] * 5, [1, 1, 0, 0, 0]),
    ],
)
def test_replay_with_invalid_metadata_raises_before_starting(
    graph_attention, model, invalid_metadata
):
    graph, tokens, output = capture_graph(graph_attention, model, 2)
    with pytest.raises(ValueError, match="layers"):
        graph.replay(invalid_metadata)
    graph.replay(make_metadata([3, 4]))
    assert_close(output, model(tokens, make_metadata([3, 4])))


def test_replay_with_failing_update_does_not_hang(
    graph_attention, model, kernel, monkeypatch
):
    graph, tokens, output = capture_graph(graph_attention, model, 2)
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(kernel("graph_attention.graph"), "call_operator", None)
        graph.replay(make_metadata([8, 9]))
    graph.replay(make_metadata([3, 4]))
    assert_close(output, model(tokens, make_metadata([3, 4])))


def test_capture_of_layers_with_equal_shapes_allocates_one_workspace(
    npu, graph_attention, model
):
    with npu.counting("_npu_fused_infer_attention_score_get_max_workspace") as calls:
        capture_graph(graph_attention, model, 2)
    assert len(calls) == 1


def test_piecewise_graph_replays_without_metadata_and_rejects_attention(
    graph_attention, model
):
    piecewise_graph, tokens = (
        graph_attention.AttentionGraph(is_full=False),
        model.tokens(2),
    )
    with piecewise_graph.capture():
        doubled = tokens * 2
    tokens.fill_(3)
    piecewise_graph.replay()
    assert_close(doubled, tokens * 2)
    with (
        graph_attention.AttentionGraph(is_full=False).capture(),
        pytest.raises(RuntimeError, match="cannot update its sequence lengths"),
    ):
        model(tokens, make_metadata([1, 1]))


def test_benchmark_with_small_sizes_prints_positive_times(npu, monkeypatch, capsys):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    size_options = ["--batches", "2", "--layers", "2", "--length", "9", "--runs", "1"]
    import_module("graph_attention.benchmark").main(
        ["--device", npu.device, *size_options]
    )
    assert min(map(float, capsys.readouterr().out.split()[-2:])) > 0
