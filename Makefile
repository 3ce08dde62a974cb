# Each target does its own set-up. To choose a Python:  make serve PYTHON=python3.12
PYTHON ?= python3
BIN := .venv/bin
SYNC := $(BIN)/uv sync --quiet --locked --inexact --python $(BIN)/python
unexport PYTHONDONTWRITEBYTECODE

.PHONY: serve test lint bench-setup venv

serve: venv
	$(SYNC) --no-dev
	$(BIN)/wmelm serve $(ARGS)

test: venv
	$(SYNC)
	$(BIN)/python -m wmelm_core.warming --parallel
	$(BIN)/pytest -n 3 --dist loadgroup $(ARGS)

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
