PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements/constraints.txt
INPUTS := pyproject.toml requirements/constraints.txt

.PHONY: run test test-all soak lint benchmark pins

run: .venv/installed
	$(BIN)/gsm-serve

test: .venv/installed-test
	$(BIN)/pytest $(PYTEST_ARGS)

test-all: .venv/installed-ci
	$(MAKE) test PYTEST_ARGS="-m 'not soak' $(PYTEST_ARGS)"

soak: .venv/installed-ci
	$(BIN)/pytest -m soak -s

lint: .venv/installed-ci
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed-ci
	$(BIN)/python -m tests.benchmarks $(BENCHMARK_ARGS)

# Needs uv. Keeps existing pins where they still fit; delete the file to move them all.
pins:
	uv pip compile pyproject.toml --group ci --universal --python-version 3.11 \
		--quiet --no-header --no-annotate --output-file requirements/constraints.txt

.venv/installed: $(INPUTS)
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(INSTALL) "pip>=25.1"
	$(INSTALL) --group $*
	touch $@
