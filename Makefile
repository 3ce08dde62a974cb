# Each target does its own set-up. To choose a Python:  make serve PYTHON=python3.12
PYTHON ?= python3
BIN := .venv/bin
SYNC := $(BIN)/uv sync --quiet --locked --inexact --python $(BIN)/python
IS_SUPPORTED := -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 14))'
unexport PYTHONDONTWRITEBYTECODE

.PHONY: serve test lint bench-setup venv

serve: venv
	$(SYNC) --no-dev
	$(BIN)/wmelm serve $(ARGS)

test: venv
	$(SYNC)
	$(BIN)/python -m wmelm_core.warming --parallel
	$(BIN)/pytest -n 2 --dist loadgroup $(ARGS)

lint: venv
	$(SYNC)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench-setup: venv
	$(SYNC) --group bench

# A .venv whose Python is missing or unsupported is made again.
venv:
	@$(BIN)/python $(IS_SUPPORTED) 2>/dev/null || { \
	    $(PYTHON) $(IS_SUPPORTED) || { \
	        echo "wmelm needs Python 3.11 to 3.14, but $(PYTHON) is: $$($(PYTHON) --version 2>&1)"; \
	        echo "Name another, as in: make $(or $(MAKECMDGOALS),serve) PYTHON=python3.12"; \
	        exit 1; } >&2; \
	    $(PYTHON) -m venv --clear .venv; }
	@test -x $(BIN)/uv || { $(BIN)/python -m ensurepip >/dev/null && $(BIN)/python -m pip install --quiet uv; }
