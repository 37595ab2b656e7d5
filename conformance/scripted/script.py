"""What the model says and charges: it asks for each tool on offer in turn, then answers."""

import secrets
import threading
from dataclasses import dataclass
from typing import Any

ANSWER = "Take an umbrella."


@dataclass(frozen=True)
class Usage:
    """Input includes both cache counts, and output includes reasoning."""

    input: int
    output: int
    cache_read: int
    cache_write: int
    reasoning: int


@dataclass(frozen=True)
class Prompt:
    tool_schemas: dict[str, dict[str, Any]]
    tools_called_this_turn: list[str]


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, str]


@dataclass(frozen=True)
class Reply:
    id: str
    usage: Usage
    tool_call: ToolCall | None


class OverloadedError(Exception):
    """The request fails, and is not billed."""


class Script:
    def __init__(self, failing_request: int | None) -> None:
        self.bill: list[Usage] = []
        self.requests = 0
        self._failing_request = failing_request
        self._lock = threading.Lock()

    def reply(self, prompt: Prompt, *, bills_cache_writes: bool) -> Reply:
        with self._lock:
            self.requests += 1
            if self.requests == self._failing_request:
                raise OverloadedError
            usage = _nth_usage(len(self.bill) + 1, bills_cache_writes)
            self.bill.append(usage)
        return Reply(_random_id(), usage, _next_tool_call(prompt))


def _nth_usage(n: int, bills_cache_writes: bool) -> Usage:
    # Squares keep one reply's count from being the sum of others.
    return Usage(
        input=2003 + 311 * n + 17 * n * n,
        output=151 + 23 * n + 3 * n * n,
        cache_read=1024 + 128 * n,
        cache_write=401 + 7 * n if bills_cache_writes else 0,
        reasoning=64 + 16 * n,
    )


def _next_tool_call(prompt: Prompt) -> ToolCall | None:
    for name, schema in prompt.tool_schemas.items():
        if name not in prompt.tools_called_this_turn:
            parameters = schema.get("properties", {})
            arguments = {key: value.get("enum", ["Lisbon"])[0] for key, value in parameters.items()}
            return ToolCall(_random_id(), name, arguments)
    return None


def _random_id() -> str:
    return secrets.token_hex(12)
