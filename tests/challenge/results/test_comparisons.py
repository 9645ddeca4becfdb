import csv
import io

import polars as pl
import pytest
from scipy import stats

from challenge.models import Entrant
from challenge.usecases.changes import lock_for_change
from challenge.usecases.entries.reference_entries import submit_baseline
from challenge.usecases.entries.submission import Upload
from challenge.usecases.publication import publishing
from tests.support.challenges import make_client, refresh_report, run_queued_tasks
from tests.support.table_site import API_URL, TableFixture

PAGE_URLS = ["", "pair/", "heat-map.csv", "significance.tex"]


def create_site(directory, task, metrics, row_count):
    """The test split has 2 regions and 20 households."""
    return TableFixture.create(
        directory / "tables",
        task,
        row_counts={"train": 20, "valid": 20, "test": row_count},
        dataset={"metrics": metrics, "slice_columns": ["region", "household"]},
    )


def request_pair(user, first, second):
    return make_client(user).get(f"{API_URL}/comparison", {"first": first.pk, "second": second.pk})


def assert_close_to_scipy(result, first, second):
    expected = stats.ttest_rel(first["error"], second["error"])
    low, high = expected.confidence_interval()
    assert result["difference"] == pytest.approx((low + high) / 2, abs=0.001)
    assert result["interval"] == pytest.approx([low, high], abs=0.03 * (high - low))
    assert stats.norm.isf(result["p_value"] / 2) == pytest.approx(
        stats.norm.isf(max(expected.pvalue, 1e-6) / 2), abs=0.15
    )


def test_published_comparisons_agree_with_scipy(db, tmp_path):
    site, entries, errors = create_site(tmp_path, "regression", ["mae", "rmse"], 1100), [], []
    for seed, (name, bias) in enumerate({"ann": 3, "bob": 3.03, "cy": 4}.items()):
        rows = site.tables.get_solution()
        rows = rows.with_columns(error=stats.norm(bias, 0.8).rvs(len(rows), seed))
        frame = rows.select("id", pl.col("target") + pl.col("error"))
        entries.append(site.submit_frame(site.add_participant(name), frame))
        errors.append(rows.filter(split="test").with_columns(pl.col("error").abs()))
    site.publish_results()
    ann, bob, cy = entries
    comparison = request_pair(None, ann, bob).json()
    mae, rmse = comparison["overall"]
    assert (mae["metric"], rmse["metric"], rmse["missing_reason"]) == ("mae", "rmse", None)
    assert_close_to_scipy(mae, *errors[:2])
    north, south, *households = comparison["slices"]
    assert_close_to_scipy(north, *(each.filter(region="north") for each in errors[:2]))
    smaller = min(north, south, key=lambda result: result["p_value"])
    assert smaller["adjusted_p_value"] == pytest.approx(2 * smaller["p_value"], rel=0.01)
    assert {(h["interval"], h["missing_reason"]) for h in households} == {(None, "few_examples")}
    assert request_pair(None, ann, ann).json()["overall"][0]["missing_reason"] == "no_variation"

    anonymous = make_client(None)
    page = anonymous.get("/c/tables/compare/pair/", {"first": cy.pk}).text
    assert "B is significantly better (MAE, p &lt; 0.001)." in page
    assert "<em>Too few examples.</em>" in page

    pairs = anonymous.get(f"{API_URL}/significance").json()["pairs"]
    assert [(p["first"], p["second"]) for p in pairs] == [
        (ann.pk, bob.pk),
        (ann.pk, cy.pk),
        (bob.pk, cy.pk),
    ]
    assert pairs[0]["result"] == mae | {"adjusted_p_value": mae["p_value"]}
    refresh_report("tables")
    for url in ("compare/significance.csv", "report/significance-churn-main.csv"):
        text = anonymous.get(f"/c/tables/{url}").getvalue().decode()
        assert list(csv.reader(io.StringIO(text))) == [
            ["Entry", "1", "2"],
            ["1. ann", "", ""],
            ["2. bob", str(mae["p_value"]), ""],
            ["3. cy", "3e-06", "3e-06"],
        ]


def test_comparisons_reveal_nothing_that_is_hidden(db, tmp_path):
    site = create_site(tmp_path, "binary", ["accuracy"], 201)
    users = {name: site.add_participant(name) for name in ("ann", "bob", "cy")}
    frames = [site.tables.make_submission(test=count) for count in (10, 30, 50)]
    ann, bob, cy = map(site.submit_frame, users.values(), frames, strict=True)
    organizer, anonymous = make_client(site.organizer), make_client(None)
    assert "Compute the tests" in organizer.get("/c/tables/compare/").text
    organizer.post("/c/tables/manage/resample/")
    run_queued_tasks()
    assert "Compute the tests" not in organizer.get("/c/tables/compare/").text
    assert len(request_pair(site.organizer, ann, bob).json()["slices"]) == 22
    assert request_pair(users["ann"], ann, bob).status_code == 403

    with lock_for_change(site.challenge.pk, cy):
        Entrant.objects.filter(pk=cy.entrant_id).update(disqualified_for="Copying")
    Entrant.objects.filter(pk=ann.entrant_id).update(pseudonym="R&D_1")
    site.update_settings(access={"pseudonyms": True})
    site.publish_results()
    row_counts = [each["row_count"] for each in request_pair(None, ann, bob).json()["slices"]]
    assert (min(row_counts) >= 10, len(row_counts) < 22) == (True, True)
    assert request_pair(None, ann, cy).status_code == 404
    own = request_pair(users["cy"], ann, cy).json()
    assert (own["overall"][0]["missing_reason"], own["slices"]) == ("not_counted", [])

    late = site.submit_frame(users["ann"], frames[-1])
    organizer.post("/c/tables/manage/resample/")
    run_queued_tasks()
    comparison = request_pair(users["ann"], late, ann).json()
    result = comparison["overall"][0]
    assert (result["interval"], result["p_value"], comparison["slices"]) == (None, None, [])
    assert result["first"] == round(151 / 201, 4)
    listed = anonymous.get(f"{API_URL}/significance").json()["entries"]
    assert [each["entry"] for each in listed] == [ann.pk, bob.pk]

    texts = [anonymous.get(f"/c/tables/compare/{url}").getvalue().decode() for url in PAGE_URLS]
    assert not [text for text in texts if ". ann" in text or "bob" in text]
    assert r"1. R\&D\_1 &" in texts[-1]
    assert r"\cellcolor{cyan!32}\textbf{\textless{}.001}" in texts[-1]
    refresh_report("tables")
    assert "bob" not in organizer.get("/c/tables/report/").text


def test_overall_mean_is_tested_but_overall_rank_is_not(toy):
    first, second = (
        toy.submit_entry(toy.add_participant(name), test=errors)
        for name, errors in [("ann", 10), ("bob", 30)]
    )
    organizer, url = make_client(toy.organizer), "/api/v1/challenges/toy"
    response = organizer.get(f"{url}/significance")
    assert (response.status_code, "Choose a dataset from: ant, bee" in response.text) == (422, True)
    assert "Entries by dataset" in organizer.get("/c/toy/compare/").text
    toy.update_settings(rules={"overall": "mean"})
    publishing.publish_results(toy.challenge, None)
    run_queued_tasks()
    response = organizer.get(f"{url}/comparison", {"first": first.pk, "second": second.pk})
    mean, *datasets = (each for each in response.json()["overall"] if each["metric"] != "auc")
    assert mean["difference"] == pytest.approx(sum(each["difference"] for each in datasets) / 2)
    widths = [each["interval"][1] - each["interval"][0] for each in (mean, *datasets)]
    assert widths[0] == pytest.approx(widths[1] / 2**0.5, rel=0.07)


def test_invalid_parameter_is_rejected(toy):
    organizer = make_client(toy.organizer)
    for query in ["first=x", "limit=1", "limit=99", "entries=x", "dataset=x", "track=x"]:
        assert organizer.get(f"/c/toy/compare/pair/?{query}").status_code == 422
    for query, status in [
        ("first=1", 422),
        (f"first=1&second={2**70}", 422),
        ("first=7&second=8", 404),
    ]:
        assert organizer.get(f"/api/v1/challenges/toy/comparison?{query}").status_code == status


def test_reference_entry_takes_no_number_from_the_winner(toy):
    for name, errors in [("ann", 20), ("bob", 40)]:
        toy.submit_entry(toy.add_participant(name), test=errors)
    submit_baseline(
        toy.challenge, "logistic", Upload([("e.zip", toy.make_zip(test=5))], track="agnostic")
    )
    run_queued_tasks()
    publishing.publish_results(toy.challenge, None)
    run_queued_tasks()
    response = make_client(None).get("/c/toy/compare/significance.csv", {"dataset": "ant"})
    headings, *rows = csv.reader(io.StringIO(response.getvalue().decode()))
    assert headings == ["Entry", "R1", "1"]
    assert [row[0].partition(".")[0] for row in rows] == ["R1", "1", "2"]
