import pytest

from tests.support.servers import wait_until, wait_until_scored
from tests.support.toy_challenge import make_entry_zip, read_ground_truth, write_toy_directory

MARKUP_NAME = '<a href="/x">A</a> &amp; %{x}'
GET_BACKGROUND = "chart => getComputedStyle(chart.querySelector('.main-svg')).backgroundColor"


def draw_every_chart(page):
    charts = page.locator("plotly-chart").all()
    for chart in charts:
        chart.scroll_into_view_if_needed()
        chart.locator(".trace, .hm").first.wait_for(state="attached")
    return len(charts)


@pytest.mark.full_size
def test_report_charts_render_on_the_site_and_in_the_downloaded_file(migrated_site, page, tmp_path):
    site = migrated_site
    directory = write_toy_directory(tmp_path / "toy")
    site.run("load_challenge", directory)
    token = site.create_token("ann", "--join", "toy")
    with site.serve(), site.open_api(token) as api:
        files = {"file": make_entry_zip(read_ground_truth(directory), valid=4, test=20, guess=0.3)}
        fields = {"track": "agnostic", "name": MARKUP_NAME}
        wait_until_scored(
            api, api.post("/challenges/toy/entries", files=files, data=fields).json()["id"]
        )
        page.set_viewport_size({"width": 375, "height": 700})
        page.goto(site.login_link)
        page.get_by_role("button", name="Log in").click()
        page.goto(f"{site.url}/entries/1/")
        page.locator("#charts plotly-chart").first.wait_for()
        assert draw_every_chart(page) == 4  # two against test, and a matrix for each dataset
        page.goto(f"{site.url}/c/toy/report/")
        page.get_by_role("link", name="Download as one file").wait_for()
        assert draw_every_chart(page) == 8
        assert page.evaluate("document.documentElement.scrollWidth") == 375

        chart = page.locator("#methods-compared plotly-chart").first
        chart.locator(".point").hover(force=True)
        assert MARKUP_NAME in chart.locator(".hovertext").text_content()

        with page.expect_download() as download:
            chart.locator("[data-title='Save as SVG']").click(force=True)
        svg = download.value.path().read_text()
        assert all(text in svg for text in ("dBER against test BER: ANT", "Agnostic", "Prior"))
        winner = page.locator("#winners td.number").nth(1).bounding_box()
        assert winner["x"] + winner["width"] <= 375

        light_background = chart.evaluate(GET_BACKGROUND)
        page.emulate_media(color_scheme="dark")
        wait_until(lambda: chart.evaluate(GET_BACKGROUND) != light_background)

        with page.expect_download() as download:
            page.get_by_role("link", name="Download as one file").click()
        download.value.save_as(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    assert draw_every_chart(page) == 8
