"""The steps of the challenge creation wizard."""

import io
import zipfile

import polars as pl

from challenge.files.dataset_files import write_challenge_directory
from challenge.models import Challenge, StagedFile, User
from tests.support.challenges import make_client, run_queued_tasks
from tests.support.clinic_table import make_clinic_csv
from tests.support.html_forms import Form, get_page_text, make_upload


def make_creator_client():
    return make_client(User.objects.create(username="maker", can_create_challenges=True))


def start_wizard(client, kind):
    return Form.fetch(
        client, client.post("/new/", {"kind": kind}).url, "step" if kind == "tables" else "create"
    )


def follow_job_redirect(client, response):
    assert response.status_code == 302, get_page_text(response)
    run_queued_tasks()
    return client.get(response.url, follow=True)


def make_zip(files):
    """`files` maps each path to a frame, text or bytes."""
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, file in files.items():
            archive.writestr(name, file.write_csv() if isinstance(file, pl.DataFrame) else file)
    return content.getvalue()


def make_uploads(files):
    return [
        make_upload(name, file.write_csv() if isinstance(file, pl.DataFrame) else file)
        for name, file in files.items()
    ]


class Wizard:
    """The wizard for data files, as its owner uses it. `page` is the latest response."""

    def __init__(self, client, *uploads):
        self.client, form = client, start_wizard(client, "tables")
        self.url = form.action
        self._follow(form.submit("add", file=list(uploads)))

    @property
    def text(self):
        return get_page_text(self.page)

    @property
    def form(self):
        return Form(self.client, self.page, "step")

    def open_step(self, step):
        self.page = self.client.get(self.url, {"step": step})
        return self

    def get_value(self, name, file=None):
        return self.form.values.get(self._add_prefix(name, file))

    def change(self, file=None, **values):
        """Change fields of the current step. Those of a dataset or a file need no prefix."""
        changes = {self._add_prefix(name, file): value for name, value in values.items()}
        self.page = self.form.submit(headers={"HX-Request": "true"}, **changes)
        return self

    def advance(self, **values):
        changes = {self._add_prefix(name, None): value for name, value in values.items()}
        self._follow(self.form.submit("next", **changes))
        return self

    def create(self, **details):
        """Accept the remaining suggestions, and return the launch page."""
        self.open_step("details")
        assert self.form.values["step"] == ["details"], self.text
        return follow_job_redirect(
            self.client, self.form.submit("next", **{"title": "T"} | details)
        )

    def _follow(self, response):
        self.page = self.client.get(response.url) if response.status_code == 302 else response

    def _add_prefix(self, name, file):
        names = next(form["names"] for form in self.form.forms if "step" in form["names"])
        files = StagedFile.objects.filter(name=file) if file else StagedFile.objects.all()
        prefixed = (f"table{staged.pk}-{name}" for staged in files)
        return next((each for each in prefixed if each in names), name)


def upload_clinic_table(client):
    """Agree that "ill" and "Ill" are one class."""
    wizard = Wizard(client, make_upload("Clinic 2030.csv", make_clinic_csv()))
    return wizard.open_step("target").change(merge_spellings="on")


def create_draft(client, *uploads, **details):
    """Accept every suggestion, and return the launch page."""
    return Wizard(client, *uploads).create(**details)


def read_written_tables(directory, name=None):
    """Write the only challenge to `directory`, and return a dataset's tables as text."""
    challenge = Challenge.objects.get()
    write_challenge_directory(challenge, directory)
    [dataset] = [each for each in challenge.spec.datasets if name in (None, each.name)]
    paths = [
        *(directory / dataset.data_directory).glob("*.csv"),
        directory / "secret" / dataset.name / "solution.csv",
    ]
    return {path.stem: pl.read_csv(path, infer_schema=False) for path in paths}
