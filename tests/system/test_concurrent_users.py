"""Many concurrent users behind one IP address."""

import io
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx

from tests.support.live_site import load_toy, upload_entry
from tests.support.servers import Site
from tests.support.services import PostgreSQL


def test_100_concurrent_signup_forms_are_not_rate_limited(site):
    token = "a" * 32
    with (
        site.serve(),
        httpx.Client(base_url=site.url, cookies={"csrftoken": token}, timeout=60) as client,
        ThreadPoolExecutor(100) as pool,
    ):
        fields = {"csrfmiddlewaretoken": token}
        responses = pool.map(lambda _: client.post("/account/signup/", data=fields), range(100))
        assert {response.status_code for response in responses} == {200}


def test_slow_downloads_hold_no_database_connection(tmp_path):
    with PostgreSQL() as database:
        site = Site(tmp_path / "data", DATABASE_URL=database.url)
        token, archive = load_toy(site)
        with zipfile.ZipFile(large := io.BytesIO(archive), "a") as padded:
            padded.writestr("model.bin", bytes(12 * 2**20))  # padded than a socket's buffers hold
        with site.serve(), site.open_api(token) as api, ExitStack() as open_responses:
            url = f"/entries/{upload_entry(api, large.getvalue())}/file"
            for _ in range(40):  # padded than all the pools have
                assert open_responses.enter_context(api.stream("GET", url)).status_code == 200
