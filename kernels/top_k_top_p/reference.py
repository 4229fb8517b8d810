"""The reference implementation of top-k and top-p masking, in plain PyTorch."""

import torch


def top_k_top_p(
    logits: torch.Tensor, k: torch.Tensor | None, p: torch.Tensor | None
) -> torch.Tensor:
    """Keep the logits that are at least the `k`-th largest, then their top `p` mass.

    If the top-p cutoff falls among equal logits, keep those with the highest indices.
    """
    sorted_logits, sorted_indices = logits.double().sort(dim=1, stable=True)
    is_masked = torch.zeros_like(sorted_logits, dtype=torch.bool)
    if k is not None:
        is_masked = sorted_logits < sorted_logits.gather(
            1, logits.shape[1] - k.long()[:, None]
        )
    if p is not None:
        cumulative = (
            sorted_logits.masked_fill(is_masked, -torch.inf)
            .softmax(dim=1)
            .cumsum(dim=1)
        )
        is_masked[:, :-1] |= (cumulative <= 1 - p.double()[:, None])[:, :-1]
    return logits.masked_fill(
        is_masked.scatter(1, sorted_indices, is_masked), -torch.inf
    )
