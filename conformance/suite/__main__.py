"""The command behind conformance/run."""

import argparse
import os
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from fnmatch import fnmatch

from harness.guard import guard_binary
from harness.sandbox import LeftLoopbackError
from suite.cases import CASES, Case
from suite.execution import Run, RunError, execute
from suite.recording import record
from suite.verdict import Verdict, judge


def finish(case: Case, pending: Future[Run], recording: bool) -> Verdict:
    try:
        run = pending.result()
        if recording:
            record(case, run)
    except (RunError, LeftLoopbackError) as error:
        return Verdict(False, str(error))
    return judge(run)


def main() -> int:
    parser = argparse.ArgumentParser(prog="conformance/run", description="Compares real agents' totals with the bill.")
    parser.add_argument("pattern", nargs="?", default="*", help="the cases to run, such as 'adk*'")
    parser.add_argument("--record", action="store_true", help="keep the runs in testdata/conformance")
    options = parser.parse_args()
    cases = [case for case in CASES if fnmatch(case.name, options.pattern)]
    if not cases:
        parser.error(f"no case matches {options.pattern!r}")

    guard, failed = guard_binary(), 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        runs = [pool.submit(execute, case, guard) for case in cases]
        for case, pending in zip(cases, runs, strict=True):
            verdict = finish(case, pending, options.record)
            failed += not verdict.passed
            print(f"{'ok' if verdict.passed else 'FAIL':4}  {case.name}  {verdict.text}", flush=True)
    print(f"{len(cases) - failed} passed, {failed} failed")
    return 1 if failed else 0


sys.exit(main())
