PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo test lint bench

demo: $(VENV)/.product
	@$(BIN)/python example_dags/demo/run.py

test: $(VENV)/.test
	$(BIN)/python -m pytest -n auto --maxprocesses 4 $(ARGS)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Loadbay and Airflow into $(VENV). The first time takes a few minutes."
	@$(INSTALL) -e .
	@touch $@

# The lint and bench extras include the test extra, and all include the product.
$(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing the [$*] extra into $(VENV)."
	@$(INSTALL) -e '.[$*]'
	@touch $@ $(VENV)/.test $(VENV)/.product
