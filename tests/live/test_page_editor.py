import re
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import expect

from tests.support.images import make_image
from tests.support.live_site import load_toy

pytestmark = pytest.mark.full_size


@pytest.fixture
def workshop_url(tmp_path):
    """Another origin, which lists an empty directory."""
    (directory := tmp_path / "workshop").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=directory)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_page_is_previewed_and_leaderboard_is_embedded(migrated_site, page, workshop_url):
    load_toy(migrated_site)
    with migrated_site.serve() as site:
        page.goto(site.login_link)
        page.click("main button")
        page.goto(f"{site.url}/c/toy/manage/pages/")
        page.get_by_label("Title").fill("Prizes & FAQ")
        page.get_by_label("Text").fill("Score $\\frac{a}{b}$ ")
        expect(page.locator("#page-preview mfrac")).to_be_visible()
        image = {"name": "Map.png", "mimeType": "image/png", "buffer": make_image(size=(80, 60))}
        page.get_by_label("Upload an image").set_input_files(image)
        page.get_by_role("button", name="Insert map.png").click()
        expect(page.locator("#page-preview img")).to_have_js_property("naturalWidth", 80)
        expect(page.get_by_label("Text")).to_have_value(re.compile(r"\$ \n\n!\[.*map.png\)$"))
        page.get_by_role("button", name="Add the page").click()
        page.get_by_role("navigation", name="Challenge").get_by_text("Prizes & FAQ").click()
        expect(page.locator("main mfrac")).to_be_visible()
        expect(page.locator("main img")).to_have_js_property("naturalWidth", 80)

        page.goto(f"{site.url}/c/toy/manage/embed/")
        snippet, api_url = page.locator("code.share").all_inner_texts()
        page.goto(workshop_url)
        page.evaluate("html => { document.body.innerHTML = html }", snippet)
        expect(page.frame_locator("iframe").get_by_role("heading")).to_have_text("Toy challenge")
        assert page.evaluate("async url => (await (await fetch(url)).json()).count", api_url) == 0
