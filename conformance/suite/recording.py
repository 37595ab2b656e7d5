"""Keeps runs as testdata."""

import json
import re
import socket
from pathlib import Path

from harness.otlp import Json, scope_spans
from harness.paths import CONFORMANCE, REPOSITORY, TESTDATA
from suite.bill import billed, held_details, reported_calls
from suite.cases import Case
from suite.execution import Run, RunError

_FOLDER = TESTDATA / "conformance"
_RESOURCE_KEYS = ("service.name", "telemetry.sdk.")
_FRAMEWORK_PACKAGES = {
    "pydanticai": ("pydantic-ai-slim",),
    "langgraph": ("langgraph", "langchain"),
    "openaiagents": ("openai-agents",),
    "adk": ("google-adk",),
}


def record(case: Case, run: Run) -> None:
    """Writes the run's traces, and its line of expected.json."""
    document = _one_document(run.exports)
    text = json.dumps(document, separators=(",", ":"))
    _refuse_local_names(text)
    _FOLDER.mkdir(exist_ok=True)
    (_FOLDER / f"{case.name}.json").write_text(text + "\n")

    index = _FOLDER / "expected.json"
    entries = json.loads(index.read_text()) if index.exists() else {}
    entries[f"{case.name}.json"] = {"about": case.about, "source": _source(case, document), **_figures(run)}
    lines = [f" {json.dumps(name)}: {json.dumps(entry)}" for name, entry in sorted(entries.items())]
    index.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def _one_document(exports: list[Json]) -> Json:
    # The SDK exports spans in the order in which they ended.
    scopes: dict[str, Json] = {}
    for export in exports:
        for batch in scope_spans(export):
            scope = scopes.setdefault(batch["scope"]["name"], batch | {"spans": []})
            scope["spans"].extend(map(_without_stack_traces, batch["spans"]))
    attributes = exports[0]["resourceSpans"][0]["resource"]["attributes"]
    resource = {"attributes": [attribute for attribute in attributes if attribute["key"].startswith(_RESOURCE_KEYS)]}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": list(scopes.values())}]}


def _without_stack_traces(span: Json) -> Json:
    for event in span.get("events", []):
        event["attributes"] = [item for item in event.get("attributes", []) if item["key"] != "exception.stacktrace"]
    status = span.get("status", {})
    if "message" in status:
        status["message"] = status["message"].partition("Traceback")[0]
    return span


def _refuse_local_names(text: str) -> None:
    for name in (str(REPOSITORY), str(Path.home()), socket.gethostname(), "Traceback"):
        if re.search(rf"(?<![\w.]){re.escape(name)}\b", text):
            raise RunError(f"not recorded, as the spans hold {name!r}")


def _source(case: Case, document: Json) -> str:
    lock = (CONFORMANCE / "requirements" / f"{case.stack.environment}.txt").read_text()
    pinned = dict(re.findall(r"^(\S+)==(\S+)", lock, re.MULTILINE))
    packages = [f"{name}=={pinned[name]}" for name in _FRAMEWORK_PACKAGES[case.stack.framework]]
    scopes = [batch["scope"] for batch in scope_spans(document)]
    emitters = sorted(f"{scope['name']} {scope['version']}" for scope in scopes if "version" in scope)
    return f"{', '.join(packages)} on {case.stack.model}; scopes: {', '.join(emitters)}"


def _figures(run: Run) -> Json:
    reported = reported_calls(run)
    figures: Json = {
        name: [billed(calls, "input"), billed(calls, "output")]
        for name, calls in (("billed", run.bill), ("total", reported))
    }
    figures |= {detail: billed(run.bill, detail) for detail in held_details(run)}
    if reported != run.bill:
        figures["limit"] = "some billed tokens are on no span"
    return figures | {"doubt": reported != run.bill}
