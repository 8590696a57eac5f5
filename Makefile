PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SOURCE := launch.py newsjax.py common dan dfm fusion baselines configs benchmarks

.PHONY: run test lint

run: $(VENV)/installed
	$(BIN)/python launch.py --config=configs/dan.py $(ARGS)

test: $(VENV)/installed-dev
	$(BIN)/python -m pytest -n 2 --dist loadfile $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy $(SOURCE)
	$(BIN)/lint-imports

$(VENV)/installed: requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -r requirements.txt
	touch $@

$(VENV)/installed-dev: $(VENV)/installed pyproject.toml
	$(BIN)/python -m pip install --quiet -e ".[dev]"
	touch $@
