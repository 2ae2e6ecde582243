PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo demo-light test lint test-simulated-cuda test-install test-cuda

demo: .venv/installed
	$(BIN)/cdcl-bench demo

demo-light: .venv/light/installed
	.venv/light/bin/cdcl-bench demo

test: .venv/installed
	$(BIN)/pytest -n auto --maxprocesses 4

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

test-install: .venv/installed
	.ci/installs

test-simulated-cuda: .venv/installed
	$(BIN)/pytest -m simulated_cuda -n 2 --dist loadgroup -rs

test-cuda: .venv/installed
	$(BIN)/pytest -m cuda -rs

define SIZE_NOTICE
Installing cdcl-bench with PyTorch into .venv. On Linux, PyTorch comes with CUDA unless you choose otherwise:
about 3 GB to download and 6 GB on disk. To download less, press Ctrl-C and run one of these:
  make demo-light    (no PyTorch, and so no trained models)
  PIP_EXTRA_INDEX_URL=https://download.pytorch.org/whl/cpu make demo    (PyTorch for the CPU only)
endef

.venv/installed: pyproject.toml constraints.txt
	$(info $(SIZE_NOTICE))
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[baselines,dev]'
	touch $@

.venv/light/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv/light
	.venv/light/bin/pip install --quiet --constraint constraints.txt --editable .
	touch $@
