# Each target does its own set-up. To choose a Python:  make serve PYTHON=python3.12
PYTHON ?= python3
BIN := .venv/bin
SYNC := $(BIN)/uv sync --quiet --locked --inexact --python $(BIN)/python
unexport PYTHONDONTWRITEBYTECODE

.PHONY: serve test test-slow lint bench-setup venv

serve: venv
	$(SYNC) --no-dev
	$(BIN)/wmelm serve $(ARGS)

test: venv
	$(SYNC)
	$(BIN)/python -m wmelm_core.warming --parallel
	$(BIN)/pytest -n 3 --dist loadgroup -m "not slow" $(ARGS)

# Browsers, crashes and outages, and the switches by size with tables of the real sizes.
test-slow: venv
	$(SYNC)
	$(BIN)/python -m wmelm_core.warming --parallel
	$(BIN)/pytest -n 3 --dist loadgroup -m slow
	WMELM_REAL_SIZES=1 $(BIN)/pytest -n 2 --dist loadgroup tests/lifecycle

lint: venv
	$(SYNC)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench-setup: venv
	$(SYNC) --group bench

venv:
	@scripts/make-venv $(PYTHON)
