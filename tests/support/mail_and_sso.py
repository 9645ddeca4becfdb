"""Fixtures: a mail server and an OpenID Connect provider, both real sockets on loopback."""

import email
import email.policy
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlencode, urlsplit

import jwt
import pytest
from aiosmtpd.controller import Controller

from tests.support.servers import find_free_port, wait_until

SIGNING_KEY = jwt.Key.load("k" * 32, "HS256")


class Inbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def pop_message(self):
        """Return the next message's recipient, text and last link."""
        wait_until(lambda: self)
        message = self.pop(0)
        return (
            message["To"],
            message.get_content(),
            re.findall(r"http\S+", message.get_content())[-1],
        )


class Provider(BaseHTTPRequestHandler):
    """An OpenID Connect provider that authenticates every request as one user."""

    def do_GET(self):
        issuer, request = f"http://127.0.0.1:{self.server.server_port}", urlsplit(self.path)
        person = {"sub": "42", "preferred_username": "remote"}
        if request.path == "/authorization":
            query = parse_qs(request.query)
            callback_query = urlencode({"code": "code", "state": query["state"][0]})
            self.send_response(302)
            self.send_header("Location", f"{query['redirect_uri'][0]}?{callback_query}")
            self.end_headers()
            return
        claims = person | {"iss": issuer, "aud": "heldout", "exp": int(time.time()) + 60}
        endpoints = {
            f"{e}_endpoint": f"{issuer}/{e}" for e in ("authorization", "token", "userinfo")
        }
        responses = {
            "/token": {"access_token": "token", "id_token": jwt.encode(claims, SIGNING_KEY)},
            "/userinfo": person,
            "/.well-known/openid-configuration": endpoints | {"issuer": issuer, "jwks_uri": issuer},
        }
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(responses[request.path]).encode())

    do_POST = do_GET


@pytest.fixture
def inbox():
    mail = Controller(
        Inbox(), hostname="127.0.0.1", port=find_free_port(), server_hostname="localhost"
    )
    mail.start()
    mail.handler.url = f"smtp://127.0.0.1:{mail.port}"
    yield mail.handler
    mail.stop()


@pytest.fixture
def provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
