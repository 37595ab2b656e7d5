"""MLflow's tracking server. Each upload is an experiment."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from backends.backend import CACHE, COST, TOKENS, Reading, dollars
from backends.server import running
from backends.upload import Upload
from harness.otlp import Json
from harness.paths import program

_NOTHING_EXTERNAL = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}


class MLflow:
    name = "MLflow"

    def __init__(self, client: httpx.Client) -> None:
        self._client = client
        self._experiment_ids: dict[Upload, str] = {}

    def send(self, upload: Upload) -> None:
        experiment_id = self._call("/api/2.0/mlflow/experiments/create", {"name": upload.name})["experiment_id"]
        self._experiment_ids[upload] = experiment_id
        upload.post(self._client, {"x-mlflow-experiment-id": experiment_id})

    def read(self, upload: Upload) -> Reading:
        location = {"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": {"experiment_id": self._experiment_ids[upload]}}
        traces = self._call("/api/3.0/mlflow/traces/search", {"locations": [location], "max_results": 500})["traces"]

        def total(summary: str, key: str) -> float:
            summaries = [
                json.loads(trace.get("trace_metadata", {}).get(f"mlflow.trace.{summary}", "{}")) for trace in traces
            ]
            return float(sum(figures.get(key, 0) for figures in summaries))

        return {
            TOKENS: (int(total("tokenUsage", "input_tokens")), int(total("tokenUsage", "output_tokens"))),
            CACHE: int(total("tokenUsage", "cache_read_input_tokens")),
            COST: dollars(total("cost", "total_cost")),
        }

    def _call(self, path: str, request: Json) -> Json:
        answer: Json = self._client.post(path, json=request).raise_for_status().json()
        return answer


@contextmanager
def start() -> Iterator[MLflow]:
    options = ["--backend-store-uri", "sqlite:///mlflow.db", "--workers", "1"]
    with running([program("mlflow", "mlflow"), "server", *options], _NOTHING_EXTERNAL, "/health") as client:
        yield MLflow(client)
