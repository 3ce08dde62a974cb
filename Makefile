# Each target does its own set-up, and needs only Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
SYNC := $(BIN)/uv sync --quiet --locked --inexact --python $(BIN)/python
unexport PYTHONDONTWRITEBYTECODE

.PHONY: serve test lint bench-setup

serve: $(BIN)/uv
	$(SYNC) --no-dev
	$(BIN)/wmelm serve $(ARGS)

test: $(BIN)/uv
	$(SYNC)
	$(BIN)/python -m wmelm_core.warming --parallel
	$(BIN)/pytest -n 2 --dist loadgroup $(ARGS)

lint: $(BIN)/uv
	$(SYNC)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench-setup: $(BIN)/uv
	$(SYNC) --group bench

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
