"""Range and conditional requests for stored files."""

import pytest
from django.core.files.base import ContentFile

from challenge.file_responses import serve_stored_file
from challenge.storage import PrivateStorage

CONTENT = b"0123456789"


@pytest.fixture
def storage(tmp_path):
    (tmp_path / "data").write_bytes(CONTENT)
    return PrivateStorage(tmp_path)


@pytest.fixture
def download(rf, storage):
    def get_response(**headers):
        response = serve_stored_file(rf.get("/", headers=headers), storage, "data", "data.csv")
        body = response.getvalue()
        if response.streaming:
            response.file_to_stream.close()
            assert int(response["Content-Length"]) == len(body)
        return response, body

    return get_response


@pytest.mark.parametrize(
    ("header", "status", "content_range", "expected"),
    [
        ("bytes=0-0", 206, "bytes 0-0/10", b"0"),
        ("bytes=2-4", 206, "bytes 2-4/10", b"234"),
        ("bytes=7-", 206, "bytes 7-9/10", b"789"),
        ("bytes=7-99", 206, "bytes 7-9/10", b"789"),
        ("bytes=-2", 206, "bytes 8-9/10", b"89"),
        ("bytes=-99", 206, "bytes 0-9/10", CONTENT),
        ("bytes=10-", 416, "bytes */10", b""),
        ("bytes=-0", 416, "bytes */10", b""),
        *(
            (ignored, 200, None, CONTENT)
            for ignored in ("", "bytes=-", "bytes=4-2", "bytes=0-1,4-5", "rows=1-2", "bytes=²-")
        ),
    ],
)
def test_range_selects_bytes(download, header, status, content_range, expected):
    response, body = download(Range=header)
    assert (response.status_code, response.get("Content-Range")) == (status, content_range)
    assert body == expected


def test_etag_validates_until_file_changes(download, storage):
    etag = download()[0]["ETag"]
    assert download(If_None_Match=etag)[0].status_code == 304
    assert download(If_Range=etag, Range="bytes=8-")[1] == b"89"
    storage.delete("data")
    storage.save("data", ContentFile(b"replaced text"))
    assert download(If_None_Match=etag)[1] == b"replaced text"
    assert download(If_Range=etag, Range="bytes=8-")[1] == b"replaced text"
