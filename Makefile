PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LOWEST := $(VENV)/lowest

.PHONY: demo picture test test-lowest lint docs bench

demo: $(VENV)/.core
	$(BIN)/python examples/tour.py results
	$(BIN)/banditfw compare --problem digits --horizon 20000 --out results

# The README's picture. It needs Chromium.
picture: $(VENV)/.test
	$(BIN)/python examples/tour.py results --picture docs/images/report.png

test: $(VENV)/.test
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2

# The same tests on the lowest versions that pyproject.toml allows. ONLY narrows them.
test-lowest: $(LOWEST)/.installed
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(LOWEST)/bin/pytest -n 2 $(ONLY)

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
	$(BIN)/pip install --quiet --editable .
	touch $@

$(LOWEST)/.installed: pyproject.toml
	$(PYTHON) -m venv $(LOWEST)
	$(PYTHON) .ci/lowest.py > $(LOWEST)/floors.txt
	$(LOWEST)/bin/pip install --quiet --no-compile --editable '.[test]' -r $(LOWEST)/floors.txt
	touch $@

$(VENV)/.%: $(VENV)/.core
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
