# Each target sets up what it needs, in .venv. Python 3.11 or later is all that must be there.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
# The tests start many processes, and without bytecode each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-real docs check format install constraints

demo: $(READY)
	$(BIN)/earthrecord demo

test: $(READY)
	$(BIN)/pytest -n 3 -m "not slow and not real" $(ARGS)

test-slow: $(READY)
	$(BIN)/pytest -n 3 -m "slow and not real" $(ARGS)

# Installs the programs that it drives, so it needs micromamba and root. ONLY=slurm picks a group.
test-real: $(READY)
	ONLY="$(ONLY)" .ci/real $(ARGS)

docs: $(READY)
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

check: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: $(READY)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

install: $(READY)

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("earthrecord needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	@echo "Installing earthrecord and its dependencies into .venv (a minute or two, once)."
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# Pins the development set to what is installed now.
constraints:
	$(BIN)/pip freeze --exclude-editable > constraints.txt
