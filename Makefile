PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export PATH := $(PATH):$(CURDIR)/.programs/bin

.PHONY: run install check test test-all bench generate lock

run: $(VENV)/.runtime
	@$(BIN)/postbay serve --config config.toml

install: $(VENV)/.development

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: $(VENV)/.testing
	$(BIN)/pytest -q -n auto --dist loadfile

test-all: install
	$(BIN)/pytest -q -n auto --dist loadfile -m ""
	$(BIN)/pytest -q -n auto --dist loadfile --storage=shared

bench: install
	$(BIN)/python -m bench $(ARGS)

generate: install
	$(BIN)/python -m tools.generate

# Pins every version again after a change to pyproject.toml. Needs uv.
lock:
	uv pip compile -q --universal --python-version 3.14 --no-header --no-annotate pyproject.toml \
		-o requirements.txt
	uv pip compile -q --universal --python-version 3.14 --no-header --no-annotate pyproject.toml \
		--all-extras --group dev -c requirements.txt -o requirements-dev.txt
	uv pip compile -q --universal --python-version 3.14 --no-header --no-annotate pyproject.toml \
		--all-extras --group test -c requirements-dev.txt -o requirements-test.txt

$(VENV)/.runtime: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "Postbay needs Python 3.14 or newer: make PYTHON=python3.14")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -r requirements.txt -e .
	$(BIN)/python -m compileall -q postbay
	@touch $@

$(VENV)/.testing: $(VENV)/.runtime requirements-test.txt
	$(BIN)/pip install -q -r requirements-test.txt
	@touch $@

$(VENV)/.development: $(VENV)/.testing requirements-dev.txt
	$(BIN)/pip install -q -r requirements-dev.txt
	@touch $@
