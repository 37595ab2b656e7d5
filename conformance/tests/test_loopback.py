import subprocess
import sys

import pytest

from harness.sandbox import LeftLoopbackError, Sandbox


def announce(sandbox, event, *arguments):
    """Raises the audit event that Python raises before it touches the network. No socket is made."""
    code = f"import sys; sys.audit({event!r}, *{arguments!r})"
    return subprocess.run([sys.executable, "-c", code], env=sandbox.variables(), capture_output=True, text=True)


@pytest.mark.parametrize(
    "event",
    [
        ("socket.connect", None, ("192.0.2.1", 443)),
        ("socket.sendto", None, ("2001:db8::1", 53, 0, 0)),
        ("socket.getaddrinfo", b"telemetry.invalid", 443),
    ],
)
def test_another_host_is_refused_and_reported(tmp_path, event):
    sandbox = Sandbox(tmp_path)
    assert "PermissionError" in announce(sandbox, *event).stderr
    with pytest.raises(LeftLoopbackError):
        sandbox.check_stayed_on_loopback()


@pytest.mark.parametrize("address", [("127.0.0.1", 80), ("::1", 80, 0, 0), ("localhost", 80), "unix.sock"])
def test_this_machine_is_allowed(tmp_path, address):
    sandbox = Sandbox(tmp_path)
    assert announce(sandbox, "socket.connect", None, address).returncode == 0
    sandbox.check_stayed_on_loopback()
