"""Runs a backend's server on loopback, for the length of a with block."""

import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from harness.sandbox import Sandbox

_PATIENCE_SECONDS = 180


@contextmanager
def running(command: list[str | Path], variables: dict[str, str], health_path: str) -> Iterator[httpx.Client]:
    """Adds --host and --port to the command, and yields a client once the server answers."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        host, port = free.getsockname()
    with (
        tempfile.TemporaryDirectory() as home,
        tempfile.TemporaryFile("w+") as log,
        httpx.Client(base_url=f"http://{host}:{port}", timeout=_PATIENCE_SECONDS, trust_env=False) as client,
    ):
        sandbox = Sandbox(Path(home))
        server = subprocess.Popen(
            [*command, "--host", host, "--port", str(port)],
            env=sandbox.variables() | variables,
            cwd=home,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            wait_until("the server answers", lambda: _is_up(server, client, health_path))
            yield client
        except Exception as error:
            log.seek(0)
            error.add_note(f"The server's log ends:\n{log.read()[-4000:]}")
            raise
        finally:
            # Its data is scratch, and its workers are in its process group.
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()
        sandbox.check_stayed_on_loopback()


def wait_until(what: str, condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.2)


def _is_up(server: subprocess.Popen[bytes], client: httpx.Client, health_path: str) -> bool:
    if server.poll() is not None:
        raise ChildProcessError(f"the server exited with code {server.returncode}")
    try:
        return client.get(health_path).is_success
    except httpx.ConnectError:
        return False
