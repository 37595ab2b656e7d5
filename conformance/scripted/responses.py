"""OpenAI's Responses."""

import json
import time
from collections.abc import Iterator

from harness.otlp import Json
from scripted.api import Api, this_turn
from scripted.chat_completions import SNAPSHOT_SUFFIX
from scripted.script import ANSWER, Prompt, Reply


def _read(request: Json) -> Prompt:
    turn = this_turn(request["input"], lambda item: item.get("role") == "user")
    return Prompt(
        {tool["name"]: tool["parameters"] for tool in request.get("tools", [])},
        [item["name"] for item in turn if item.get("type") == "function_call"],
    )


def _item(reply: Reply) -> Json:
    call = reply.tool_call
    if call is None:
        text = {"type": "output_text", "text": ANSWER, "annotations": []}
        return {"type": "message", "id": f"msg_{reply.id}", "role": "assistant", "content": [text]}
    return {
        "type": "function_call",
        "id": f"fc_{reply.id}",
        "call_id": f"call_{call.id}",
        "name": call.name,
        "arguments": json.dumps(call.arguments),
    }


def _whole(request: Json, reply: Reply) -> Json:
    usage = reply.usage
    return {
        "id": f"resp_{reply.id}",
        "object": "response",
        "created_at": int(time.time()),
        "status": "completed",
        "model": request["model"] + SNAPSHOT_SUFFIX,
        "output": [_item(reply) | {"status": "completed"}],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": request.get("tools", []),
        "usage": {
            "input_tokens": usage.input,
            "output_tokens": usage.output,
            "total_tokens": usage.input + usage.output,
            "input_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
            "output_tokens_details": {"reasoning_tokens": usage.reasoning},
        },
    }


def _events(response: Json) -> Iterator[tuple[str, Json]]:
    [item] = response["output"]
    place = {"item_id": item["id"], "output_index": 0}
    yield "created", {"response": response | {"status": "in_progress", "output": [], "usage": None}}
    if item["type"] == "message":
        [part] = item["content"]
        place["content_index"] = 0
        yield "output_item.added", {"output_index": 0, "item": item | {"content": []}}
        yield "content_part.added", place | {"part": part | {"text": ""}}
        yield "output_text.delta", place | {"delta": part["text"], "logprobs": []}
    else:
        yield "output_item.added", {"output_index": 0, "item": item | {"arguments": ""}}
        yield "function_call_arguments.delta", place | {"delta": item["arguments"]}
    yield "output_item.done", {"output_index": 0, "item": item}
    yield "completed", {"response": response}


def _stream(request: Json, reply: Reply) -> Iterator[Json]:
    for number, (kind, fields) in enumerate(_events(_whole(request, reply))):
        yield {"type": f"response.{kind}", "sequence_number": number} | fields


API = Api(_read, _whole, _stream)
