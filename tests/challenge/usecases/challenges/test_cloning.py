import io
from datetime import UTC, datetime, timedelta

import pytest
from PIL import Image

from challenge.files.dataset_files import write_challenge_directory
from challenge.models import Challenge, Job
from challenge.phases import find_phases
from challenge.usecases.challenges import launch
from challenge.usecases.challenges.deletion import delete_challenge
from challenge.usecases.challenges.editing import configure_challenge
from challenge.usecases.challenges.images import upload_image
from challenge.usecases.challenges.phase_editing import open_phase
from challenge.usecases.people import accounts, members
from challenge.usecases.publication import publishing
from client.errors import InputError
from tests.challenge.api.test_token_scopes import make_token_client
from tests.support.challenges import make_client, run_queued_tasks
from tests.support.phase_site import PhaseFixture

OPENS = datetime(2027, 3, 1, tzinfo=UTC)
SCHEDULE = {
    "opens": OPENS,
    "milestones": [OPENS + timedelta(days=10)],
    "closes": OPENS + timedelta(days=30),
}


@pytest.fixture
def course(make_challenge, time_machine):
    time_machine.move_to(OPENS + timedelta(days=1))
    toy = make_challenge(schedule=SCHEDULE, rules={"team_size": 3}, access={"private": True})
    toy.organizer.can_create_challenges = True
    toy.organizer.save()
    return toy


def post_clone(toy, **fields):
    url = f"/api/v1/challenges/{toy.slug}/clone"
    response = make_client(toy.organizer).post(url, {"new_slug": "next"} | fields)
    assert response.status_code == 201, response.text
    return response.json()


def read_files(challenge, target):
    write_challenge_directory(challenge, target)
    paths = (path for path in target.rglob("*") if path.is_file() and path.suffix != ".toml")
    return {path.relative_to(target).as_posix(): path.read_bytes() for path in paths}


def test_clone_has_the_content_and_none_of_the_people(course, tmp_path):
    Image.new("RGB", (2, 2)).save(image := io.BytesIO(), "png")
    upload_image(course.challenge, None, "plot.png", image.getvalue())
    configure_challenge(course.challenge, None, pages={"Prizes & FAQ": "![](images/plot.png)"})
    course.submit_entry(course.add_participant("ann"))
    source, files = course.challenge, read_files(course.challenge, tmp_path / "source")
    assert "pages/images/plot.png" in files

    assert post_clone(course, shift_days=182)["warnings"] == []
    delete_challenge(course.challenge, None, 1)  # stored files are shared
    clone = Challenge.objects.get()
    assert read_files(clone, tmp_path / "clone") == files
    assert clone.spec.schedule.model_dump(exclude_none=True) == {
        "opens": datetime(2027, 8, 30, tzinfo=UTC),
        "milestones": [datetime(2027, 9, 9, tzinfo=UTC)],
        "closes": datetime(2027, 9, 29, tzinfo=UTC),
    }
    restored = {"slug": "toy", "schedule": source.spec.schedule}
    assert clone.spec.model_copy(update=restored) == source.spec.copy_with_draft(True)
    assert clone.join_code != source.join_code
    assert clone.salt != source.salt
    assert [member.user for member in clone.memberships.all()] == [course.organizer]
    assert not clone.entries.exists()
    assert launch.get_reported_blockers(clone) == []


def test_page_clears_the_dates_and_warns_of_released_labels(course, time_machine):
    client, url = make_client(course.organizer), "/c/toy/manage/clone/"
    assert "were released" not in client.get(url).text
    time_machine.move_to(OPENS + timedelta(days=31))
    publishing.publish_results(course.challenge, None)
    publishing.release_test_labels(course.challenge, None)
    client = make_client(course.organizer)  # the session has expired
    assert "test labels of toy were released" in client.get(url).text
    assert "already a challenge" in client.post(url, {"title": "Next", "slug": "toy"}).text

    job_url = client.post(url, {"title": "Autumn", "slug": "autumn"}).url
    run_queued_tasks()
    assert client.get(job_url).url == "/c/autumn/manage/settings/schedule/"
    clone = Challenge.objects.get(slug="autumn")
    assert (clone.spec.title, clone.published_at, clone.test_labels_released) == (
        "Autumn",
        None,
        False,
    )
    assert clone.spec.schedule.model_dump(exclude_defaults=True) == {}
    with pytest.raises(InputError, match="not ready"):
        launch.launch_challenge(clone, None)
    launch.start_launch_check(clone, None)
    run_queued_tasks()
    assert "has released the labels" in client.get("/c/autumn/manage/launch/").text

    warnings = " ".join(post_clone(course, shift_days=7)["warnings"])
    assert "test labels of toy were released" in warnings
    assert "dates have passed" in warnings


def test_token_for_one_challenge_cannot_clone_it(course, client):
    token = accounts.create_token(course.organizer, "ci", "organize", course.challenge)
    headers = {"Authorization": f"Bearer {token}"}
    response = client.post("/api/v1/challenges/toy/clone", {"new_slug": "next"}, headers=headers)
    assert (response.status_code, Challenge.objects.count()) == (403, 1)


def test_shifted_deadline_keeps_its_local_time_of_day(course):
    closes = datetime.fromisoformat("2027-03-31T23:59:00+02:00")
    course.update_settings(schedule={"closes": closes, "time_zone": "Europe/Berlin"})
    post_clone(course, shift_days=245)
    expected = datetime.fromisoformat("2027-12-01T23:59:00+01:00")
    assert Challenge.objects.get(slug="next").spec.schedule.closes == expected


def test_clones_join_code_is_hidden_from_the_sources_other_organizers_and_tokens(course):
    assistant = accounts.get_or_create_user("assistant")
    members.add_organizer(course.challenge, assistant, course.organizer)
    join_code = post_clone(course)["join_code"]
    url = f"/api/v1/jobs/{Job.objects.get(kind='clone_challenge').pk}"
    limited = make_token_client(course.organizer, "organize", course.challenge)
    clients = [make_client(course.organizer), make_client(assistant), limited]
    assert [join_code in client.get(url).text for client in clients] == [True, False, False]


def get_cloned_times(source, shift_days=364):
    """The opening and closing time of each phase of the clone, moved back again."""
    source.organizer.can_create_challenges = True
    source.organizer.save()
    post_clone(source, shift_days=shift_days)
    schedules = [phase.spec.schedule for phase in find_phases("next")]
    return [[t and t - timedelta(shift_days) for t in (s.opens, s.closes)] for s in schedules]


def test_clone_has_the_schedule_that_closing_by_hand_replaced(course):
    course.update_settings(schedule={"validation_labels": OPENS + timedelta(days=20)})
    publishing.close_challenge(course.challenge, None)
    assert get_cloned_times(course) == [[OPENS, SCHEDULE["closes"]]]
    schedule = Challenge.objects.get(slug="next").spec.schedule
    assert schedule.milestones == [OPENS + timedelta(days=374)]
    assert schedule.validation_labels == OPENS + timedelta(days=384)


@pytest.mark.full_size
@pytest.mark.parametrize("closes", [None, OPENS + timedelta(days=5)])
def test_clone_follows_a_deadline_that_was_set_after_closing_by_hand(course, closes):
    publishing.close_challenge(course.challenge, None)
    course.update_settings(schedule={"closes": closes})
    publishing.close_challenge(course.challenge, None)
    assert get_cloned_times(course) == [[OPENS, closes]]


@pytest.mark.full_size
@pytest.mark.parametrize("is_rescheduled", [False, True])
def test_clone_undoes_the_early_start_of_a_phase(db, tmp_path, is_rescheduled):
    rounds = PhaseFixture(tmp_path)
    rounds.slug, (first, final) = "rounds", rounds.settings["phases"]
    final["top_entrants"] = 3
    rounds.create().publish("development")
    boundary = first["closes"]
    if is_rescheduled:
        boundary -= timedelta(hours=12)
        rounds.update_settings("final", schedule={"opens": boundary})
    open_phase(rounds.get_phase("final"), None)
    assert get_cloned_times(rounds) == [[None, boundary], [boundary, final["closes"]]]
