PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-all lint benchmark

demo: .venv/base
	$(BIN)/fewbits demo

test: .venv/dev
	$(BIN)/pytest -q -m "not pretrained"

test-all: .venv/models
	$(BIN)/pytest -q

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/dev
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ARGS)

.venv/base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev: .venv/base
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

.venv/models: .venv/dev
	$(BIN)/pip install --quiet --editable ".[dev,vision,text]"
	touch $@
