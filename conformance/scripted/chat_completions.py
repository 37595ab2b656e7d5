"""OpenAI's Chat Completions."""

import json
import time
from collections.abc import Iterator

from harness.otlp import Json
from scripted.api import Api, this_turn
from scripted.script import ANSWER, Prompt, Reply

SNAPSHOT_SUFFIX = "-2025-08-07"


def _read(request: Json) -> Prompt:
    turn = this_turn(request["messages"], lambda message: message["role"] == "user")
    return Prompt(
        {tool["function"]["name"]: tool["function"]["parameters"] for tool in request.get("tools", [])},
        [call["function"]["name"] for message in turn for call in message.get("tool_calls", [])],
    )


def _envelope(request: Json, reply: Reply, kind: str) -> Json:
    return {
        "id": f"chatcmpl-{reply.id}",
        "object": kind,
        "created": int(time.time()),
        "model": request["model"] + SNAPSHOT_SUFFIX,
    }


def _message(reply: Reply) -> Json:
    call = reply.tool_call
    if call is None:
        return {"role": "assistant", "content": ANSWER}
    function = {"name": call.name, "arguments": json.dumps(call.arguments)}
    calls = [{"index": 0, "id": f"call_{call.id}", "type": "function", "function": function}]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def _ending(reply: Reply) -> Json:
    return {"index": 0, "finish_reason": "tool_calls" if reply.tool_call else "stop"}


def _usage(reply: Reply) -> Json:
    usage = reply.usage
    return {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cache_read},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
    }


def _whole(request: Json, reply: Reply) -> Json:
    choice = _ending(reply) | {"message": _message(reply)}
    return _envelope(request, reply, "chat.completion") | {"choices": [choice], "usage": _usage(reply)}


def _stream(request: Json, reply: Reply) -> Iterator[Json]:
    chunk = _envelope(request, reply, "chat.completion.chunk")
    yield chunk | {"choices": [{"index": 0, "finish_reason": None, "delta": _message(reply)}]}
    yield chunk | {"choices": [_ending(reply) | {"delta": {}}]}
    if request.get("stream_options", {}).get("include_usage"):
        yield chunk | {"choices": [], "usage": _usage(reply)}


API = Api(_read, _whole, _stream)
