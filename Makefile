# Each target builds .venv by itself, or adds to the one that is there.
PYTHON ?= python3
VENV ?= .venv
MINUTES ?= 2
LIBRARIES ?= .venv-libraries

BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
# Two processes share the machine, so neither should start a thread for every core.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
PYTEST := $(ONE_THREAD) $(BIN)/python -m pytest -n 2 --dist worksteal
ENGINE_TESTS := tests/core tests/game tests/batch tests/observations
# Torch has had no build for these since 2.2.
INTEL_MAC := $(filter Darwin-x86_64,$(shell uname -s)-$(shell uname -m))

.PHONY: help demo test slow bounds examples libraries kernels install lint docs notebooks wheel lowest

help:
	@echo "make demo       train for $(MINUTES) minutes, then rank the policy against the bots"
	@echo "make test       run the quick tests"
	@echo "make slow       run the tests that are marked slow"
	@echo "make bounds     run the engine's tests with Numba's bounds checks"
	@echo "make examples   run the examples at a small budget"
	@echo "make libraries  train with RLlib, Tianshou and the rest, in $(LIBRARIES)"
	@echo "make install    install the extras and the development tools in $(VENV)"
	@echo "make lint       check style and types"
	@echo "make docs       build the manual as a site in site/, and check its links"
	@echo "make notebooks  run the notebooks at a small budget, leaving the files as they are"
	@echo "make wheel      build the wheel, then train and evaluate from it in a fresh environment"
	@echo "make lowest     the same, with the oldest libraries that pyproject.toml allows"

ifdef INTEL_MAC
demo: $(VENV)/.demo-installed
	@echo "Training needs torch, which has no build for Intel Macs. Ranking the shipped policy."
	$(BIN)/python evaluate.py pretrained random greedy heuristic --deals 2000
else
# A second demo goes to runs/demo-2, and so on.
demo: $(VENV)/.demo-installed
	@set -e; run=runs/demo; number=1; \
	while [ -e $$run ] || [ -e $$run-tournament ]; do \
		number=$$((number + 1)); run=runs/demo-$$number; \
	done; \
	set -x; \
	$(BIN)/python train.py --minutes $(MINUTES) --out $$run; \
	$(BIN)/python evaluate.py $$run random greedy heuristic --deals 2000 --records --out $$run-tournament
endif

test: kernels
	$(PYTEST) -m "not slow" $(ARGS)

slow: kernels
	$(PYTEST) -m slow $(ARGS)

bounds: install
	NUMBA_BOUNDSCHECK=1 $(PYTEST) -m "not slow" $(ENGINE_TESTS) $(ARGS)

examples: kernels
	$(ONE_THREAD) $(BIN)/python examples/run.py

# The tests start many interpreters, and without bytecode each would compile torch anew.
libraries: $(LIBRARIES)/.installed
	PYTHONDONTWRITEBYTECODE= $(ONE_THREAD) $(LIBRARIES)/bin/python -m pytest -n 2 $(ARGS) \
		tests/libraries tests/release/test_release.py tests/envs/test_gymnasium.py tests/envs/test_pettingzoo.py

kernels: install
	$(ONE_THREAD) $(BIN)/python -m tests.compile_kernels

install: $(VENV)/.dev-installed

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(VENV)/.docs-installed
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build
	@echo "To read and search it: $(BIN)/mkdocs serve"

notebooks: install
	$(ONE_THREAD) $(BIN)/python notebooks/run.py --budget 0.02

wheel: install
	$(ONE_THREAD) $(BIN)/python tests/check_install.py

lowest: install
	$(ONE_THREAD) $(BIN)/python tests/check_install.py --lowest

.PRECIOUS: %/bin/pip
# pip arrives last, so a half-made environment is finished on the next try.
%/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
		echo "Bezique needs Python 3.11 or newer, and '$(PYTHON)' is not that." >&2; \
		echo "Name one, as in: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; \
		exit 1; }
ifdef INTEL_MAC
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info >= (3, 14))' || { \
		echo "On an Intel Mac, Numba has builds only for Python 3.11 to 3.13." >&2; \
		echo "Name one, as in: make $(MAKECMDGOALS) PYTHON=python3.13" >&2; \
		exit 1; }
endif
	$(PYTHON) -m venv $*

$(VENV)/.demo-installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into $(VENV); the first time takes a few minutes."
	$(INSTALL) ".[$(if $(INTEL_MAC),,train,)reports,web]"
	@touch $@

$(VENV)/.docs-installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[docs]"
	@touch $@

$(VENV)/.dev-installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into $(VENV); the first time takes a few minutes."
	$(INSTALL) ".[dev]"
	@touch $@ $(VENV)/.demo-installed $(VENV)/.docs-installed

# RLlib holds Gymnasium back and Tianshou filelock, so they get an environment of their own.
# It has the oldest PettingZoo that pyproject.toml allows.
$(LIBRARIES)/.installed: pyproject.toml constraints.txt | $(LIBRARIES)/bin/pip
	grep -v -E '^(filelock|gymnasium|pettingzoo)==' constraints.txt > $(LIBRARIES)/constraints.txt
	$(LIBRARIES)/bin/python -m pip install --quiet --no-compile \
		--constraint $(LIBRARIES)/constraints.txt --editable ".[sb3,rllib,jax,openspiel,onnx,minari]" \
		"filelock<4" pettingzoo==1.25.0 onnxruntime pytest pytest-xdist supersuit tianshou torchrl
	@touch $@
