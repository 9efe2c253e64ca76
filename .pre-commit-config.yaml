# The checks of .ci/run, on whichever sandboxes this machine has. Set up with `pre-commit install`.
default_install_hook_types: [pre-commit, pre-push]
repos:
  - repo: local
    hooks:
      - id: check
        name: ruff, mypy and import-linter
        entry: make check
        language: system
        pass_filenames: false
        always_run: true
      - id: test
        name: tests
        entry: make test test-slow
        language: system
        pass_filenames: false
        always_run: true
        stages: [pre-push]
