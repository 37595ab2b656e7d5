"""Traces as one OTLP request, kept apart from all others."""

import base64
import copy
import hashlib
import uuid

import httpx
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from harness.otlp import Json, spans


class Upload:
    """Has ids of its own, as backends merge or drop spans whose ids they have seen."""

    def __init__(self, document: Json) -> None:
        self.name = uuid.uuid4().hex
        document = copy.deepcopy(document)
        for span in spans(document):
            for holder in (span, *span.get("links", [])):
                holder |= {
                    key: self._own_id(holder[key]) for key in ("traceId", "spanId", "parentSpanId") if holder.get(key)
                }
        self.span_count = len({span["spanId"] for span in spans(document)})
        self._body: bytes = ParseDict(document, ExportTraceServiceRequest()).SerializeToString()

    def post(self, client: httpx.Client, headers: dict[str, str]) -> None:
        headers = headers | {"Content-Type": "application/x-protobuf"}
        client.post("/v1/traces", content=self._body, headers=headers).raise_for_status()

    def _own_id(self, hex_id: str) -> str:
        # Protobuf's JSON has base64 where OTLP's has hex.
        digest = hashlib.sha256((self.name + hex_id).encode()).digest()
        return base64.b64encode(digest[: len(hex_id) // 2]).decode()
