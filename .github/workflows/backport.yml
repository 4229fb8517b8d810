# A reusable workflow: see docs/backports.md. It runs no code of the repository that calls it.
name: Backport

on:
  workflow_call:
    inputs:
      vpatch:
        description: Where pip gets vpatch, such as git+https://github.com/OWNER/vpatch@COMMIT
        type: string
        required: true
      python-version:
        description: The Python that runs vpatch, 3.15 or later
        type: string
        default: "3.15"
      accept-review:
        description: Open a draft pull request for a result that needs a review
        type: boolean
        default: false
    secrets:
      token:
        description: In place of GITHUB_TOKEN, so that the new pull request runs your checks
        required: false
      vpatch-token:
        description: Reads a private copy of vpatch on this server
        required: false

permissions: {}

jobs:
  backport:
    if: >-
      github.event_name == 'push' || github.event_name == 'workflow_dispatch' ||
      github.event.pull_request.merged &&
      (startsWith(github.event.label.name, 'backport ') ||
      github.event.action == 'closed' &&
      contains(toJSON(github.event.pull_request.labels.*.name), '"backport '))
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write # to push the new branch
      pull-requests: write # to open the pull request, or to comment
    steps:
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ inputs.python-version }}
      # Before the checkout, so that no file of the repository can stand in for a module.
      - name: Install vpatch
        run: python -m pip install -- "$VPATCH"
        env:
          VPATCH: ${{ inputs.vpatch }}
          VPATCH_TOKEN: ${{ secrets.vpatch-token }}
          GIT_CONFIG_COUNT: "1"
          GIT_CONFIG_KEY_0: credential.${{ github.server_url }}.helper
          GIT_CONFIG_VALUE_0: '!echo username=x-access-token; echo "password=$VPATCH_TOKEN"; :'
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          token: ${{ secrets.token || github.token }}
      # vpatch reads the event's file and the API, so no title, label or input reaches a shell.
      - name: Backport
        run: vpatch backport --github ${ACCEPT_REVIEW:+--accept-review}
        env:
          ACCEPT_REVIEW: ${{ inputs.accept-review && 'yes' || '' }}
          GITHUB_TOKEN: ${{ secrets.token || github.token }}
          GIT_COMMITTER_NAME: github-actions[bot]
          GIT_COMMITTER_EMAIL: 41898282+github-actions[bot]@users.noreply.github.com
