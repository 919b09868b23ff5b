# Each target sets up .venv first, with the Python of .python-version. Any Python 3 can run the installer.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# On the CPU, since only there is training repeatable to the bit.
PYTEST := CUDA_VISIBLE_DEVICES= OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal
# Outside the checkout, since pyenv's python3 fails inside it if it lacks the version in .python-version.
INSTALL := @cd / && $(PYTHON) "$(CURDIR)/scripts/install.py" --venv "$(if $(filter /%,$(VENV)),,$(CURDIR)/)$(VENV)"
LOCK := uv pip compile pyproject.toml --quiet --upgrade --universal --no-annotate --custom-compile-command "make lock"

.PHONY: demo test test-quick test-gpu lint install install-base lock

demo: install-base
	$(BIN)/anchored-nmt demo

test: install
	$(PYTEST)

test-quick: install
	$(PYTEST) -m 'not slow'

test-gpu: install
	$(BIN)/python scripts/check_gpu.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install-base:
	$(INSTALL)

# The tests start hundreds of processes, and with PYTHONDONTWRITEBYTECODE each would compile the source again.
install:
	$(INSTALL) --dev
	@$(BIN)/python -m compileall -q anchored_nmt fairseq_plugins anchored_nmt_fairseq_hook.py

lock:
	$(LOCK) --output-file requirements/base.txt
	$(LOCK) --output-file requirements/dev.txt --extra dev
