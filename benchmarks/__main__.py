"""`python -m benchmarks [SUITE...]` prints each suite's tables in Markdown.

The suite `blackbox` takes hours, so it runs only when it is named.
"""

import importlib
import sys

SUITES = ("online", "allocation", "sampling", "accuracy", "completion", "storage", "parallel")

if __name__ == "__main__":
    for suite in sys.argv[1:] or SUITES:
        importlib.import_module(f"benchmarks.{suite}").main()
