"""A bill has no price, so the right cost is what the backend asks for one span that holds the whole bill."""

import re

from backends.samples import Sample
from harness.otlp import Json, attributes, spans

_MODEL_KEYS = ("gen_ai.request.model", "gen_ai.response.model", "llm.model_name")
_SNAPSHOT_DATE = re.compile(r"-\d{4}-\d\d-\d\d$")
_CACHE_KEYS = {
    "cache_read": re.compile("cache.?read|cached", re.I),
    "cache_write": re.compile("cache.?(write|creation)", re.I),
}


def bill_as_one_span(sample: Sample) -> Json | None:
    """Returns None unless the sample has one model, and its bill gives each cache count that its spans have."""
    values = list(attributes(sample.plain))
    models = {_SNAPSHOT_DATE.sub("", value["stringValue"]) for key, value in values if key in _MODEL_KEYS}
    counted = [key for key, value in values if int(value.get("intValue", 0))]
    unbilled = [
        name for name, keys in _CACHE_KEYS.items() if name not in sample.expected and any(map(keys.search, counted))
    ]
    if len(models) != 1 or unbilled:
        return None
    input_tokens, output_tokens = sample.expected["billed"]
    span_attributes = {
        "gen_ai.operation.name": {"stringValue": "chat"},
        "gen_ai.request.model": {"stringValue": models.pop()},
        "gen_ai.usage.input_tokens": {"intValue": input_tokens},
        "gen_ai.usage.output_tokens": {"intValue": output_tokens},
        "gen_ai.usage.cache_read.input_tokens": {"intValue": sample.expected.get("cache_read", 0)},
        "gen_ai.usage.cache_creation.input_tokens": {"intValue": sample.expected.get("cache_write", 0)},
    }
    first = next(spans(sample.plain))
    span = {key: first[key] for key in ("traceId", "spanId", "startTimeUnixNano", "endTimeUnixNano")}
    span |= {"name": "chat", "attributes": [{"key": key, "value": value} for key, value in span_attributes.items()]}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}
