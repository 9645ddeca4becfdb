import gzip
import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pooch
import pytest

from client.errors import InputError
from client.progress import ignore_progress
from datasets.recipes.five_datasets import ada, gina, hiva, nova, sylva
from datasets.recipes.splice import sources
from datasets.sources import SourceFile, fetch_sources

CONTENT = bytes(range(256)) * 4000
PACKED = gzip.compress(CONTENT, compresslevel=0)


class FlakyHandler(SimpleHTTPRequestHandler):
    """Responds with 503 to the first two requests whose path ends in "?flaky"."""

    def do_GET(self):
        if self.path.endswith("?flaky") and self.server.pending_errors:
            self.send_error(self.server.pending_errors.pop())
        else:
            super().do_GET()


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A file on a local server, with the cache in a temporary directory."""
    monkeypatch.setattr(pooch, "os_cache", lambda project: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
    (tmp_path / "served.gz").write_bytes(PACKED)
    handler = partial(FlakyHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.pending_errors = [503, 503]
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        checksums = [hashlib.sha256(each).hexdigest() for each in (PACKED, CONTENT)]
        yield SourceFile("toy/x.gz", f"http://127.0.0.1:{server.server_port}/served.gz", *checksums)
        server.shutdown()


def test_download_reports_progress_and_is_cached(source, tmp_path):
    steps = []
    assert fetch_sources([source], None, lambda *step: steps.append(step)) == {source: CONTENT}
    assert any(step == "Downloading x.gz" and 0 < done < 1 for step, done in steps)
    (tmp_path / "served.gz").unlink()
    assert fetch_sources([source], None, ignore_progress) == {source: CONTENT}


@pytest.mark.parametrize("cause", ["checksum", "404"])
def test_download_error_names_url_and_path(source, tmp_path, cause):
    changed = {"sha256": "0" * 64} if cause == "checksum" else {"url": source.url + ".gone"}
    with pytest.raises(InputError, match=cause) as caught:
        fetch_sources([replace(source, **changed)], None, ignore_progress)
    assert source.url in str(caught.value)
    assert str(tmp_path / "cache/sources/toy/x.gz") in str(caught.value)
    assert list((tmp_path / "cache/sources/toy").iterdir()) == []


def test_failed_request_is_retried(source):
    flaky_source = replace(source, url=f"{source.url}?flaky")
    assert fetch_sources([flaky_source], None, ignore_progress) == {flaky_source: CONTENT}


@pytest.mark.parametrize("suffix", [".gone", ".tampered"])
def test_mirror_is_used_and_checksummed(source, tmp_path, suffix):
    (tmp_path / "served.gz.tampered").write_bytes(gzip.compress(b"other"))
    bad_source = replace(source, url=source.url + suffix, mirror_url=f"{source.url}.tampered?2")
    with pytest.raises(InputError, match="checksum is wrong") as caught:
        fetch_sources([bad_source], None, ignore_progress)
    assert f"{bad_source.url} failed" in str(caught.value)
    assert f"{bad_source.mirror_url} failed" in str(caught.value)
    assert list(
        fetch_sources([replace(bad_source, mirror_url=source.url)], None, ignore_progress).values()
    ) == [CONTENT]


def test_built_in_sources_use_https():
    files = [*ada.FILES, *gina.FILES, *hiva.FILES, *nova.FILES, *sylva.FILES, *sources.WORM_FILES]
    urls = [url for file in files for url in (file.url, file.mirror_url) if url]
    assert {url.partition(":")[0] for url in urls} == {"https"}


def test_sources_directory_is_checked_by_contents(source, tmp_path):
    path = tmp_path / "toy/x.gz"
    with pytest.raises(InputError, match="missing"):
        fetch_sources([source], tmp_path, ignore_progress)
    path.parent.mkdir()
    for wrong in (gzip.compress(b"other"), PACKED[:-9], b"<html>"):
        path.write_bytes(wrong)
        with pytest.raises(InputError, match="not the published file"):
            fetch_sources([source], tmp_path, ignore_progress)
    path.write_bytes(gzip.compress(CONTENT, compresslevel=9))
    assert fetch_sources([source], tmp_path, ignore_progress) == {source: CONTENT}
