"""Phoenix's own command, less its gRPC port, which listens on every interface whatever --host says."""

from contextlib import nullcontext
from pkgutil import resolve_name
from unittest.mock import patch

with patch("phoenix.server.app.GrpcServer", return_value=nullcontext()):
    resolve_name("phoenix.server.main:main")()
