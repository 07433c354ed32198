ifeq ($(OS),Windows_NT)
PYTHON ?= python
SCRIPTS := Scripts
else
PYTHON ?= python3
SCRIPTS := bin
endif
VENV ?= .venv
BIN := $(VENV)/$(SCRIPTS)
LOWEST := $(VENV)/lowest
# The recipes use no more of a shell than Windows has.
STAMP = $(PYTHON) -c "import pathlib; pathlib.Path('$@').touch()"

.PHONY: demo picture torch test test-lowest lint docs bench

demo: $(VENV)/.core
	$(BIN)/python examples/tour.py results
	$(BIN)/banditfw compare --problem digits --horizon 20000 --out results

# The manual's picture of a report. It needs Chromium.
picture: $(VENV)/.test
	$(BIN)/python examples/tour.py results --picture docs/images/report.png

# The tests of TorchOptimizer skip without it.
torch: $(VENV)/.core
	$(BIN)/pip install --quiet --no-compile torch==2.13.0

test test-lowest: export OMP_NUM_THREADS = 1
test test-lowest: export OPENBLAS_NUM_THREADS = 1

test: $(VENV)/.test
	$(BIN)/pytest -n 2 --dist worksteal

# The same tests on the lowest versions that pyproject.toml allows. ONLY narrows them.
test-lowest: $(LOWEST)/.installed
	$(LOWEST)/$(SCRIPTS)/pytest -n 2 --dist worksteal $(ONLY)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.docs
	$(BIN)/mkdocs build

# `make bench ONLY=online` runs one suite.
bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks $(ONLY)

$(VENV)/.core: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile --editable .
	$(STAMP)

$(LOWEST)/.installed: pyproject.toml
	$(PYTHON) -m venv $(LOWEST)
	$(PYTHON) .ci/lowest.py > $(LOWEST)/floors.txt
	$(LOWEST)/$(SCRIPTS)/pip install --quiet --no-compile --editable ".[test]" -r $(LOWEST)/floors.txt
	$(STAMP)

$(VENV)/.%: $(VENV)/.core
	$(BIN)/pip install --quiet --no-compile --editable ".[$*]"
	$(STAMP)
