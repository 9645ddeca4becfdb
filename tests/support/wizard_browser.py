"""The wizard's steps in a browser, and a first use of the challenge that it creates."""

from pathlib import Path

from playwright.sync_api import expect


def log_in(page, link):
    page.goto(link)
    page.get_by_role("main").get_by_role("button").click()


def upload_files(page, site, files):
    page.goto(site.url)
    page.get_by_role("button", name="New challenge").click()
    page.get_by_role("button", name="Upload data").click()
    page.set_input_files("input[type=file]", files)
    page.get_by_role("heading", name="Check your files").wait_for()


def continue_to(page, step):
    page.get_by_role("button", name="Continue").click()
    page.wait_for_url(f"**/?step={step}")


def create_and_launch(page, title):
    """Accept every suggestion after the upload."""
    for step in ("target", "splits", "columns", "details"):
        continue_to(page, step)
    page.get_by_label("Title").fill(title)
    page.get_by_role("button", name="Create the draft").click()
    page.get_by_role("button", name="Launch the challenge").click()
    expect(page.get_by_text("The challenge is launched.")).to_be_visible()


def download_file(page, name):
    page.get_by_role("link", name="Data", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("link", name=name, exact=True).click()
    return Path(download.value.path()).read_bytes()


def open_submit_page(page):
    page.get_by_role("link", name="Submit", exact=True).click()
    page.wait_for_url("**/submit/")  # and for its scripts
