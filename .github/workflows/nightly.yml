name: Nightly

on:
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # No dependency is locked, so each night tests the newest release of each.
  tests:
    uses: ./.github/workflows/tests.yml
    with:
      pytest-options: -m '' # the tests marked nightly too

  matrix:
    uses: ./.github/workflows/matrix.yml
    with:
      vpatch-repository: ${{ github.repository }}
      vpatch-ref: ${{ github.sha }}
      # SGLang 0.5.19 is the last that needs its set. UCM's other builds have the same Python code.
      upstreams: |
        vllm
        vllm @ git+https://github.com/vllm-project/vllm@main
        vllm-ascend
        sglang
        sglang==0.5.19
        uc-manager
        uc-manager-cann910-a2
      shards: 16
      extra-index-url: ${{ vars.CPU_TORCH_INDEX }}
      device-runner: ${{ vars.NPU_RUNNER }}
      device-upstreams: ${{ vars.NPU_UPSTREAMS }}
