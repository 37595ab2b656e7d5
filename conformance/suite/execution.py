"""Runs one case under `genaiguard run`."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness.otlp import Json
from harness.paths import program
from harness.sandbox import Sandbox
from scripted.script import Script, Usage
from scripted.server import serve
from suite.cases import Case

_TELEMETRY_OFF = {
    "LANGSMITH_TRACING": "false",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "TRACELOOP_METRICS_ENABLED": "false",
    "TRACELOOP_TELEMETRY": "false",
}
_CLEAN, _VIOLATION = 0, 1


class RunError(Exception):
    """The case did not run as it was written, so its total says nothing."""


@dataclass(frozen=True)
class Run:
    bill: list[Usage]
    report: Json
    exports: list[Json]


def execute(case: Case, guard: Path) -> Run:
    script = Script(case.failing_request)
    with tempfile.TemporaryDirectory() as home, serve(script) as model_variables:
        sandbox, saved = Sandbox(Path(home)), Path(home) / "traces.jsonl"
        variables = sandbox.variables() | _TELEMETRY_OFF | model_variables | case.stack.variables
        process = subprocess.run(
            [guard, "run", "--format", "json", "--save", saved, "--", *_application(case)],
            env=variables | {"OTEL_SERVICE_NAME": case.stack.name},
            cwd=home,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        sandbox.check_stayed_on_loopback()
        if process.returncode not in (_CLEAN, _VIOLATION):
            raise RunError(f"exit code {process.returncode}\n{process.stderr}")
        if case.failing_request and script.requests <= case.failing_request:
            raise RunError("no request was retried")
        exports = [json.loads(line) for line in saved.read_text().splitlines()]
    return Run(script.bill, json.loads(process.stdout), exports)


def _application(case: Case) -> list[str]:
    stack = case.stack
    python = str(program(stack.environment, "python"))
    arguments = [stack.framework, case.scenario, stack.model, *stack.instrumentations]
    return [python, "-m", "applications", *arguments, *(["--app-root"] if case.app_root else [])]
