"""Creating a challenge with a scoring program or a metric file, and editing its metrics."""

import textwrap

import pytest

from challenge.models import Challenge, LaunchCheck, StagedFile, User
from tests.support.challenges import make_client
from tests.support.html_forms import Form, get_page_text, make_upload
from tests.support.program_challenges import write_metric_file_challenge
from tests.support.program_site import SCRIPTED_PROGRAM
from tests.support.programs import needs_sandbox
from tests.support.wizard import (
    Wizard,
    follow_job_redirect,
    make_creator_client,
    make_uploads,
    make_zip,
    start_wizard,
    upload_clinic_table,
)

pytestmark = [needs_sandbox, pytest.mark.django_db]
ROW_COUNT_METRIC = "def score(solution, submission, name):\n    return float(len(submission))\n"


@pytest.fixture
def client():
    user = User.objects.create(username="org", can_create_challenges=True, can_upload_programs=True)
    return make_client(user)


def test_wizard_takes_a_program_and_shows_the_sample_runs(client):
    files = {
        "score.py": textwrap.dedent(SCRIPTED_PROGRAM),
        "dev_reference.zip": make_zip({"dev/truth.txt": "valid a b"}),
        "final_reference.zip": make_zip({"truth.txt": "test a b c d"}),
        "sample_submission.zip": make_zip({"answer.txt": "a x c d"}),
        "inputs.txt": "1 2 3 4",
    }
    url = start_wizard(client, "scoring").submit("add", file=make_uploads(files)).url
    details = {"title": "Seeds", "metric0": "accuracy", "metric1": "errors", "direction1": "lower"}
    details["direction0"] = "higher"
    page = Form.fetch(client, url, "create").submit("create", **details)
    assert "Choose this file's role" in get_page_text(page)

    role = {f"role{StagedFile.objects.get(name='inputs.txt').pk}": "public"}
    page = follow_job_redirect(client, Form.fetch(client, url, "create").submit("create", **role))
    text, challenge = get_page_text(page), Challenge.objects.get()
    assert "0.75" in text
    assert "<b>log of</b> test a b c d" in text
    assert "Ready." in text
    assert [file.path for file in challenge.file_sets.get().manifest.files] == ["inputs.txt"]
    assert [m.higher_is_better for m in challenge.spec.datasets[0].declared_metrics] == [
        True,
        False,
    ]

    Form.fetch(client, "/c/seeds/manage/settings/metrics/").submit(data="errors")
    assert Challenge.objects.get().spec.datasets[0].metrics == ["errors", "accuracy"]


@pytest.mark.full_size
def test_wizard_takes_a_metric_file_that_the_settings_keep(client):
    wizard = upload_clinic_table(client)
    prefix = f"table{StagedFile.objects.get().pk}-"
    upload = {f"{prefix}own_metric_file": make_upload("metric.py", ROW_COUNT_METRIC)}
    assert "Choose whether a higher" in wizard.advance(own_metric_name="rows", **upload).text
    wizard.advance(own_metric_direction="higher")
    assert "Sample entry" in get_page_text(wizard.create())
    challenge = Challenge.objects.get()
    [dataset] = challenge.spec.datasets
    assert dataset.metrics[0] == "rows"
    assert dataset.builtin_metrics
    assert not any(f.path.endswith(".py") for f in challenge.file_sets.get().manifest.files)

    form = Form.fetch(client, "/c/t/manage/settings/metrics/")
    form.submit(**{dataset.name: "accuracy", f"{dataset.name}.others": None})
    assert Challenge.objects.get().spec.datasets[0].metrics == ["accuracy", "rows"]


@pytest.mark.full_size
def test_metric_file_gets_the_further_columns_of_the_solution(client):
    def build_csv(header, ids, format_cells):
        return "\n".join([header, *(f"{index},{format_cells(index)}" for index in ids)])

    def format_solution(index):
        usage = "Public" if index % 3 == 0 else "Private"
        return f"{index * 37 % 101}.5,{index},{index % 7}.25,{usage}"

    test_ids = range(60, 120)
    files = {
        "train.csv": build_csv(
            "Id,price,units", range(60), lambda i: f"{i % 7}.25,{i * 37 % 101}.5"
        ),
        "test.csv": build_csv("Id,price", test_ids, lambda index: f"{index % 7}.25"),
        "solution.csv": build_csv("Id,units,weight,price,Usage", test_ids, format_solution),
        "metric.py": "SECRET_WEIGHT = 3",
    }
    wizard = Wizard(client, *make_uploads(files))
    source = "def score(solution, *_):\n    return solution.weight.max() + solution.price.min()"
    wizard.open_step("target").advance(own_metric_code=source, own_metric_direction="higher")
    wizard.create()

    challenge = Challenge.objects.get()
    [view] = LaunchCheck.objects.get().report["views"]
    assert [run["scores"]["score"] for run in view["runs"]] == [117.25, 119.25]
    assert challenge.spec.datasets[0].target_columns == ["units"]
    assert not any(f.path.endswith(".py") for f in challenge.file_sets.get().manifest.files)


def test_launch_page_says_that_a_program_without_a_sample_is_untested(client):
    files = {
        "score.py": textwrap.dedent(SCRIPTED_PROGRAM),
        "final_reference.zip": make_zip({"truth.txt": "test a b c d"}),
    }
    url = start_wizard(client, "scoring").submit("add", file=make_uploads(files)).url
    response = Form.fetch(client, url, "create").submit(
        "create", title="Seeds", metric0="accuracy", direction0="higher"
    )
    page = follow_job_redirect(client, response)

    assert "Scoring is untested." in get_page_text(page)
    assert "Ready." not in get_page_text(page)
    assert "<table" not in page.text
    assert "you are not told" in get_page_text(client.get("/c/seeds/submit/"))


def test_clearing_a_metric_keeps_the_later_ones(client):
    response = start_wizard(client, "scoring").submit("add", metric2="mae")
    Form.fetch(client, response.url, "create").submit("add", metric3="cost")
    Form.fetch(client, response.url, "create").submit("add", metric2="")
    assert 'name="metric3" value="cost"' in client.get(response.url).text


def test_wizard_refuses_programs_without_the_permission(tmp_path):
    client = make_creator_client()
    assert client.post("/new/", {"kind": "scoring"}).status_code == 403
    assert "metric of your own" not in upload_clinic_table(client).text
    root = write_metric_file_challenge(tmp_path)
    files = {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*.*")}
    response = start_wizard(client, "folder").submit(
        "create", file=make_upload("a.zip", make_zip(files))
    )
    assert "cannot upload scoring programs" in get_page_text(follow_job_redirect(client, response))
    assert not Challenge.objects.exists()
