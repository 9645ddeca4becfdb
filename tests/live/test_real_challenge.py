"""The five-dataset challenge on its real data, from sign-up to the final ranking, in Chromium."""

import zipfile

import numpy as np
import pytest
from playwright.sync_api import expect
from sklearn.metrics import balanced_accuracy_score

from tests.support.toy_challenge import make_entry_zip, read_ground_truth
from tests.support.wizard_browser import open_submit_page


def submit_entry(page, archive, name, expected_check):
    open_submit_page(page)
    page.check("[name=track][value=agnostic]")
    page.set_input_files("[name=file]", {"name": "e.zip", "mimeType": "", "buffer": archive.read()})
    expect(page.locator("#outcome")).to_contain_text(expected_check, timeout=30_000)
    page.fill("[name=name]", name)
    page.dblclick("#send")
    page.wait_for_selector("table.results")


@pytest.mark.full_size
def test_real_challenge_runs_from_signup_to_final_ranking(alvspk_directory, migrated_site, page):
    site = migrated_site
    truth = read_ground_truth(alvspk_directory)
    site.run("load_challenge", alvspk_directory)
    raise_daily_quota = (
        "c = Challenge.objects.get(); c.settings['rules']['entries_per_day'] = 7; c.save()"
    )
    site.run("shell", "-c", raise_daily_quota)
    with site.serve():
        page.goto(f"{site.url}/c/alvspk/")
        page.click("text=Join this challenge")
        page.fill("[name=username]", "ann")
        for field in ("password1", "password2"):
            page.fill(f"[name={field}]", "a long passphrase")
        page.click("main button")
        page.check("[name=accept]")
        page.click("main button")

        with page.expect_download() as download:
            page.get_by_role("link", name="ada-agnostic.zip", exact=True).click()
        with zipfile.ZipFile(download.value.path()) as ada:
            assert np.loadtxt(ada.open("ADA/ada_train.data")).shape == (4147, 48)
            assert [name for name in ada.namelist() if "labels" in name] == ["ADA/ada_train.labels"]

        for number in range(1, 7):  # each worse than the one before
            expected_check = "would push Try 1 out" if number == 6 else "the entry is complete"
            archive = make_entry_zip(truth, valid=10 * number, test=1000 * number)
            submit_entry(page, archive, f"Try {number}", expected_check)
        submit_entry(page, make_entry_zip(truth, only=["valid"]), "Draft", "incomplete")

        page.click("nav >> text=My entries")
        rows = page.locator("tbody tr").all_inner_texts()
        assert ["One of the last 5" in row for row in rows] == [False, *[True] * 5, False]
        assert ("development" in rows[0], "Pushed out" in rows[-1]) == (True, True)
        expect(page.locator("main")).to_contain_text("0 tries left")
        assert page.goto(f"{site.url}/c/alvspk/ranking/?split=test").status == 403

        site.run("publish_results", "alvspk")
        page.goto(f"{site.url}/c/alvspk/ranking/?dataset=ada")
        expect(page.locator("caption")).to_contain_text("Final ranking")
        expect(page.locator("tbody tr")).to_contain_text(["Try 2"])
        labels = truth["agnostic", "ada", "test"]
        predicted = np.concatenate([-labels[:2000], labels[2000:]])
        displayed_score = float(page.inner_text("td.score").split()[0][:6])
        assert displayed_score == pytest.approx(
            1 - balanced_accuracy_score(labels, predicted), abs=5e-5
        )
