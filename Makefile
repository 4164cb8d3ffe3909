PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint test-services test-install clean

demo: $(VENV)/.runtime  ## Run the pipeline on the sample data.
	$(BIN)/corestack run sample_data/multiclass/oof --labels sample_data/multiclass/train.csv \
		--test sample_data/multiclass/test -o out/demo

test: $(VENV)/.dev  ## Run the tests that need no server and no download.
	$(BIN)/python -m pytest -q -n auto

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

test-services: $(VENV)/.dev  ## Install, start, test against and stop a Dask cluster and an S3 server.
	$(BIN)/python -m pytest -q -m services

test-install: $(VENV)/.dev  ## Install from a wheel and from a git URL, and run the pipeline there.
	$(BIN)/python -m pytest -q -m install

clean:
	rm -rf out dist

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/.runtime
