name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  PIP_NO_CACHE_DIR: "1"

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      # The install takes about 8 GB, and pip needs several more for its downloads.
      - name: Free disk space
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /usr/local/.ghcup /opt/hostedtoolcache/CodeQL
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: .ci/run

  platforms:
    name: ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: macos-latest, bin: .venv/bin }
          - { os: windows-latest, bin: .venv/Scripts }
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      # The base install, as a user has it.
      - run: python scripts/install.py
      - run: ${{ matrix.bin }}/anchored-nmt demo
      - name: Run the platform tests
        if: ${{ !cancelled() }}
        run: |
          ${{ matrix.bin }}/python -m pip install --constraint requirements/dev.txt pytest hypothesis
          ${{ matrix.bin }}/python -m pytest tests/test_platforms.py
