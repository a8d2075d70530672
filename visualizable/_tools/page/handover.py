"""A one-time loopback server for a page's whole source, so that no file holds it."""

from __future__ import annotations

import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer

_PATIENCE = 20  # A browser has these many seconds to ask, for which Python waits at its exit.
_TICK = 0.1


class Handover:
    """A server of one text at an address that cannot be guessed, until it is fetched or too late.

    Attributes:
        url: The address.
        until: The time after which no one answers there, in seconds since the epoch.
    """

    def __init__(self, text: str) -> None:
        path, data, self._done = f"/{secrets.token_urlsafe()}", text.encode(), threading.Event()
        done = self._done

        class Handler(BaseHTTPRequestHandler):
            timeout = 2  # A browser may open a connection that it never uses.

            def do_GET(self) -> None:
                if not secrets.compare_digest(ascii(self.path), ascii(path)):
                    return self.send_error(404)
                done.set()
                self.connection.settimeout(_PATIENCE)
                self.send_response(200)
                self.send_header("Access-Control-Allow-Origin", "null")  # That is a local file's.
                self.send_header("Cache-Control", "no-store")
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *args: object) -> None:
                pass

        self._server = TCPServer(("127.0.0.1", 0), Handler)  # An `HTTPServer` would look up a name.
        self._server.timeout = _TICK
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}{path}"
        self.until = time.time() + _PATIENCE
        threading.Thread(target=self._serve, daemon=False).start()

    def cancel(self) -> None:
        """Stop waiting for a browser."""
        self._done.set()

    def _serve(self) -> None:
        with self._server:
            while not self._done.is_set() and time.time() < self.until:
                self._server.handle_request()
