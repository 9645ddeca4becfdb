"""Stub servers on loopback, for responses that a correct site never sends."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.request_headers.append(self.headers)
        response = self.server.responses[self.path.removeprefix("/api/v1").partition("?")[0]]
        status, body, headers = response if isinstance(response, tuple) else (200, response, {})
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def do_POST(self):
        self.do_GET()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def start_stub_server(home, monkeypatch):
    """Takes responses by path: a body, or (status, body, headers)."""
    monkeypatch.setattr("client.api.RETRY_DELAYS", (0, 0))
    servers = []

    def start_server(responses):
        server = HTTPServer(("127.0.0.1", 0), Handler)
        server.responses, server.request_headers = {"/me": {"username": "ann"}} | responses, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        servers.append(server)
        return server

    yield start_server
    for server in servers:
        server.shutdown()
        server.server_close()
