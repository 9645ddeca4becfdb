"""The expected files follow Canvas's gradebook_importer.rb and Moodle's CSV grade importer."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from challenge.results.grading import GradingOptions, compute_fractions
from challenge.usecases.challenges.editing import configure_challenge
from challenge.usecases.people import accounts, entrants, rosters
from client.errors import InputError
from datasets.rules import build_ranking_rules
from datasets.spec import parse_spec
from tests.support.challenges import make_client, run_queued_tasks

CANVAS_HEADER = "Student,ID,SIS User ID,SIS Login ID,Section,Toy challenge"
CANVAS_POINTS = "Points Possible,,,,,100.00"


@pytest.fixture
def course(make_challenge):
    return make_challenge(datasets=[{"name": "ant", "metrics": ["ber"]}])


def enrol_class(course, roster):
    """The first student has a test BER of 0.1, and so has a participant off the roster."""
    course.submit_entry(course.add_participant("guest"), test=10)
    file = SimpleUploadedFile("roster.csv", roster.encode())
    response = make_client(course.organizer).post("/api/v1/challenges/toy/roster", {"file": file})
    assert response.status_code == 200, response.text
    ann = accounts.get_or_create_user("ann")
    rosters.claim_roster_row(course.challenge, course.challenge.students.first().key, ann)
    return course.submit_entry(ann, test=10)


def read_gradebook(course, **query):
    """The page and the API must agree."""
    client = make_client(course.organizer)
    content = client.get("/api/v1/challenges/toy/gradebook", query).getvalue()
    assert content == client.get("/c/toy/manage/course/grades.csv", query).getvalue()
    return content.decode().splitlines()


@pytest.mark.parametrize(
    ("roster", "expected"),
    [
        (  # Canvas's export, with a student who has no SIS id
            "Student,ID,SIS User ID,SIS Login ID,Section,Quiz (7)\n,,,,,Manual Posting\n"
            '    Points Possible,,,,,10.00\n"One, Ann",11,0071,aone,A,9\n"Two, Bob",12,,btwo,B,\n'
            '"Student, Test",99,,5f3c,A,\n',
            ['"One, Ann",11,0071,aone,A,100.00', '"Two, Bob",12,,btwo,B,'],
        ),
        (  # exported without the permission to read SIS data
            'Student,ID,Section\n"One, Ann",11,A\n"Two, Bob",12,B\n',
            ['"One, Ann",11,,,A,100.00', '"Two, Bob",12,,,B,'],
        ),
        (  # a registrar's list: its ids are not Canvas's own
            "Name,ID,Email\nAnn One,11,a@example.edu\n=Bob,12,\n",
            ["Ann One,,11,a@example.edu,,100.00", "'=Bob,,12,,,"],
        ),
    ],
)
def test_canvas_gets_each_identifier_in_its_own_column(course, roster, expected):
    enrol_class(course, roster)
    assert read_gradebook(course, format="canvas") == [CANVAS_HEADER, CANVAS_POINTS, *expected]


def test_links_of_a_canvas_roster_have_login_ids(course):
    enrol_class(course, "Student,ID,SIS Login ID,Section\nAnn,11,aone,A\nBob,12,btwo,A\n")
    response = make_client(course.organizer).get(reverse("roster_links", args=["toy"]))
    header, row = response.getvalue().decode("utf-8-sig").splitlines()
    assert (header, row[-5:]) == ("name,email,student_id,link,login_id", ",btwo")


def test_canvas_heading_is_not_taken_for_an_assignment_id(course):
    enrol_class(course, "Name,ID\nAnn One,11\n")
    spec = course.challenge.spec.model_copy(update={"title": "Toy (2027)"})
    configure_challenge(course.challenge, None, spec)
    assert read_gradebook(course, format="canvas")[0].endswith(",Section,toy")
    options = {"assignment": "Lab (7)", "points": 20, "zero_score": 0.5, "full_score": 0}
    header, points, row = read_gradebook(course, format="canvas", **options)
    assert [line.split(",")[-1] for line in (header, points, row)] == ["Lab (7)", "20.00", "16.00"]


def test_moodle_gets_only_identifiers_that_every_student_has(course):
    entry = enrol_class(
        course,
        '"First name","Last name","ID number",Institution,Department,"Email address"\n'
        "Ann,One,71,,,a@example.edu\nBob,Two,,,,b@example.edu\n",
    )
    assert read_gradebook(course, format="moodle") == [
        "Email address,Full name,Toy challenge",
        "a@example.edu,Ann One,100.00",
        "b@example.edu,Bob Two,-",
    ]
    entrants.set_disqualified(entry.entrant, True, "Copied", None)
    run_queued_tasks()
    assert read_gradebook(course, format="moodle")[1] == "a@example.edu,Ann One,-"


def test_roster_that_cannot_be_matched_is_reported(course):
    client, url = make_client(course.organizer), "/api/v1/challenges/toy/gradebook?format=moodle"
    assert "Import a roster first" in client.get(url).text
    enrol_class(course, "Name,Student ID,Email\nAnn One,,a@example.edu\nBob Two,12,\n")
    assert "Bob Two has no address" in client.get(url).text


def test_last_student_on_several_datasets_is_graded_by_scores(make_challenge):
    course = make_challenge(datasets=[{"name": n, "metrics": ["ber"]} for n in ("ant", "bee")])
    enrol_class(course, "Name,ID\nAnn One,11\nBob Two,12\n")
    bob = accounts.get_or_create_user("bob")
    rosters.claim_roster_row(course.challenge, course.challenge.students.last().key, bob)
    course.submit_entry(bob, test=20)
    for query, expected in [({}, "88.89"), ({"min_percent": 95}, "95.00")]:
        rows = read_gradebook(course, format="canvas", **query)[2:]
        assert [row.split(",")[-1] for row in rows] == ["100.00", expected]  # 0.8 / 0.9


def compute_for_metrics(metrics, rows, overall="relative_rank", **options):
    tasks = {"auc": "binary", "ber": "binary", "rmse": "regression", "r2": "regression"}
    datasets = [{"name": f"d{i}", "task": tasks[m], "metrics": [m]} for i, m in enumerate(metrics)]
    settings = {"slug": "a", "title": "A", "datasets": datasets, "rules": {"overall": overall}}
    rules = build_ranking_rules(parse_spec(settings))
    return compute_fractions(rows, rules, "test", GradingOptions(**options))


@pytest.mark.parametrize(
    ("metric", "options", "scores", "expected"),
    [
        ("auc", {}, [0.5, 0.4, 0.1, None], [1, 0.8, 0.6, 0.6]),
        ("auc", {"zero_score": 0.5, "full_score": 0.9}, [1, 0.7, 0], [1, 0.5, 0]),
        ("auc", {"zero_score": 0.5, "full_score": 0.9, "min_percent": 50}, [0.8, 0], [0.75, 0.5]),
        ("ber", {}, [0, 0.1, 0.5], [1, 0.9, 0.6]),
        ("r2", {}, [0.8, 0.6, -3.2], [1, 0.75, 0.6]),
        ("r2", {}, [-0.4, -0.5], [1, 0.8]),
        ("rmse", {}, [20, 25, 80], [1, 0.8, 0.6]),
        ("rmse", {"min_percent": 0}, [20, 80], [1, 0.25]),
        ("rmse", {}, [0, 8, 80], [1, 0.9, 0.6]),
        ("rmse", {}, [0, 0], [1, 1]),
        ("rmse", {}, [], []),
        ("rmse", {"zero_score": 100, "full_score": 0}, [20, 180], [0.8, 0]),
    ],
)
def test_better_score_gets_more_points(metric, options, scores, expected):
    rows = [[score] for score in scores]
    assert compute_for_metrics([metric], rows, **options) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("metrics", "options", "rows", "expected"),
    [
        (["auc", "rmse"], {}, [[0.8, 20], [0.72, 25]], [1, 0.85]),
        (["auc", "rmse"], {"overall": "mean_rank"}, [[0.8, 25], [0.72, 20]], [0.9, 0.95]),
        (["rmse"] * 2, {"overall": "mean"}, [[1, 7], [4, 1], [1, None]], [0.625, 1, 0.6]),
        (["rmse"] * 2, {"overall": "sum", "zero_score": 10, "full_score": 0}, [[1, 2]], [0.7]),
        (["rmse"] * 2, {"zero_score": 10, "full_score": 0}, [[1, 2]], [0.85]),
    ],
)
def test_several_datasets_are_graded_by_scores(metrics, options, rows, expected):
    assert compute_for_metrics(metrics, rows, **options) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("metrics", "options", "expected"),
    [
        (["rmse"], {"zero_score": 9}, "both no points and all points"),
        (["rmse"], {"zero_score": 0, "full_score": 9}, "A lower score is better"),
        (["rmse"] * 2, {"zero_score": 0, "full_score": 9}, "A lower score is better"),
        (["auc"] * 2, {"zero_score": 1, "full_score": 0}, "A higher score is better"),
        (["auc", "ber"], {"zero_score": 0, "full_score": 1}, "different metrics"),
    ],
)
def test_incomplete_or_reversed_scale_is_rejected(metrics, options, expected):
    with pytest.raises(InputError, match=expected):
        compute_for_metrics(metrics, [[1] * len(metrics)], **options)
