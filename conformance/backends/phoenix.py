"""Arize Phoenix. Each upload is a project."""

from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from backends.backend import CACHE, COST, TOKENS, Reading, dollars
from backends.server import running, wait_until
from backends.upload import Upload
from harness.otlp import Json
from harness.paths import program

_NOTHING_EXTERNAL = {
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_ALLOWED_SANDBOX_PROVIDERS": "NONE",
    "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
    "PHOENIX_ENABLE_MCP_SERVER": "false",
}
_TOTALS = """
    tokenCountPrompt
    tokenCountCompletion
    costSummary { total { cost } }
    spans(first: 1000) { edges { node { costDetailSummaryEntries { tokenType value { tokens } } } } }
"""


class Phoenix:
    name = "Phoenix"

    def __init__(self, client: httpx.Client) -> None:
        self._client = client

    def send(self, upload: Upload) -> None:
        upload.post(self._client, {"x-project-name": upload.name})

    def read(self, upload: Upload) -> Reading:
        stored = {"recordCount": upload.span_count}
        wait_until("Phoenix has stored every span", lambda: self._project(upload, "recordCount") == stored)
        project = self._project(upload, _TOTALS)
        details = [entry for edge in project["spans"]["edges"] for entry in edge["node"]["costDetailSummaryEntries"]]
        listed = self._client.get(f"/v1/projects/{upload.name}/traces", params={"limit": 1000})
        traces = listed.raise_for_status().json()["data"]
        return {
            f"{TOKENS} of the project": (int(project["tokenCountPrompt"]), int(project["tokenCountCompletion"])),
            f"{TOKENS} of its traces": (
                sum(trace["token_count_prompt"] for trace in traces),
                sum(trace["token_count_completion"] for trace in traces),
            ),
            CACHE: sum(int(entry["value"]["tokens"]) for entry in details if entry["tokenType"] == "cache_read"),
            COST: dollars(project["costSummary"]["total"]["cost"]),
        }

    def _project(self, upload: Upload, fields: str) -> Json:
        query = f'{{ getProjectByName(name: "{upload.name}") {{ {fields} }} }}'
        answer = self._client.post("/graphql", json={"query": query}).raise_for_status().json()
        if "errors" in answer:
            raise ValueError(answer["errors"])
        return answer["data"]["getProjectByName"] or {}


@contextmanager
def start() -> Iterator[Phoenix]:
    python = program("phoenix", "python")
    with running([python, "-m", "backends.phoenix_without_grpc", "serve"], _NOTHING_EXTERNAL, "/healthz") as client:
        yield Phoenix(client)
