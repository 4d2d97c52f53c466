PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint site lowest

demo: .venv/product
	$(BIN)/fairaudit demo --force

# Many tests start a new interpreter, which would otherwise compile the source each time.
test: .venv/development
	$(BIN)/python -m compileall -q fairaudit plugins/fairaudit_plugins
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal

lint: .venv/development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual, with its notebooks run, as a site in site/.
site: .venv/development
	$(BIN)/python -m mkdocs build --strict

# The tests on the lowest versions that pyproject.toml allows, with the newest test tools.
lowest:
	$(PYTHON) -m venv --clear .venv-lowest
	sed -nE '/^requires/d; s/^ *(\w+ = \[)?"([A-Za-z0-9_-]+)(\[[a-z0-9]+\])?>=([0-9.]+).*/\2==\4/p' pyproject.toml \
	  > .venv-lowest/lowest.txt
	.venv-lowest/bin/python -m pip install --quiet --constraint .venv-lowest/lowest.txt --editable '.[dev]'
	.venv-lowest/bin/python -m pytest --numprocesses 2 --dist worksteal

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/development: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/product
