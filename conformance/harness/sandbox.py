"""The surroundings of a third party's process: a scratch home, and loopback only."""

from dataclasses import dataclass
from pathlib import Path

from harness.paths import CONFORMANCE


class LeftLoopbackError(Exception):
    """A process was refused a host: some telemetry or download is still on."""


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

    def check_stayed_on_loopback(self) -> None:
        if refused := set(self._refused_hosts_file.read_text().split()):
            raise LeftLoopbackError(f"tried to leave loopback, for {', '.join(sorted(refused))}")
