name: Tests

on:
  pull_request:
  push:
    branches: [main]
  workflow_call:
    inputs:
      pytest-options:
        type: string

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      - run: go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
      - run: PATH="$HOME/go/bin:$PATH" .ci/run
        env:
          PIP_EXTRA_INDEX_URL: ${{ vars.CPU_TORCH_INDEX }}
          PYTEST_ADDOPTS: ${{ inputs.pytest-options }}
