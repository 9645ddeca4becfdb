import socket
import threading
from contextlib import ExitStack

import pytest

from challenge.queue import receipts
from challenge.serving import watermark, web
from challenge.serving.gateway import Gateway
from tests.support.servers import wait_until


class ThreadedServer(web.WebServer):
    """The real web server in a thread of the test process."""

    def __init__(self, application, stack):
        super().__init__(Gateway(application), "test")
        self.stack, listener = stack, socket.create_server(("127.0.0.1", 0))
        self.address = listener.getsockname()
        self.url = f"http://127.0.0.1:{self.address[1]}"
        self.thread = threading.Thread(target=self.run, args=[[listener]])
        self.thread.start()
        stack.callback(self.stop)
        wait_until(lambda: self.started, interval=0.002)

    def connect(self, request=b""):
        peer = self.stack.enter_context(socket.create_connection(self.address, timeout=20))
        peer.sendall(request)
        return peer

    def stop(self):
        self.should_exit = True
        self.thread.join(30)
        assert not self.thread.is_alive()


@pytest.fixture
def watermarks(monkeypatch):
    """The reported watermarks, which would otherwise go to the database from another thread."""
    reported = []
    monkeypatch.setattr(receipts, "report_watermark", lambda name, at: reported.append(at))
    monkeypatch.setattr(receipts, "delete_watermark", lambda name: None)
    monkeypatch.setattr(watermark, "REPORT_INTERVAL_SECONDS", 0.01)
    return reported


@pytest.fixture
def serve(watermarks, monkeypatch, django_db_blocker):
    """Return a function that serves a WSGI application until the end of the test."""
    monkeypatch.setattr(web, "SHUTDOWN_GRACE_SECONDS", 0.01)
    with django_db_blocker.unblock(), ExitStack() as stack:
        yield lambda application: ThreadedServer(application, stack)
