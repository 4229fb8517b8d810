"""CPU implementations of torch_npu's operators.

PyTorch validates each call against the schema from the wheel. The functions here validate the
constraints that torch-npu documents.
"""

from itertools import count, pairwise

import torch
from torch.nn.functional import scaled_dot_product_attention

ATTENTION_OPERATOR = "npu_fused_infer_attention_score"
WORKSPACE_OPERATOR = f"_{ATTENTION_OPERATOR}_get_max_workspace"
_HALF_DTYPES = (torch.float16, torch.bfloat16)
_library_ids = count()
_CAUSAL_SPARSE_MODE = 3
_MASK_SHAPE = (2048, 2048)
_MAX_BLOCK_SIZE = 512
_SIZE_ALIGNMENT = 16  # of the head size and the block size


class StubOperators:
    """Registers the operators that `wheel` declares in a new `torch.ops` namespace.

    `by_name` maps each operator's name to its callable. Calls are logged in `device.calls`.
    """

    def __init__(self, wheel, device):
        self._max_k, self._device = wheel["max_k"], device
        self._library = torch.library.Library(f"npu_stand_in_{next(_library_ids)}", "DEF")
        implementations = {
            "npu_top_k_top_p": self._mask_top_k_top_p,
            ATTENTION_OPERATOR: self._compute_attention,
            f"{ATTENTION_OPERATOR}.out": self._compute_attention_into,
            WORKSPACE_OPERATOR: self._allocate_workspace,
        }
        for name, schema in wheel["schemas"].items():
            self._library.define(schema)
            self._library.impl(name, implementations[name], "CPU")
        namespace = getattr(torch.ops, self._library.ns)
        self.by_name = {
            name: getattr(namespace, name) for name in wheel["schemas"] if "." not in name
        }

    def _mask_top_k_top_p(self, logits, p=None, k=None):
        self._device.calls.append("npu_top_k_top_p")
        _require(self._device.is_a2_or_a3, "an A2 or A3 device")
        _require(logits.dim() == 2 and logits.dtype in (*_HALF_DTYPES, torch.float32), "2-D logits")
        _require(p is not None or k is not None, "p or k")
        values, sorted_indices = logits.float().sort(dim=1, stable=True)
        if k is not None:
            _require(k.dtype == torch.int32 and k.shape == logits.shape[:1], "one int32 k per row")
            max_k = min(self._max_k or logits.shape[1], logits.shape[1])
            _require(((k >= 1) & (k <= max_k)).all(), f"k in 1..{max_k}")
            values[values < values.gather(1, (logits.shape[1] - k.long())[:, None])] = -torch.inf
        if p is not None:
            _require(p.dtype == logits.dtype, "p in the dtype of the logits")
            _require(
                p.shape == logits.shape[:1] and ((p >= 0) & (p <= 1)).all(), "one p in 0..1 per row"
            )
            is_masked = values.softmax(1).cumsum(1) <= 1 - p.float()[:, None]
            is_masked[:, -1] = False
            values[is_masked] = -torch.inf
        return values.scatter(1, sorted_indices, values).to(logits.dtype)

    def _allocate_workspace(self, query, key, value, **options):
        self._device.calls.append(WORKSPACE_OPERATOR)
        _validate_attention_arguments(query, key, value, **options)
        return torch.empty(query.numel(), dtype=torch.uint8)

    def _compute_attention(self, query, key, value, **options):
        out = [torch.empty_like(query), query.new_empty(1)]
        return self._compute_attention_into(query, key, value, out=out, **options)

    def _compute_attention_into(self, query, key, value, *, out, workspace=None, **options):
        self._device.calls.append(ATTENTION_OPERATOR)
        _validate_attention_arguments(query, key, value, **options)
        _require(len(out) == 2 and out[0].shape == query.shape, "out=[output, softmax_lse]")
        _require(out[0].dtype == query.dtype, "an output in the dtype of the query")
        _require(workspace is None or len(workspace) >= query.numel(), "a larger workspace")
        kv_head_count = options.get("num_key_value_heads") or query.shape[1]
        spans = pairwise([0, *options["actual_seq_lengths"]])
        rows = zip(spans, options["actual_seq_lengths_kv"], options["block_table"], strict=False)
        for (start, end), length, blocks in rows:
            keys, values = (
                cache[blocks.long()]
                .view(-1, kv_head_count, query.shape[2])[:length]
                .transpose(0, 1)
                for cache in (key, value)
            )
            out[0][start:end] = scaled_dot_product_attention(
                query[start:end].transpose(0, 1).float(),
                keys.float(),
                values.float(),
                torch.ones(end - start, length, dtype=torch.bool).tril(length - (end - start)),
                scale=options.get("scale", 1.0),
                enable_gqa=True,
            ).transpose(0, 1)
        return out[0], out[1]


def _validate_attention_arguments(
    query,
    key,
    value,
    *,
    atten_mask=None,
    block_table=None,
    actual_seq_lengths=None,
    actual_seq_lengths_kv=None,
    block_size=0,
    input_layout="BSH",
    num_heads=1,
    num_key_value_heads=0,
    scale=1.0,
    sparse_mode=0,
):
    """Raise RuntimeError if the arguments violate a documented constraint of the operator.

    Only paged causal attention is simulated, so any other keyword argument raises TypeError.
    """
    query_ends, kv_lengths = actual_seq_lengths, actual_seq_lengths_kv
    _require(
        input_layout == "TND" and sparse_mode == _CAUSAL_SPARSE_MODE, "layout TND and sparse mode 3"
    )
    _require(
        query.dtype in _HALF_DTYPES and key.dtype == value.dtype == query.dtype,
        "one 16-bit float dtype for query, key and value",
    )
    _require(all(tensor.is_contiguous() for tensor in (query, key, value)), "contiguous tensors")
    _require(query.dim() == 3 and query.shape[1] == num_heads, "a query of num_heads heads")
    kv_head_count, head_size = num_key_value_heads or num_heads, query.shape[2]
    _require(
        num_heads % kv_head_count == 0 and head_size % _SIZE_ALIGNMENT == 0,
        "num_heads divisible by num_key_value_heads, and a head size divisible by 16",
    )
    _require(
        0 < block_size <= _MAX_BLOCK_SIZE and block_size % _SIZE_ALIGNMENT == 0,
        "a block size in 16, 32, ..., 512",
    )
    block_shape = (block_size, kv_head_count * head_size)
    _require(
        key.shape == value.shape and key.shape[1:] == block_shape,
        "caches of shape (blocks, block size, KV heads * head size)",
    )
    _require(block_table is not None and block_table.dtype == torch.int32, "an int32 block table")
    _require(atten_mask is not None and atten_mask.shape[-2:] == _MASK_SHAPE, "a 2048x2048 mask")
    _require(
        atten_mask.dtype in (torch.bool, torch.int8, torch.uint8), "a bool, int8 or uint8 mask"
    )
    _require(atten_mask[..., 0, 1] and not atten_mask[..., 1, :2].any(), "a causal mask")
    _require(
        query_ends and query_ends == sorted(query_ends) and query_ends[-1] == len(query),
        "cumulative query lengths",
    )
    _require(
        kv_lengths and len(kv_lengths) == len(query_ends) <= len(block_table),
        "one KV length per request",
    )
    _require(
        max(kv_lengths) <= block_table.shape[1] * block_size,
        "KV lengths within the block table's capacity",
    )


def _require(condition, requirement):
    if not condition:
        raise RuntimeError(f"The operator requires {requirement}.")
