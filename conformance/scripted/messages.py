"""Anthropic's Messages, whose input count leaves out the cache."""

import json
from collections.abc import Iterator

from harness.otlp import Json
from scripted.api import Api, this_turn
from scripted.script import ANSWER, Prompt, Reply


def _blocks(message: Json, kind: str) -> list[Json]:
    content = message["content"]
    return [] if isinstance(content, str) else [block for block in content if block["type"] == kind]


def _read(request: Json) -> Prompt:
    turn = this_turn(
        request["messages"], lambda message: message["role"] == "user" and not _blocks(message, "tool_result")
    )
    return Prompt(
        {tool["name"]: tool["input_schema"] for tool in request.get("tools", [])},
        [block["name"] for message in turn for block in _blocks(message, "tool_use")],
    )


def _block(reply: Reply) -> Json:
    call = reply.tool_call
    if call is None:
        return {"type": "text", "text": ANSWER}
    return {"type": "tool_use", "id": f"toolu_{call.id}", "name": call.name, "input": call.arguments}


def _whole(request: Json, reply: Reply) -> Json:
    usage = reply.usage
    return {
        "id": f"msg_{reply.id}",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": [_block(reply)],
        "stop_reason": "tool_use" if reply.tool_call else "end_turn",
        "usage": {
            "input_tokens": usage.input - usage.cache_read - usage.cache_write,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
            "output_tokens": usage.output,
            "output_tokens_details": {"thinking_tokens": usage.reasoning},
        },
    }


def _stream(request: Json, reply: Reply) -> Iterator[Json]:
    message = _whole(request, reply)
    [block] = message["content"]
    if reply.tool_call:
        empty, delta = block | {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    else:
        empty, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
    first_usage = message["usage"] | {"output_tokens": 1, "output_tokens_details": None}
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None, "usage": first_usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": empty}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    # As in the real API, these counts are cumulative and repeat the input.
    yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]}
    yield {"type": "message_stop"}


API = Api(_read, _whole, _stream, bills_cache_writes=True)
