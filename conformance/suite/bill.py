"""What was billed, and how much of it the spans hold.

This owes nothing to the guard: every count on the bill is distinct, so it is looked for by value.
"""

import re

from harness.otlp import Json, attributes
from scripted.script import Usage
from suite.execution import Run

DETAILS = ("cache_read", "cache_write", "reasoning")
_USAGE_KEY = re.compile("usage|token")


def billed(bill: list[Usage], figure: str) -> int:
    return sum(getattr(usage, figure) for usage in bill)


def reported_calls(run: Run) -> list[Usage]:
    """Returns the calls whose output count is on some span."""
    counts = _counts(run.exports)
    return [usage for usage in run.bill if {usage.output, usage.output - usage.reasoning} & counts]


def held_details(run: Run) -> list[str]:
    """Returns the details that were billed and that the spans hold for every call."""
    counts = _counts(run.exports) - {0}
    return [detail for detail in DETAILS if all(getattr(usage, detail) in counts for usage in run.bill)]


def _counts(exports: list[Json]) -> set[int]:
    return {
        int(value["intValue"])
        for export in exports
        for key, value in attributes(export)
        if "intValue" in value and _USAGE_KEY.search(key)
    }
