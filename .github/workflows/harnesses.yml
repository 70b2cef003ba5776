name: Newest harnesses

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  no-fork:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: sudo apt-get update -qq && sudo apt-get install -qqy git-crypt git-lfs
      # Each command then starts from scratch, as it does for a user.
      - run: make test ARGS=--no-fork

  list:
    runs-on: ubuntu-latest
    outputs:
      names: ${{ steps.find.outputs.names }}
    steps:
      - uses: actions/checkout@v5
      - id: find
        run: |
          names=$(find tests/real_harnesses/fixtures -name fixture.py | cut -d/ -f4 | jq -Rnc '[inputs]')
          echo "names=$names" >> "$GITHUB_OUTPUT"

  newest:
    needs: list
    strategy:
      fail-fast: false
      matrix:
        harness: ${{ fromJSON(needs.list.outputs.names) }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v5
        with:
          node-version: "24"
      # The tests keep the harnesses off the network with a namespace of their own.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: make test-harnesses LATEST=1 ONLY="$HARNESS"
        env:
          HARNESS: ${{ matrix.harness }}
