"""Merge every Python file of a vLLM release with itself and with random edits, and run the
merges of many generated programs.
"""

from collections import Counter

import pytest
from faults.real_merges import check_merges, list_python_files
from helpers.effect_cases import check_seeds

import patcher

pytestmark = pytest.mark.releases
SHARD_COUNT = 8
EFFECT_CASE_COUNT = 8000


@pytest.mark.parametrize("shard_index", range(SHARD_COUNT))
def test_merge_of_each_release_file_preserves_invariants(
    vllm_version, shard_index, record_property
):
    release = patcher.fetch_release(f"vllm=={vllm_version}")
    status_counts, failures = Counter(), []
    for path in list_python_files(release)[shard_index::SHARD_COUNT]:
        try:
            status_counts[check_merges(release, path)] += 1
        except Exception as error:
            failures.append(f"{path}: {error!r:.300}")
    record_property("outcomes", dict(status_counts))
    assert not failures, "\n".join(failures)
    assert status_counts["applied"] > status_counts["conflict"]


@pytest.mark.parametrize("shard_index", range(SHARD_COUNT))
def test_unreviewed_merge_of_generated_programs_has_both_effects(shard_index, record_property):
    seeds = range(shard_index, EFFECT_CASE_COUNT, SHARD_COUNT)
    status_counts, failures = check_seeds(seeds)
    record_property("outcomes", dict(status_counts))
    assert not failures, "\n".join(failures)
    assert status_counts["applied"] > len(seeds) / 2
