"""What the comparison needs of a backend."""

from typing import Protocol

from backends.upload import Upload

TOKENS, CACHE, COST = "tokens", "cached tokens", "cost"

# A backend's figures for one upload, by name. Tokens are input and output.
Figure = tuple[int, int] | int | float
Reading = dict[str, Figure]


class Backend(Protocol):
    name: str

    def send(self, upload: Upload) -> None: ...

    def read(self, upload: Upload) -> Reading: ...


def dollars(cost: float | None) -> float:
    """Rounds off the error of a sum, so that costs can be compared for equality."""
    return round(float(cost or 0), 9)
