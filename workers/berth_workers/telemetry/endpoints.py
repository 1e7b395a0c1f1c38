"""`/metrics`, `/healthz` and `/readyz`. They are served from threads, so they answer even when the role is stuck."""

import contextlib
import socket
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import NamedTuple

from prometheus_client import generate_latest

from berth.errors import InputError
from berth_workers.telemetry.health import progress

Address = tuple[str, int] | Path
PATHS = ("/metrics", "/healthz", "/readyz")


class Page(NamedTuple):
    status: int
    text: str

    @staticmethod
    def of_check(fault: str) -> "Page":
        return Page(503, f"{fault}\n") if fault else Page(200, "ok\n")


def own_page(path: str) -> Page:
    if path == "/metrics":
        return Page(200, generate_latest().decode())
    return Page.of_check(progress.stalled if path == "/healthz" else progress.unready)


@contextlib.contextmanager
def serving(address: Address, page: Callable[[str], Page]) -> Iterator[None]:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            status, text = page(path) if path in PATHS else Page(404, f"try {', '.join(PATHS)}\n")
            body = text.encode()
            with contextlib.suppress(ConnectionError):
                self.send_response(status)
                self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """Scrapes are no news."""

    class Server(ThreadingTCPServer):
        daemon_threads = allow_reuse_address = True
        address_family = (
            socket.AF_UNIX if isinstance(address, Path) else socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        )

    if isinstance(address, Path):
        address.unlink(missing_ok=True)
    try:
        server = Server(str(address) if isinstance(address, Path) else address, Handler)  # type: ignore[arg-type]
    except OSError as error:
        where = address if isinstance(address, Path) else f"{address[0]}:{address[1]}"
        raise InputError(f"cannot serve metrics at {where}: {error.strerror}") from None
    threading.Thread(target=server.serve_forever, args=(0.1,), name="endpoints", daemon=True).start()
    with server:
        try:
            yield
        finally:
            server.shutdown()
