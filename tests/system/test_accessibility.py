"""Every page in Chromium, light and dark, at two widths: axe-core, and horizontal overflow.

If SCREENSHOT_DIRECTORY is set, a screenshot of each page in each variant is saved there.
"""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import pytest

from tests.support.servers import find_free_port, open_browser_page

AXE_PATH = Path(sys.prefix, "node_modules/axe-core/axe.min.js")
TEMPLATE_DIRECTORY = Path(__file__).parents[2] / "templates"
BROWSER_COUNT, WIDTHS, SCHEMES = 2, (1280, 390), ("light", "dark")
COLOUR_RULES = ["color-contrast", "link-in-text-block"]
FIND_PROBLEMS = """async (options) => {
  const { violations } = await axe.run({ resultTypes: ["violations"], preload: false, ...options });
  const problems = violations
    .filter(({ impact }) => ["serious", "critical"].includes(impact))
    .map(({ id, nodes }) => `${id}: ${nodes[0].html.slice(0, 150)} ${nodes[0].failureSummary}`);
  const { scrollWidth, clientWidth } = document.documentElement;
  if (scrollWidth > clientWidth) problems.push(`overflow: ${scrollWidth - clientWidth} px`);
  return problems;
}"""
# Charts are redrawn, and colours have transitions, after a change of width or scheme.
WAIT_FOR_LAYOUT = """async () => {
  await new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
  for (const animation of document.getAnimations()) animation.cancel();
}"""
# A chart is drawn once it is near the viewport, and Swagger UI once it has fetched the schema.
WAIT_FOR_CONTENT = """async () => {
  const waitForElement = async (parent, selector) => {
    const deadline = performance.now() + 60_000;
    while (!parent.querySelector(selector)) {
      if (performance.now() > deadline) throw new Error(`no ${selector} in ${location.href}`);
      await new Promise((resolve) => setTimeout(resolve, 20));
    }
  };
  if (document.getElementById("swagger-ui")) await waitForElement(document, ".opblock");
  await waitForElement(document, "body:not(:has(#charts [aria-busy]))");
  for (const details of document.querySelectorAll("details")) details.open = true;
  for (const chart of document.querySelectorAll("plotly-chart")) {
    chart.scrollIntoView();
    await waitForElement(chart, "svg");
  }
  scrollTo(0, 0);
}"""
POST_FORM = """([action, data]) => {
  const form = Object.assign(document.createElement("form"), { action, method: "post" });
  data.csrfmiddlewaretoken = document.querySelector("[name=csrfmiddlewaretoken]").value;
  for (const [name, value] of Object.entries(data))
    form.append(Object.assign(document.createElement("input"), { name, value }));
  document.body.appendChild(form).submit();
}"""


@pytest.fixture
def axe_source():
    if not AXE_PATH.exists():
        pytest.skip("axe-core is not installed: npm install --prefix .venv axe-core")
    return AXE_PATH.read_text()


def find_problems(page, name):
    """Check the loaded page in each variant. Only rules about colour depend on the scheme."""
    problems = []
    page.evaluate(WAIT_FOR_CONTENT)
    for width, scheme in product(WIDTHS, SCHEMES):
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(color_scheme=scheme)
        page.evaluate(WAIT_FOR_LAYOUT)
        variant = f"{name}-{width}-{scheme}"
        options = {"runOnly": COLOUR_RULES} if scheme == "dark" else {}
        problems += [f"{variant}: {each}" for each in page.evaluate(FIND_PROBLEMS, options)]
        if directory := os.environ.get("SCREENSHOT_DIRECTORY"):
            page.screenshot(path=Path(directory, f"{variant}.png"), full_page=True)
    return problems


def load_page(page, site_url, sessions, request):
    page.context.clear_cookies()
    if session := sessions.get(request["role"]):
        page.context.add_cookies([{"name": "sessionid", "value": session, "url": site_url}])
    page.set_viewport_size({"width": WIDTHS[0], "height": 900})
    if html := request["html"]:
        url = site_url + request["url"]
        page.route(url, lambda route: route.fulfill(body=html, content_type="text/html"), times=1)
    if request["data"] is None:
        return page.goto(site_url + request["url"])
    page.goto(f"{site_url}/account/")  # for a CSRF token
    with page.expect_navigation() as navigation:
        page.evaluate(POST_FORM, [request["url"], request["data"]])
    return navigation.value


def check_pages(axe_source, site_url, sessions, requests):
    problems = []
    with open_browser_page() as page:
        page.add_init_script(axe_source)
        for request in requests:
            response = load_page(page, site_url, sessions, request)
            if response.status != request["status"]:
                problems.append(f"{request['name']}: status {response.status}")
            problems += find_problems(page, request["name"])
    return problems


def check_site(axe_source, site, inventory_path, *serve_options):
    """Return the problems of the inventory's pages, and the templates that they render."""
    inventory = json.loads(inventory_path.read_text())
    parts = [inventory["pages"][index::BROWSER_COUNT] for index in range(BROWSER_COUNT)]
    with site.serve(*serve_options), ThreadPoolExecutor(BROWSER_COUNT) as pool:
        results = pool.map(partial(check_pages, axe_source, site.url, inventory["sessions"]), parts)
        problems = sorted(problem for part in results for problem in part)
    problems += [f"{url}: no page" for url in inventory["missing_urls"]]
    return problems, set(inventory["templates"])


def run_inventory_script(site, function_name):
    script = f"from tests.support.page_inventory import {function_name}; {function_name}('.')"
    site.run("shell", "-v0", "-c", script)


def test_every_page_passes_axe_and_fits_the_viewport(axe_source, site, inbox, provider, tmp_path):
    site.run("migrate")
    run_inventory_script(site, "write_inventory")
    problems, templates = check_site(axe_source, site, tmp_path / "pages.json")

    port = find_free_port()
    site.environment |= {
        "EMAIL_URL": inbox.url,
        "HELDOUT_URL": f"http://127.0.0.1:{port}",
        "HELDOUT_OIDC_URL": provider,
        "HELDOUT_OIDC_CLIENT_ID": "heldout",
        "HELDOUT_OIDC_SECRET": "secret",
        "HELDOUT_SIGNUP": "sso",
    }
    run_inventory_script(site, "write_identity_inventory")
    identity_problems, identity_templates = check_site(
        axe_source, site, tmp_path / "identity-pages.json", f"--port={port}"
    )
    problems += identity_problems
    assert not problems, "\n".join(problems)
    page_templates = {
        str(path.relative_to(TEMPLATE_DIRECTORY))
        for path in TEMPLATE_DIRECTORY.rglob("*.html")
        if "{% extends" in path.read_text() or "<html" in path.read_text()
    }
    assert page_templates - templates - identity_templates == set()


def test_low_contrast_in_one_scheme_and_overflow_at_one_width_are_found(
    axe_source, page, monkeypatch
):
    monkeypatch.delenv("SCREENSHOT_DIRECTORY", raising=False)
    page.set_content(
        '<html lang="en"><title>T</title><body style="margin: 0; color-scheme: light dark">'
        '<p style="width: 400px; background: #fff; color: light-dark(#000, #eee)">Some text</p>'
    )
    page.evaluate(axe_source)
    assert [problem.split(": ")[:2] for problem in find_problems(page, "page")] == [
        ["page-1280-dark", "color-contrast"],
        ["page-390-light", "overflow"],
        ["page-390-dark", "color-contrast"],
        ["page-390-dark", "overflow"],
    ]
