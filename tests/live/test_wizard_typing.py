"""The wizard keeps input that is given while a request is in flight."""

import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.support.clinic_table import make_clinic_csv
from tests.support.programs import needs_sandbox
from tests.support.servers import wait_in_browser
from tests.support.wizard_browser import continue_to, log_in, upload_files

pytestmark = [needs_sandbox, pytest.mark.full_size]
WIZARD_URL = re.compile(r"/new/\d+/")
SOURCE = "def score(solution, submission, name):\n    return 1.0\n"


@pytest.fixture(scope="module")
def served_site(make_migrated_site, tmp_path_factory):
    with make_migrated_site(tmp_path_factory.mktemp("wizard") / "data").serve() as site:
        site.cookies = []
        yield site


@pytest.fixture
def page(page, served_site):
    if not served_site.cookies:  # the link works once
        log_in(page, served_site.login_link)
        served_site.cookies = page.context.cookies()
    page.context.add_cookies(served_site.cookies)
    return page


@contextmanager
def delay_response(page, send_request):
    """Run the block between the browser's request and the site's response."""
    routes = []
    page.wait_for_load_state()  # a route that is added during a navigation may intercept nothing
    page.route(WIZARD_URL, lambda route: route.continue_() if routes else routes.append(route))
    send_request()
    wait_in_browser(page, lambda: routes)
    yield
    with page.expect_response(WIZARD_URL):
        routes[0].continue_()


def make_file(name, text):
    return {"name": name, "mimeType": "text/plain", "buffer": text.encode()}


def test_input_is_kept_while_a_metric_file_uploads(served_site, page):
    upload_files(page, served_site, make_file("clinic.csv", make_clinic_csv().decode()))
    continue_to(page, "target")
    page.get_by_text("Rank by a metric of your own").click()
    file, name = page.get_by_label("Metric file"), page.get_by_label("Its name")
    with delay_response(page, lambda: file.set_input_files(make_file("metric.py", SOURCE))):
        page.get_by_label("Direction").select_option("lower")
        page.get_by_label("Merge classes").check()  # which sends a request of its own
        name.fill("co")
    expect(page.get_by_label("Or paste its code")).to_have_value(SOURCE)
    page.keyboard.type("st")
    expect(name).to_have_value("cost")
    expect(page.get_by_label("Direction")).to_have_value("lower")
    expect(page.get_by_label("Task type")).to_have_value("binary")  # after the merge

    file.set_input_files(make_file("metric.py", "#" * 200_001))
    expect(page.get_by_role("alert")).to_contain_text("up to 200 kB")
    name.fill("total cost")
    page.get_by_role("link", name="1. ").click()
    page.wait_for_url("**/?step=files")
    continue_to(page, "target")
    expect(name).to_have_value("total cost")

    page.context.clear_cookies()
    name.fill("loss")
    page.get_by_label("Merge classes").uncheck()
    expect(page.get_by_role("link", name="Log in again")).to_be_visible()
    expect(name).to_have_value("loss")


def open_program_step(page, site):
    page.goto(site.url)
    page.get_by_role("button", name="New challenge").click()
    page.locator("button[value=scoring]").click()


def test_file_chosen_before_the_script_loads_is_uploaded(served_site, page):
    routes = []
    page.route("**/resumable-upload*.js", lambda route: routes.append(route), times=1)
    open_program_step(page, served_site)
    page.set_input_files("input[type=file]", make_file("score.py", SOURCE))
    wait_in_browser(page, lambda: routes)[0].continue_()
    expect(page.get_by_label("score.py", exact=True)).to_have_value("program")


def test_input_is_kept_while_a_program_is_read(served_site, page):
    open_program_step(page, served_site)
    file, metric = page.locator("input[type=file]"), page.get_by_label("Ranked by")
    with delay_response(page, lambda: file.set_input_files(make_file("score.py", SOURCE))):
        page.get_by_label("Title").fill("Seeds", timeout=5000)
        metric.fill("acy")
        metric.press("ArrowLeft")
    expect(page.get_by_label("score.py", exact=True)).to_have_value("program")
    page.keyboard.type("curac")
    expect(metric).to_have_value("accuracy")
    expect(page.get_by_label("Title")).to_have_value("Seeds")

    page.route(WIZARD_URL, lambda route: route.abort(), times=1)
    file.set_input_files(make_file("truth.txt", "a"))
    expect(page.get_by_role("alert")).to_contain_text("choose it again")
    file.set_input_files(make_file("truth.txt", "a"))
    expect(page.get_by_label("truth.txt", exact=True)).to_have_count(1)
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.get_by_role("button", name="Read the files")).to_be_hidden()
    page.reload()
    expect(metric).to_have_value("accuracy")
