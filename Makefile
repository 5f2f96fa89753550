PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test lint docs

demo: .venv/installed
	$(BIN)/tcstream demo $(ARGS)

# Tests start hundreds of processes, and each would compile the source if Python is told to keep no bytecode.
# Many wait for a server, so it takes three workers to keep two cores busy.
test: .venv/installed
	$(BIN)/python -m compileall -q tcstream
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 3 --dist loadfile $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python -m tcstream.config.reference > docs/configuration.md

.venv/installed: pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
