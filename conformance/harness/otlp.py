"""Walks OTLP/JSON documents."""

from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]


def scope_spans(document: Json) -> Iterator[Json]:
    for resource in document["resourceSpans"]:
        yield from resource["scopeSpans"]


def spans(document: Json) -> Iterator[Json]:
    for scope in scope_spans(document):
        yield from scope["spans"]


def attributes(document: Json) -> Iterator[tuple[str, Json]]:
    """Yields the key and value of every span's attributes."""
    for span in spans(document):
        for attribute in span.get("attributes", []):
            yield attribute["key"], attribute["value"]
