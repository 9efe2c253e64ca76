name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "0 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - name: Allow the user namespaces that bubblewrap and Apptainer need
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: The checks of every commit
        run: sudo env "PATH=$PATH" EARTHRECORD_CI_REGISTRY=yes .ci/run
      - name: The tests that are too slow for that
        if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
        run: sudo env "PATH=$PATH" EARTHRECORD_CI_REGISTRY=yes make test-real
