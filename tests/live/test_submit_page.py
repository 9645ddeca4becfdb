"""The submit page in Chromium: its file input, Back, and a session that ends."""

import pytest
from playwright.sync_api import expect

from tests.support.servers import open_browser_page, wait_in_browser
from tests.support.toy_challenge import make_entry_zip, read_ground_truth, write_toy_directory

pytestmark = pytest.mark.full_size
PASSWORD = "a long passphrase"
RECORD_RESTORES = """
    addEventListener("pageshow", ({ persisted }) => {
        if (persisted) sessionStorage.restoredPath = location.pathname;
    });
"""


@pytest.fixture(scope="module")
def toy_site(make_migrated_site, tmp_path_factory):
    root = tmp_path_factory.mktemp("submit")
    site = make_migrated_site(root / "data")
    directory = write_toy_directory(root / "toy", rules={"entries_per_day": 5})
    site.run("load_challenge", directory)
    content = make_entry_zip(read_ground_truth(directory), valid=4).read()
    site.upload = {"name": "entry.zip", "mimeType": "application/zip", "buffer": content}
    with site.serve():
        yield site


def join_and_open_form(page, site, username):
    page.goto(f"{site.url}/c/toy/")
    page.click("text=Join this challenge")
    page.fill("[name=username]", username)
    for name in ("password1", "password2"):
        page.fill(f"[name={name}]", PASSWORD)
    page.click("main form button")
    page.check("[name=accept]")
    page.click("main form button")
    page.click(".tabs >> text=Submit")
    page.wait_for_url("**/submit/")


def choose_entry(page, site):
    page.check("[name=track][value=agnostic]")
    page.set_input_files("[name=file]", site.upload)


@pytest.mark.parametrize("uses_cache", [True, False])
def test_back_after_an_entry_gives_a_fresh_form(toy_site, uses_cache):
    with open_browser_page(uses_back_forward_cache=uses_cache) as page:
        page.add_init_script(RECORD_RESTORES)
        join_and_open_form(page, toy_site, f"back{uses_cache}")
        choose_entry(page, toy_site)
        expect(page.locator("#outcome")).to_contain_text("The format is right")
        page.fill("[name=name]", "First")
        page.click("#send")
        page.wait_for_url("**/entries/*/")
        first_url = page.url
        page.evaluate("history.back()")  # `go_back` waits for a load event, which a restore lacks

        expect(page.locator("#upload")).to_contain_text("4 tries left")
        restored_path = page.evaluate("sessionStorage.restoredPath")
        assert restored_path == ("/c/toy/submit/" if uses_cache else None)
        expect(page.locator("#send")).to_be_enabled()
        expect(page.locator("#outcome")).to_be_empty()
        assert [page.input_value(f"[name={name}]") for name in ("file", "name")] == ["", ""]
        page.wait_for_load_state()
        choose_entry(page, toy_site)
        page.click("#send")
        page.wait_for_url("**/entries/*/")
        assert page.url != first_url


def test_page_shows_the_state_of_the_file_input_and_of_the_session(toy_site, page):
    join_and_open_form(page, toy_site, "ann")
    outcome, label = page.locator("#outcome"), page.locator("#chosen")
    page.set_input_files("[name=file]", toy_site.upload)
    expect(outcome).to_contain_text("Choose the track")
    page.check("[name=track][value=agnostic]")
    expect(outcome).to_contain_text("The format is right")

    def open_and_cancel_chooser():
        with page.expect_file_chooser():
            page.click("[name=file]")

    open_and_cancel_chooser()
    expect(label).to_contain_text("Drop an archive")
    expect(outcome).to_be_empty()

    routes = []  # a check's response that arrives after the input was emptied
    page.route("**/check/", lambda route: routes.append(route), times=1)
    page.set_input_files("[name=file]", toy_site.upload)
    wait_in_browser(page, lambda: routes)
    open_and_cancel_chooser()
    routes[0].fulfill(body="The format is right")
    expect(page.locator(".htmx-request")).to_have_count(0)
    expect(outcome).to_be_empty()

    for cookie_filter in ({"name": "sessionid"}, {}):  # the second also removes the CSRF cookie
        page.context.clear_cookies(**cookie_filter)
        choose_entry(page, toy_site)
        expect(outcome).to_contain_text("Your session has ended")
        with page.expect_response("**/submit/"):
            page.click("#send")
        expect(page.locator(".htmx-request")).to_have_count(0)
        assert outcome.locator("form, header, h1").count() == 0
        page.click("text=Log in again")
        page.fill("[name=login]", "ann")
        page.fill("[name=password]", PASSWORD)
        page.click("main form button")
        page.wait_for_url("**/c/toy/submit/")
        expect(page.locator("#upload")).to_contain_text("5 tries left")
