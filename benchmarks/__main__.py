"""`python -m benchmarks [SUITE...]` prints each suite's tables in Markdown."""

import importlib
import sys

SUITES = ("online", "allocation", "sampling")

if __name__ == "__main__":
    for suite in sys.argv[1:] or SUITES:
        importlib.import_module(f"benchmarks.{suite}").main()
