"""`python -m benchmarks [SUITE...]` prints each suite's tables in Markdown.

The suites `ablation`, `arms`, `blackbox`, `coverage`, `decisions`, `descriptors`, `failures`,
`forward_passes`, `goals`, `lab`, `lab_families`, `line`, `looks`, `offline`, `optuna_lab`,
`optuna_studies`, `search_rules`, `searches`, `splits`, `streams`, `stress` and `two_values` take
long, so they run only when named.
"""

import importlib
import sys

SUITES = (
    "online",
    "scale",
    "drift",
    "robustness",
    "routes",
    "waiting",
    "allocation",
    "sampling",
    "guided",
    "accuracy",
    "model",
    "completion",
    "storage",
    "report",
    "parallel",
)

if __name__ == "__main__":
    for suite in sys.argv[1:] or SUITES:
        importlib.import_module(f"benchmarks.{suite}").main()
