name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - name: Allow the user namespaces that bubblewrap and Apptainer need
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: All checks
        run: sudo env "PATH=$PATH" EARTHRECORD_CI_REGISTRY=yes .ci/run
