# A reusable workflow: see docs/matrix.md. Its logic is in the matrix_* sessions of noxfile.py.
name: Compatibility matrix

on:
  workflow_call:
    inputs:
      vpatch-repository:
        description: The repository of vpatch, as OWNER/NAME
        type: string
        required: true
      vpatch-ref:
        description: Its commit or tag
        type: string
        required: true
      patches:
        description: The directory of your sets. Default is patches, or else the bundled sets
        type: string
        default: ""
      sets:
        description: Set names, one a line. Default is all
        type: string
        default: ""
      upstreams:
        description: As for --upstream, one a line. Default is all that the sets cover
        type: string
        default: ""
      levels:
        type: string
        default: static behaviour kernels
      shards:
        description: The most machines to use
        type: number
        default: 8
      device-runner:
        description: The label of a self-hosted NPU runner. Without one, there is no device job
        type: string
        default: ""
      device-upstreams:
        description: The releases that the runner's python3 can import, one a line
        type: string
        default: ""
      extra-index-url:
        description: An index with a CPU build of torch, which saves gigabytes on each machine
        type: string
        default: ""
      name:
        description: Tells apart the artifacts and the history of two calls in one repository
        type: string
        default: matrix
    secrets:
      vpatch-token:
        description: Reads vpatch-repository, if that is private and not the calling repository
        required: false

permissions:
  contents: read

# Inputs reach the sessions as variables, and never a shell.
env:
  MATRIX_PATCHES: ${{ inputs.patches }}
  MATRIX_SETS: ${{ inputs.sets }}
  MATRIX_LEVELS: ${{ inputs.levels }}
  PIP_EXTRA_INDEX_URL: ${{ inputs.extra-index-url }}

jobs:
  plan:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    outputs:
      releases: ${{ steps.plan.outputs.releases }}
      shards: ${{ steps.plan.outputs.shards }}
    steps:
      - &sets
        uses: actions/checkout@v7
        with:
          persist-credentials: false
      - &vpatch
        uses: actions/checkout@v7
        with:
          repository: ${{ inputs.vpatch-repository }}
          ref: ${{ inputs.vpatch-ref }}
          path: build/vpatch
          token: ${{ secrets.vpatch-token || github.token }}
          persist-credentials: false
      - &python
        uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      - &nox
        run: python3 -m venv build/nox && build/nox/bin/pip install -q nox
      - id: plan
        run: build/nox/bin/nox -f build/vpatch/noxfile.py -s matrix_plan
        env:
          MATRIX_UPSTREAMS: ${{ inputs.upstreams }}
          MATRIX_SHARDS: ${{ inputs.shards }}

  shard:
    needs: plan
    runs-on: ubuntu-latest
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(needs.plan.outputs.shards) }}
    steps:
      - *sets
      - *vpatch
      - *python
      - *nox
      - run: build/nox/bin/nox -f build/vpatch/noxfile.py -s matrix_shard
        env:
          MATRIX_RELEASES: ${{ needs.plan.outputs.releases }}
          MATRIX_SHARD: ${{ matrix.shard }}
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ inputs.name }}.part.${{ strategy.job-index }}
          path: build/matrix/parts
          overwrite: true
          retention-days: 3

  device:
    if: inputs.device-runner != ''
    runs-on: [self-hosted, "${{ inputs.device-runner }}"]
    timeout-minutes: 120
    steps:
      - *sets
      - *vpatch
      # python3 stays the runner's own, which has torch_npu. uv provides the Python for vpatch.
      - uses: astral-sh/setup-uv@v10.4.2
        with:
          enable-cache: false
      - run: uv venv --seed --clear --python 3.15 build/nox && build/nox/bin/pip install -q nox
      - run: build/nox/bin/nox -f build/vpatch/noxfile.py -s matrix_device
        env:
          MATRIX_UPSTREAMS: ${{ inputs.device-upstreams }}
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ inputs.name }}.part.device
          path: build/matrix/parts
          overwrite: true
          retention-days: 3

  report:
    needs: [plan, shard, device]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - *sets
      - *vpatch
      - *python
      - *nox
      - uses: actions/download-artifact@v8
        with:
          pattern: ${{ inputs.name }}.part.*
          path: build/matrix/parts
      - uses: actions/cache/restore@v6
        with:
          path: build/matrix/results.json
          key: vpatch.${{ inputs.name }}.${{ github.run_id }}.${{ github.run_attempt }}
          restore-keys: vpatch.${{ inputs.name }}.
      - run: build/nox/bin/nox -f build/vpatch/noxfile.py -s matrix_report
      - if: ${{ !cancelled() && hashFiles('build/matrix/index.html') != '' }}
        uses: actions/cache/save@v6
        with:
          path: build/matrix/results.json
          key: vpatch.${{ inputs.name }}.${{ github.run_id }}.${{ github.run_attempt }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: ${{ inputs.name }}
          path: |
            build/matrix/index.html
            build/matrix/junit.xml
            build/matrix/results.json
            build/matrix/summary.md
          overwrite: true
