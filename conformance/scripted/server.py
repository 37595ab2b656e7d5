"""Serves a script over HTTP on a free loopback port."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

from harness.otlp import Json
from scripted import chat_completions, gemini, messages, responses
from scripted.script import OverloadedError, Script

_GEMINI_PATH = re.compile(r"(?P<api>/v1beta/models)/(?P<model>.+):(?P<method>\w+)")
_APIS = {
    "/v1/chat/completions": chat_completions.API,
    "/v1/responses": responses.API,
    "/v1/messages": messages.API,
    "/v1beta/models": gemini.API,
}


@contextmanager
def serve(script: Script) -> Iterator[dict[str, str]]:
    """Yields the environment variables that point each provider's client at the script."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, script)) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield {
                "OPENAI_BASE_URL": f"{url}/v1",
                "ANTHROPIC_BASE_URL": url,
                "GOOGLE_GEMINI_BASE_URL": url,
                **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY"), "scripted-key"),
            }
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, script: Script, *connection: Any) -> None:
        self._script = script
        super().__init__(*connection)

    def do_POST(self) -> None:
        path = urlsplit(self.path).path
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if route := _GEMINI_PATH.fullmatch(path):
            # Gemini has in its path what the others have in the body.
            path = route["api"]
            request |= {"model": route["model"], "stream": route["method"] == "streamGenerateContent"}
        api = _APIS[path]
        try:
            reply = self._script.reply(api.read(request), bills_cache_writes=api.bills_cache_writes)
        except OverloadedError:
            status = HTTPStatus.SERVICE_UNAVAILABLE
            self._send(status, "application/json", json.dumps({"error": {"code": status, "message": "Overloaded"}}))
            return
        if request.get("stream"):
            self._send(HTTPStatus.OK, "text/event-stream", "".join(map(_event, api.stream(request, reply))))
        else:
            self._send(HTTPStatus.OK, "application/json", json.dumps(api.whole(request, reply)))

    def _send(self, status: HTTPStatus, content_type: str, text: str) -> None:
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Keeps requests out of the suite's output."""


def _event(data: Json) -> str:
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"
