"""What the server needs of a provider's wire format."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from harness.otlp import Json
from scripted.script import Prompt, Reply


@dataclass(frozen=True)
class Api:
    read: Callable[[Json], Prompt]
    whole: Callable[[Json, Reply], Json]
    stream: Callable[[Json, Reply], Iterable[Json]]
    bills_cache_writes: bool = False


def this_turn(history: list[Json], is_question: Callable[[Json], bool]) -> list[Json]:
    """Returns the history from the user's last question on."""
    return history[max(i for i, entry in enumerate(history) if is_question(entry)) :]
