"""Where things are."""

from pathlib import Path

CONFORMANCE = Path(__file__).resolve().parent.parent
REPOSITORY = CONFORMANCE.parent
TESTDATA = REPOSITORY / "testdata"
ENVIRONMENTS = CONFORMANCE / ".environments"


def program(environment: str, name: str) -> Path:
    return ENVIRONMENTS / environment / "bin" / name
