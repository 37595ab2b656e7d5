"""Runs one scenario of one framework, with the named instrumentations."""

import argparse
import asyncio
import importlib
import sys
import traceback
from contextlib import nullcontext

from opentelemetry import trace

from applications import CRASHED, tracing
from scripted.script import ANSWER


def run(options: argparse.Namespace) -> None:
    tracing.start(options.framework, options.instrumentations)
    scenario = getattr(importlib.import_module(f"applications.{options.framework}"), options.scenario)
    root = trace.get_tracer("app").start_as_current_span("POST /trip") if options.app_root else nullcontext()
    with root:
        answer = asyncio.run(scenario(options.model))
    if answer != ANSWER:
        raise ValueError(f"the agent answered {answer!r}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("framework")
    parser.add_argument("scenario")
    parser.add_argument("model", help="as the framework names it")
    parser.add_argument("instrumentations", nargs="*")
    parser.add_argument("--app-root", action="store_true", help="run beneath a span of the application")
    try:
        run(parser.parse_args())
    except Exception:
        traceback.print_exc()
        return CRASHED
    return 0


sys.exit(main())
