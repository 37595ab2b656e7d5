"""Makes a Python process refuse every address but loopback.

Python imports this at start-up when its folder is on PYTHONPATH, in child processes too.
"""

import ipaddress
import os
import sys
from pathlib import Path
from typing import Any


def is_loopback(host: str | bytes | None) -> bool:
    name = os.fsdecode(host or "localhost")
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


def refuse_other_hosts(event: str, arguments: tuple[Any, ...]) -> None:
    match event, arguments:
        case "socket.connect" | "socket.sendto" | "socket.sendmsg", (_, (host, *_)):
            pass
        case "socket.getaddrinfo" | "socket.gethostbyname", (host, *_):
            pass
        case _:
            return
    if not is_loopback(host):
        # A library may swallow the error, so the harness also reads this file.
        with Path(os.environ["REFUSED_HOSTS_FILE"]).open("a", encoding="utf-8") as refused:
            print(host, file=refused)
        raise PermissionError(f"{host!r} is not on loopback")


sys.addaudithook(refuse_other_hosts)
