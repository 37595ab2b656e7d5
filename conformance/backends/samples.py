"""Trace files with their bills, as they are and as the guard leaves them."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness.otlp import Json


@dataclass(frozen=True)
class Sample:
    name: str
    expected: Json
    plain: Json
    guarded: Json


def files_in(path: Path) -> list[Path]:
    """Returns the file itself, or every file that an expected.json beneath the folder lists."""
    if path.is_file():
        return [path]
    return [
        index.parent / name for index in sorted(path.rglob("expected.json")) for name in json.loads(index.read_text())
    ]


def load(file: Path, guard: Path) -> Sample:
    expected = json.loads(file.with_name("expected.json").read_text())[file.name]
    fix = subprocess.run([guard, "fix", file], capture_output=True, text=True, check=False)
    if fix.returncode:
        raise ChildProcessError(fix.stderr)
    return Sample(f"{file.parent.name}/{file.name}", expected, json.loads(file.read_text()), json.loads(fix.stdout))
