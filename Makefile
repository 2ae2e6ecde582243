PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint test-cuda

demo: .venv/installed
	$(BIN)/cdcl-bench demo

test: .venv/installed
	$(BIN)/pytest -n auto --maxprocesses 4

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

test-cuda: .venv/installed
	$(BIN)/pytest -m cuda -rs
	$(BIN)/python -m tests.benchmarks.cuda

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[baselines,dev]'
	touch $@
