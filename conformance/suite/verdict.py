"""The suite's assertion: the total is the bill, or the guard says why not."""

from dataclasses import dataclass

from suite.bill import billed, held_details
from suite.execution import Run


@dataclass(frozen=True)
class Verdict:
    passed: bool
    text: str


def judge(run: Run) -> Verdict:
    misses = []
    for figure in ("input", "output", *held_details(run)):
        counted, bill = run.report["total"].get(f"{figure}_tokens", 0), billed(run.bill, figure)
        if counted != bill:
            misses.append(f"{figure} {counted}, billed {bill}")
    flags = ["ambiguous"] if run.report["ambiguous"] else []
    if any(violation["rule"] == "usage_missing" for violation in run.report["violations"]):
        flags.append("usage_missing")
    if flags:
        return Verdict(True, f"flagged {', '.join(flags)}: {'; '.join(misses) or 'the total is the bill'}")
    if misses:
        return Verdict(False, f"silently wrong: {'; '.join(misses)}")
    return Verdict(True, "exact")
