PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed
export VENV

.PHONY: demo test lint docs pictures bench stress test-tools test-runtimes test-versions

demo: $(READY)
	$(BIN)/ensemble demo

test: $(READY)
	$(BIN)/pytest -q -n auto

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

docs: $(READY)
	$(BIN)/python scripts/reference.py

pictures: $(READY)
	$(BIN)/python -m scripts.pictures

# Options go in BENCH or STRESS, such as `make bench BENCH=--help`.
bench: $(READY)
	$(BIN)/python -m bench $(BENCH)

stress: $(READY)
	$(BIN)/python -m stress $(STRESS)

test-tools test-runtimes test-versions: $(READY)
	.ci/$@

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --upgrade pip
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
