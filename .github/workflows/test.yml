# This workflow has been linted, but never run. It has no corpus, so those tests skip.
name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make demo
      - run: make test
      - run: make install PREFIX="$RUNNER_TEMP/anekit"
      # Hosted Macs are virtual machines with no Neural Engine, so the report is only shown.
      - run: build/anekit doctor
        continue-on-error: true
