"""The S3 storage against a loopback server that returns one status for every request."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from django.core.files.base import ContentFile

from challenge.errors import is_outage

s3 = pytest.importorskip("challenge.storage.s3", exc_type=ModuleNotFoundError)

OPERATIONS = ["exists", "size", "get_modified_time", "open", "delete", "listdir", "save"]


class FixedStatusHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # for Expect: 100-continue

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.header_names += [name.lower() for name in self.headers]
        self.send_response(self.server.status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_HEAD = do_PUT = do_DELETE = do_GET


@pytest.fixture(scope="module")
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), FixedStatusHandler) as server:
        server.header_names, server.block_on_close = [], False
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def storage(server):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setattr("botocore.endpoint.time.sleep", lambda seconds: None)
        yield s3.PrivateS3Storage(
            bucket_name="heldout",
            endpoint_url=f"http://127.0.0.1:{server.server_port}",
            access_key="tests",
            secret_key="tests",
        )


def call_storage(storage, operation):
    arguments = ["entries/a", ContentFile(b"x")] if operation == "save" else ["entries/a"]
    return getattr(storage, operation)(*arguments)


@pytest.mark.parametrize(("status", "expected"), [(503, True), (429, True), (403, False)])
@pytest.mark.parametrize("operation", OPERATIONS)
def test_only_transient_status_is_outage(server, storage, operation, status, expected):
    server.status = status
    with pytest.raises(OSError, match=r"entries/a|storage") as caught:
        call_storage(storage, operation)
    assert is_outage(caught.value) is expected


def test_uploads_carry_no_optional_checksum(server, storage):
    server.status, server.header_names = 200, []
    call_storage(storage, "save")
    assert "content-length" in server.header_names
    assert [name for name in server.header_names if "checksum" in name] == []
