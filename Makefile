PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
SOURCE := launch.py newsjax.py common dan dfm fusion baselines configs benchmarks

.PHONY: run test lint wheel-check benchmark gpu-check

run: $(VENV)/installed
	$(BIN)/python launch.py --config=configs/dan.py $(ARGS)

test: $(VENV)/installed-dev
	$(BIN)/python -m pytest -n 2 --dist loadfile $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy $(SOURCE)
	$(BIN)/lint-imports

# Installs the wheel alone in an empty folder, and trains and reports from there.
wheel-check: $(VENV)/installed-dev
	rm -rf build dist
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .
	set -e; folder=$$(mktemp -d); trap 'rm -rf "$$folder"' EXIT; \
	$(BIN)/python -m pip install --quiet --no-deps --target "$$folder/site" dist/*.whl; \
	cd "$$folder"; export PYTHONPATH="$$folder/site" NEWSJAX_CACHE="$$folder/cache"; \
	site/bin/newsjax --config=dan --config.data.demo_users=200 --config.train.steps=2 --workdir=run > /dev/null; \
	site/bin/newsjax --mode=report --workdir=run

# LARGE and SMALL are logs' folders; docs/performance.md says which.
benchmark: $(VENV)/installed-peers
	$(BIN)/python -m benchmarks $(LARGE) $(SMALL) $(ARGS)

gpu-check: $(VENV)/installed-dev
	$(BIN)/python -m pip install --quiet "jax[cuda13]"
	$(BIN)/python -c "import jax; print(jax.devices('gpu')[0].device_kind)"
	$(MAKE) test benchmark

$(VENV)/installed: requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -r requirements.txt
	touch $@

# The checkout itself is not installed, so that the wheel's check can see nothing but the wheel.
$(VENV)/installed-dev: $(VENV)/installed pyproject.toml
	$(BIN)/python -m pip install --quiet ".[dev]"
	$(BIN)/python -m pip uninstall --quiet --yes newsjax
	rm -rf build
	touch $@

$(VENV)/installed-peers: $(VENV)/installed
	$(BIN)/python -m pip install --quiet torch scikit-learn
	$(BIN)/python -m pip install --quiet --no-deps deepctr-torch==0.3.0
	touch $@
