"""The surroundings of a third party's process: a scratch home, and loopback only."""

from dataclasses import dataclass
from pathlib import Path

from harness.paths import CONFORMANCE


@dataclass(frozen=True)
class Sandbox:
    home: Path

    @property
    def _refused_hosts_file(self) -> Path:
        return self.home / "refused-hosts"

    def variables(self) -> dict[str, str]:
        """Returns a whole environment, so that the user's keys and proxies stay out."""
        self._refused_hosts_file.touch()
        return {
            "HOME": str(self.home),
            "PYTHONPATH": f"{CONFORMANCE / 'loopback'}:{CONFORMANCE}",
            "REFUSED_HOSTS_FILE": str(self._refused_hosts_file),
            "DO_NOT_TRACK": "1",
        }

    def refused_hosts(self) -> list[str]:
        return sorted(set(self._refused_hosts_file.read_text().split()))
