"""The preview names every example and every rank that a correction changes."""

import random
import re
from itertools import product

from challenge.files.stored_predictions import delete_entry_files
from challenge.usecases.corrections import rescoring
from tests.support.challenges import make_client
from tests.support.html_forms import Form, get_page_text
from tests.support.wizard import follow_job_redirect

URL = "/c/toy/manage/correction/"


def preview_flipped_rows(toy, client, row_count, splits=("test",)):
    """Flip the first `row_count` labels of ANT in the agnostic track's order."""
    paths = [toy.directory / f"secret/agnostic/ant_{split}.order" for split in splits]
    numbers = [number for path in paths for number in path.read_text().split()[:row_count]]
    form = Form.fetch(client, URL, "rows")
    return follow_job_redirect(client, form.submit(dataset="ant", rows="\n".join(numbers)))


def test_preview_reports_new_dataset_winner_when_overall_ranks_stay(make_challenge):
    toy = make_challenge(rules={"overall": "mean"})
    toy.submit_entry(toy.add_participant("ann"), test={"ant": 0, "bee": 0})
    toy.submit_entry(toy.add_participant("bob"), test={"ant": 4, "bee": 30})
    text = get_page_text(preview_flipped_rows(toy, make_client(toy.organizer), 4))
    assert "Test, agnostic track, ANT First: ann → bob." in text
    assert "track, overall" not in text
    assert "No rank changes in any table" not in text


def test_preview_reports_rank_changes_among_one_entrants_entries(toy):
    ann = toy.add_participant("ann")
    toy.submit_entry(ann, test={"ant": 0, "bee": 0})
    toy.submit_entry(ann, test={"ant": 4, "bee": 0})
    text = get_page_text(preview_flipped_rows(toy, make_client(toy.organizer), 4))
    assert "Test, agnostic track, ANT No entrant changes rank. 2 entries change rank" in text


def test_preview_equals_difference_between_leaderboards(toy):
    rng, client = random.Random(1), make_client(toy.organizer)
    for name, track in zip("abcdef", ["agnostic", "prior"] * 3, strict=True):
        errors = {s: {d: rng.randrange(12) for d in ("ant", "bee")} for s in ("valid", "test")}
        toy.submit_entry(toy.add_participant(name), track, **errors)

    def get_ranks():
        tables = product(["valid", "test"], ["agnostic", "prior"], ["", "ant", "bee"])
        return {
            (split, track, dataset or "overall", row["entrant"]): row["place"]
            for split, track, dataset in tables
            for row in toy.get_leaderboard(toy.organizer, split=split, track=track, dataset=dataset)
        }

    before, shown = get_ranks(), {}
    preview = preview_flipped_rows(toy, client, 15, ["valid", "test"])
    for section in re.split("(?=(?:Validation|Test), )", get_page_text(preview))[1:]:
        split, track, dataset = re.match(r"(\w+), (\w+) track, (\w+)", section.lower()).groups()
        for name, old, new in re.findall(r"([a-f])(\d) → (\d)", section):
            shown[split[:5], track, dataset, name] = (int(old), int(new))
    rescoring.apply_correction(toy.challenge, toy.organizer)
    expected = {key: (before[key], new) for key, new in get_ranks().items() if before[key] != new}
    assert shown == expected
    assert [len({key[index] for key in expected}) for index in range(3)] == [2, 2, 2]


def test_preview_reports_failed_rescoring_and_makes_no_claim_about_ranks(toy):
    entry = toy.submit_entry(toy.add_participant("ann"))
    delete_entry_files(entry.file.name)
    text = get_page_text(preview_flipped_rows(toy, make_client(toy.organizer), 4))
    assert "Scoring with the correction failed, so the correction cannot be applied" in text
    assert f"entry {entry.pk} is missing or unreadable" in text
    assert "No rank changes" not in text
    assert "No entrant has a rank" not in text


def test_preview_pages_through_every_changed_label(toy):
    toy.submit_entry(toy.add_participant("ann"))
    client = make_client(toy.organizer)
    pages = [preview_flipped_rows(toy, client, 70), client.get(URL, {"page": 2})]
    shown = [n for page in pages for n in re.findall(r'<th scope="row"[^>]*>(\d+)<', page.text)]
    expected = (toy.directory / "secret/agnostic/ant_test.order").read_text().split()[:70]
    assert shown == sorted(expected, key=int) * 2  # once for each track
    assert "No rank changes in any table" in get_page_text(pages[0])
