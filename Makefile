PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint test-install test-oldest test-cuda

demo: .venv/installed
	$(BIN)/cdcl-bench demo

test: .venv/installed
	$(BIN)/pytest -n auto --maxprocesses 4

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

test-install: .venv/installed
	.ci/installs

test-oldest:
	$(PYTHON) -m venv .venv/oldest
	sed -n '/^dependencies/,/^dev/p' pyproject.toml | grep -o '[a-z0-9_-]*>=[0-9.]*' | sed 's/>=/==/' > .venv/oldest/pins.txt
	.venv/oldest/bin/pip install --quiet --constraint .venv/oldest/pins.txt --editable '.[baselines]' hypothesis pytest-xdist selenium easydict
	.venv/oldest/bin/pytest -n auto --maxprocesses 4

test-cuda: .venv/installed
	$(BIN)/pytest -m cuda -rs
	$(BIN)/python -m tests.benchmarks.cuda

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[baselines,dev]'
	touch $@
