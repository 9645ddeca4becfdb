"""Resumable uploads from a browser, and ranged downloads, on local storage and on S3."""

import hashlib
import os
from contextlib import nullcontext

import httpx
import pytest
from playwright.sync_api import expect

from challenge.usecases.resumable_uploads import CHUNK_BYTES
from tests.live.test_organizer import log_in
from tests.support.live_site import load_toy, upload_entry
from tests.support.servers import Site, wait_in_browser
from tests.support.services import serve_s3_bucket

STAGE_AND_READ = """
import hashlib, pathlib
from challenge.storage import get_secret_storage
from challenge.usecases import resumable_uploads, staging
upload = ResumableUpload.objects.get()
[staged] = staging.stage_uploads(upload.owner, [], [str(upload.pk)])
print(hashlib.sha256(staging.copy_staged_file(pathlib.Path(), staged).read_bytes()).hexdigest())
with staging.open_staged_file(staged) as file:
    file.seek(-5, 2)
    print(file.read().hex())
print(get_secret_storage().get_signed_url(staged.file.name, "name"))
resumable_uploads.delete_upload(resumable_uploads.start_upload(upload.owner, "name", 1, "a"))
"""


@pytest.mark.parametrize("storage", ["local", "s3"])
def test_upload_resumes_after_dropped_connection_and_reload(storage, page, tmp_path):
    content = os.urandom(3 * CHUNK_BYTES + 5)
    (path := tmp_path / "data.zip").write_bytes(content)
    chunk_count = 0

    def drop_some_chunks(route):
        nonlocal chunk_count
        chunk_count += 1
        if chunk_count == 2:
            route.abort()
        elif chunk_count != 4:  # which hangs until the reload
            route.continue_()

    with serve_s3_bucket() if storage == "s3" else nullcontext({}) as environment:
        site = Site(tmp_path / "data", HELDOUT_SIGNED_URLS="true", **environment)
        token, archive = load_toy(site)
        with site.serve(), site.open_api(token) as api:
            page.on("dialog", lambda dialog: dialog.accept())
            page.route("**/uploads/*/", drop_some_chunks)
            log_in(page, site.login_link)
            page.goto(f"{site.url}/c/toy/manage/correction/")
            page.set_input_files("input[type=file]", path)
            expect(page.locator(".drop")).to_contain_text("16.0 MB of 24.0 MB", timeout=30_000)
            wait_in_browser(page, lambda: chunk_count >= 4)
            page.reload()
            page.set_input_files("input[type=file]", path)
            expect(page.locator(".drop")).to_contain_text("Uploaded data.zip", timeout=30_000)
            assert chunk_count == 6  # the third and fourth chunks, and not the first two again
            check_downloads(api, archive, is_redirected=storage == "s3")
        script = f"exec({STAGE_AND_READ!r})"
        output = site.run("shell", "-v0", "-c", script).stdout.split()
    assert output == [hashlib.sha256(content).hexdigest(), content[-5:].hex(), "None"]


def check_downloads(api, archive, is_redirected):
    path = f"/entries/{upload_entry(api, archive)}/file"
    resumption = {"Range": "bytes=9-", "If-Range": api.get(path).headers["ETag"]}
    assert api.get(path, headers=resumption).content == archive[9:]
    response = api.get(f"{path}?redirect=true", headers=resumption)
    assert response.is_redirect == is_redirected
    if is_redirected:
        signed_url = response.headers["Location"]
        assert httpx.get(signed_url.partition("?")[0]).status_code == 403
        response = httpx.get(signed_url, headers={"Range": "bytes=9-"})
    assert (response.status_code, response.content) == (206, archive[9:])
    assert "entry.zip" in response.headers["Content-Disposition"]
    outdated = api.get(f"{path}?redirect=true", headers=resumption | {"If-Range": '"other"'})
    assert (outdated.status_code, outdated.content) == (200, archive)
