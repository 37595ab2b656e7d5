"""Gemini's generateContent, whose output count leaves out thoughts."""

from collections.abc import Iterator

from harness.otlp import Json
from scripted.api import Api, this_turn
from scripted.script import ANSWER, Prompt, Reply, ToolCall

_MODELS_WITHOUT_CALL_IDS = "gemini-2"


def _read(request: Json) -> Prompt:
    turn = this_turn(request["contents"], lambda content: content["role"] == "user" and "text" in content["parts"][0])
    functions = [function for tool in request.get("tools", []) for function in tool["functionDeclarations"]]
    return Prompt(
        {function["name"]: function["parameters_json_schema"] for function in functions},
        [part["functionCall"]["name"] for content in turn for part in content["parts"] if "functionCall" in part],
    )


def _chunk(model: str, reply: Reply, part: Json, usage: Json, **ending: str) -> Json:
    candidate = {"index": 0, "content": {"role": "model", "parts": [part]}, **ending}
    return {"responseId": reply.id, "modelVersion": model, "candidates": [candidate], "usageMetadata": usage}


def _part(model: str, call: ToolCall) -> Json:
    function_call: Json = {"name": call.name, "args": call.arguments}
    if not model.startswith(_MODELS_WITHOUT_CALL_IDS):
        function_call["id"] = call.id
    return {"functionCall": function_call}


def _last_chunk(model: str, reply: Reply, text: str) -> Json:
    call, usage = reply.tool_call, reply.usage
    part = _part(model, call) if call else {"text": text}
    counts = {
        "promptTokenCount": usage.input,
        "cachedContentTokenCount": usage.cache_read,
        "candidatesTokenCount": usage.output - usage.reasoning,
        "thoughtsTokenCount": usage.reasoning,
        "totalTokenCount": usage.input + usage.output,
    }
    return _chunk(model, reply, part, counts, finishReason="STOP")


def _whole(request: Json, reply: Reply) -> Json:
    return _last_chunk(request["model"], reply, ANSWER)


def _stream(request: Json, reply: Reply) -> Iterator[Json]:
    first_word, space, rest = ANSWER.partition(" ")
    if reply.tool_call is None:
        # Each chunk has the counts so far.
        tokens = reply.usage.input
        counts = {"promptTokenCount": tokens, "candidatesTokenCount": 1, "totalTokenCount": tokens + 1}
        yield _chunk(request["model"], reply, {"text": first_word}, counts)
    yield _last_chunk(request["model"], reply, space + rest)


API = Api(_read, _whole, _stream)
