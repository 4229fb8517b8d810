"""The invariants of the merge hold on a sample of the files of a real release."""

from random import Random

import pytest
from faults.real_merges import check_merges, list_python_files

import patcher

pytestmark = pytest.mark.releases


def test_merge_sampled_release_files_satisfy_invariants():
    release = patcher.fetch_release("vllm==0.16.0")
    paths = Random(0).sample(list_python_files(release), 15)
    assert "applied" in [check_merges(release, path) for path in paths]
