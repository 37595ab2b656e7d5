"""The genaiguard binary under test."""

import os
import subprocess
from pathlib import Path

from harness.paths import ENVIRONMENTS, REPOSITORY


def guard_binary() -> Path:
    """Returns the file that $GENAIGUARD names, or else builds this checkout's."""
    if "GENAIGUARD" in os.environ:
        return Path(os.environ["GENAIGUARD"]).resolve()
    binary = ENVIRONMENTS / "genaiguard"
    subprocess.run(["go", "build", "-o", binary, "."], cwd=REPOSITORY / "cmd" / "genaiguard", check=True)
    return binary
