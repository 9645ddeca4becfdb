"""An organizer and a participant, each in a browser, from a messy table to published results."""

import polars as pl
import pytest
from playwright.sync_api import expect

from tests.support.clinic_table import is_ill, make_clinic_csv
from tests.support.servers import open_browser_page
from tests.support.wizard_browser import (
    continue_to,
    download_file,
    log_in,
    open_submit_page,
    upload_files,
)


def make_file_payload(name, content):
    return {"name": name, "mimeType": "text/csv", "buffer": content}


@pytest.mark.full_size
def test_messy_table_goes_through_the_wizard_to_published_results(migrated_site):
    site = migrated_site
    with site.serve(), open_browser_page(timezone_id="Asia/Tokyo") as page:
        log_in(page, site.login_link)
        invitation_url = create_and_launch_challenge(page, site)
        link = invitation_url.partition("join/")[0]

        participant_page = page.context.browser.new_context().new_page()
        join_and_submit(participant_page, invitation_url)
        assert participant_page.goto(f"{link}ranking/?split=test").status == 403

        page.get_by_role("link", name="Review", exact=True).click()
        expect(page.get_by_text("The challenge runs until 2090-05-01 23:59 AoE")).to_be_visible()
        page.get_by_label("Stop taking entries at once").check()
        page.get_by_role("button", name="Close the challenge").click()
        page.get_by_label("I have reviewed the ranking").check()
        page.get_by_role("button", name="Publish the results").click()
        page.wait_for_url("**/ranking/")

        participant_page.goto(f"{link}ranking/")
        expect(participant_page.locator("caption")).to_contain_text("Final ranking")
        row = participant_page.locator("table.board tbody tr")
        expect(row.locator("td").first).to_have_text("1")
        expect(row.locator(".name > span")).to_have_text("You ann")
        expect(row.locator(".score")).to_contain_text("1.0000")  # accuracy, which ranks


def create_and_launch_challenge(page, site):
    upload_files(page, site, make_file_payload("clinic.csv", make_clinic_csv()))
    expect(page.get_by_text("Line 1 is above the header")).to_be_visible()
    continue_to(page, "target")
    page.get_by_label("Target", exact=True).select_option("Weight")
    expect(page.get_by_label("Task type")).to_have_value("regression")
    page.get_by_label("Target", exact=True).select_option("Outcome")
    page.get_by_label("Merge classes").check()
    expect(page.get_by_label("Positive class")).to_have_value("ill")
    page.get_by_label("Ranked by").select_option("accuracy")
    continue_to(page, "splits")
    continue_to(page, "columns")
    page.get_by_role("group", name="Leave out").get_by_label("Name").check()
    expect(page.get_by_role("columnheader", name="Name")).to_have_count(0)
    page.get_by_role("group", name="Publish even so").get_by_label("Dose").check()
    continue_to(page, "details")
    page.get_by_label("Title").fill("Who is ill?")
    expect(page.get_by_label("Time zone")).to_have_value("Asia/Tokyo")
    page.get_by_label("Time zone").select_option(label="Anywhere on Earth (AoE, UTC−12)")
    page.get_by_label("Closes").fill("2090-05-01T23:59")
    page.get_by_role("button", name="Create the draft").click()

    page.wait_for_url("**/manage/launch/")
    expect(page.get_by_text("The column 'Billed' is left out")).to_be_visible()
    page.get_by_role("link", name="Settings").click()
    page.get_by_role("link", name="Schedule").click()
    expect(page.get_by_label("Closes")).to_have_value("2090-05-01T23:59")
    page.get_by_label("Opens").fill("2020-01-01T10:00")
    page.get_by_label("Time zone").select_option("UTC")
    expect(page.get_by_label("Opens")).to_have_value("2020-01-01T10:00")
    expect(page.get_by_label("Closes")).to_have_value("2090-05-02T11:59")
    page.get_by_label("Opens").fill("")
    page.get_by_label("Time zone").select_option("Etc/GMT+12")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Nothing was changed.")).to_be_visible()

    page.get_by_role("link", name="Launch check", exact=True).click()
    expect(page.get_by_text("The column 'Dose' of test.csv reveals")).to_be_visible()
    page.get_by_label("Launch although").check()
    page.get_by_role("button", name="Launch the challenge").click()
    return page.locator(".share").inner_text()


def join_and_submit(page, link):
    page.goto(link)
    page.get_by_role("button", name="Create an account").click()
    page.fill("[name=username]", "ann")
    for name in ("password1", "password2"):
        page.fill(f"[name={name}]", "a long pass phrase")
    page.get_by_role("main").get_by_role("button").click()
    page.get_by_label("I accept the rules").check()
    page.get_by_role("main").get_by_role("button").click()
    rows = pl.read_csv(download_file(page, "test.csv"))
    assert rows.columns == ["id", "Ward", "Dose", "Weight"]
    outcome = pl.when(is_ill(pl.col("Dose"))).then(pl.lit("ill")).otherwise(pl.lit("well"))
    content = rows.select("id", Outcome=outcome).write_csv().encode()
    open_submit_page(page)
    page.set_input_files("input[type=file]", make_file_payload("submission.csv", content))
    page.get_by_role("button", name="Submit", exact=True).click()
    page.wait_for_url("**/entries/*/")
    page.locator(".tag.counted").wait_for()
