"""The command behind conformance/compare-backends."""

import argparse
import sys
from pathlib import Path

from backends import mlflow, phoenix, report
from backends.comparison import Outcome, compare
from backends.samples import files_in, load
from harness.guard import guard_binary
from harness.paths import TESTDATA

# Two layers of each call, one inside the other, with cached tokens and a model that both backends can price.
_SHORT_SAMPLE = TESTDATA / "conformance" / "pydanticai_otelopenai-toolloop.json"


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="conformance/compare-backends",
        description="Reads Phoenix's and MLflow's totals with and without the guard.",
    )
    parser.add_argument("paths", nargs="*", type=Path, default=[TESTDATA], help="files or folders (default: testdata)")
    parser.add_argument("--short", action="store_true", help="send one file, which must be right with the guard")
    parser.add_argument("--wrong", action="store_true", help="also list every figure that is wrong with the guard")
    options = parser.parse_args()
    files = [_SHORT_SAMPLE] if options.short else [file for path in options.paths for file in files_in(path)]
    if not files:
        parser.error("no expected.json was found")

    guard = guard_binary()
    samples = [load(file, guard) for file in files]
    outcomes: list[Outcome] = []
    for start in (phoenix.start, mlflow.start):
        with start() as backend:
            outcomes += compare(backend, samples)

    harmed = [outcome for outcome in outcomes if outcome.harmed]
    wrong = [outcome for outcome in outcomes if outcome.guarded != outcome.billed]
    print(report.summary(outcomes))
    print(f"\nHarmed:\n\n{report.listing(harmed)}" if harmed else "\nNo file was harmed.")
    if wrong and (options.wrong or options.short):
        print(f"\nWrong with the guard:\n\n{report.listing(wrong)}")
    # Else a short run would pass on a backend that showed nothing at all.
    return 1 if (wrong if options.short else harmed) else 0


sys.exit(main())
