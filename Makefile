PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
PACKAGES := common dan dfm fusion baselines configs

.PHONY: run test lint wheel-check benchmark gpu-check

run: $(VENV)/installed
	$(BIN)/python launch.py --config=configs/dan.py $(ARGS)

test: $(VENV)/installed-dev
	$(BIN)/python -m pytest -n 2 --dist loadfile $(ARGS)

# mypy and the import rules do not run code, so they are shown the packages as the wheel lays them out.
lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	set -e; folder=$$(mktemp -d); trap 'rm -rf "$$folder"' EXIT; \
	cp -R newsjax benchmarks launch.py pyproject.toml "$$folder"; cp -R $(PACKAGES) "$$folder/newsjax"; cd "$$folder"; \
	$(BIN)/mypy --cache-dir=$(CURDIR)/.mypy_cache newsjax benchmarks launch.py; \
	$(BIN)/mypy --cache-dir=/dev/null --follow-imports=skip newsjax/__init__.py; \
	$(BIN)/lint-imports

# Installs the wheel alone, and trains and reports from a project that has its own common/ and configs/.
wheel-check: $(VENV)/installed-dev
	rm -rf build dist
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .
	set -e; folder=$$(mktemp -d); trap 'rm -rf "$$folder"' EXIT; \
	$(BIN)/python -m pip install --quiet --no-deps --target "$$folder/site" dist/*.whl; \
	cd "$$folder"; test "$$(ls site | grep -v -e bin -e dist-info)" = newsjax; \
	mkdir common configs; touch common/__init__.py configs/__init__.py; \
	export PYTHONPATH="$$folder:$$folder/site" NEWSJAX_CACHE="$$folder/cache"; \
	site/bin/newsjax --config=dan --config.data.demo_users=200 --config.train.steps=2 --workdir=run > /dev/null; \
	site/bin/newsjax --mode=report --workdir=run

# LARGE and SMALL are logs' folders; docs/performance.md says which.
benchmark: $(VENV)/installed-peers
	$(BIN)/python -m benchmarks $(LARGE) $(SMALL) $(ARGS)

# The tests compare bits, so they need XLA's deterministic kernels. Two compare with runs that were made on a CPU.
DETERMINISTIC := --xla_gpu_exclude_nondeterministic_ops=true --xla_gpu_autotune_level=0
CPU_TESTS := tests/released tests/training/test_devices.py
gpu-check: $(VENV)/installed-dev
	$(BIN)/python -m pip install --quiet "jax[cuda13]"
	$(BIN)/python -c "import jax; print(jax.devices('gpu')[0].device_kind)"
	XLA_FLAGS="$(DETERMINISTIC)" $(MAKE) test ARGS="$(addprefix --ignore=,$(CPU_TESTS))"
	JAX_PLATFORMS=cpu $(MAKE) test ARGS="$(CPU_TESTS)"
	$(MAKE) benchmark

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
