# Every target sets up its own virtual environment. Python 3.11 or newer is all that it needs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.txt
STUDIES ?= $(basename $(notdir $(wildcard configs/*.yaml)))
# A study's own folder is not committed. These are copies of the outputs that the manual links to.
KEPT := $(foreach name,$(STUDIES),$(wildcard results/studies/$(name)/*.* results/studies/$(name)/*/*.*))
WINDOWS_TESTS ?= tests/engine

.PHONY: help reproduce studies bench test lint test-install test-windows pins

help:  ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-13s %s\n", $$1, $$2}' Makefile

reproduce: $(VENV)/.runtime  ## Compute Table 1 afresh and compare it with the published one
	$(BIN)/simstudy run table1 --fresh
	@echo
	$(BIN)/simstudy table results/table1 --name published

studies: $(VENV)/.runtime  ## Rebuild the tables and figures of every bundled study
	for name in $(STUDIES); do \
		$(BIN)/simstudy run $$name --fresh && $(BIN)/simstudy report results/$$name || exit; \
	done
	for kept in $(KEPT); do cp results/$${kept#results/studies/} $$kept || exit; done

bench: $(VENV)/.runtime  ## Time the estimators and the engine beside their peers
	$(BIN)/python -m benchmarks

test: $(VENV)/.dev  ## Run the tests
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal -rs

lint: $(VENV)/.dev  ## Check style and types
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

test-install: $(VENV)/.dev  ## Install a wheel and a git URL into clean environments, and use each
	$(BIN)/python -m pytest -m install --verbose tests/project/test_install.py

# Dask is left out: it waits for the clock of Windows to show one time twice, which Wine's never does.
test-windows: $(VENV)/.dev  ## Run the engine's tests with a Python for Windows, under Wine on Debian
	PYTHON=$(BIN)/python tools/windows-python install --constraint requirements.txt . pytest hypothesis jsonschema openpyxl polars
	PYTHONPATH='Z:$(CURDIR)' tools/windows-python -m pytest -rs -p no:cacheprovider $(WINDOWS_TESTS)

pins: $(VENV)/.dev  ## Move requirements.txt to the newest versions
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --upgrade \
		--no-header --no-annotate --quiet --output-file requirements.txt

$(VENV)/.runtime: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "simstudy needs Python 3.11 or newer. Name one: make PYTHON=python3.12 $(MAKECMDGOALS)"; exit 1; }
	@echo "Installing the pinned dependencies into $(VENV); this takes a minute the first time."
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable .
	$(BIN)/python -m compileall -q simstudy
	@touch $@

$(VENV)/.dev: $(VENV)/.runtime
	$(INSTALL) --editable '.[dask,dev]'
	@touch $@
