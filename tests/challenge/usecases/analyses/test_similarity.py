from challenge.models import Entry
from tests.support.challenges import make_client, run_queued_tasks

PAGE = "/c/toy/manage/similar-entries/"


def run_comparison(toy):
    organizer = make_client(toy.organizer)
    job = organizer.post(PAGE).url
    run_queued_tasks()
    return organizer.get(job, follow=True)


def test_report_lists_similar_entries_with_error_counts(toy):
    toy.submit_entry(toy.add_participant("ann"), test=40, name="<b>mine</b>")
    toy.submit_entry(toy.add_participant("bob"), test=41, name="also mine")
    page = run_comparison(toy)
    [rows] = page.context["pairs"]
    assert {(row["one"].entrant.name, row["other"].entrant.name) for row in rows} == {
        ("ann", "bob")
    }
    overlap = rows[0]["evidence"].overlap
    assert (overlap.own_errors, overlap.shared, overlap.differing) == (40, 40, 0.01)
    assert "&lt;b&gt;mine" in page.text
    assert "No two entrants sent the same predictions" in page.text


def test_organizer_entry_is_reference_for_identical_entries(toy):
    for user in (toy.add_participant("ann"), toy.add_participant("bob"), toy.organizer):
        toy.submit_entry(user, test=40, name="starter")
    page = run_comparison(toy)
    assert page.context["pairs"] == []
    assert "The same as toy-organizer" in page.text
    assert "ANT, BEE test" in page.text


def test_report_counts_later_entries_and_tolerates_deleted_ones(toy):
    entries = [toy.submit_entry(toy.add_participant(name), test=40) for name in ("ann", "bob")]
    run_comparison(toy)
    toy.submit_entry(toy.add_participant("cy"))
    Entry.objects.filter(pk=entries[0].pk).delete()
    assert "1 more came after that" in make_client(toy.organizer).get(PAGE).text


def test_report_requires_organizer(toy):
    assert "Nothing to compare yet" in make_client(toy.organizer).get(PAGE).text
    ann = make_client(toy.add_participant("ann"))
    assert (ann.get(PAGE).status_code, ann.post(PAGE).status_code) == (404, 404)
    assert not toy.challenge.jobs.exists()
