"""A challenge with a scoring program in the test database. Its entries say how the program ends."""

import io

from challenge.models import Entry, Job, ProgramRun
from challenge.usecases.challenges.editing import create_challenge
from challenge.usecases.entries.submission import Upload, submit_as_viewer
from challenge.usecases.people import accounts
from datasets.loader import open_directory
from tests.support.challenges import ChallengeFixture, make_client, run_queued_tasks
from tests.support.html_forms import make_upload
from tests.support.program_challenges import PROGRAM_SETTINGS, write_program_challenge

SCRIPTED_PROGRAM = """
    import json, sys, time

    class ParticipantVisibleError(Exception):
        pass

    split, *truth = open("/app/input/ref/truth.txt").read().split()
    words = open("/app/input/res/answer.txt").read().split()
    action = dict(word.split("=") for word in words if "=" in word).get(split, "")
    predicted = [word for word in words if "=" not in word]
    print("<b>log of</b>", split, *truth)
    hits = [int(a == b) for a, b in zip(truth, predicted)]
    scores = {"accuracy": sum(hits) / len(truth), "errors": len(truth) - sum(hits)}
    if action == "crash" or ("poison" in truth and predicted[0] == "a"):
        sys.exit(f"secret of {split}")
    if action == "reject":
        raise ParticipantVisibleError(f"<i>Rejected</i> on {split}.")
    if action == "nan":
        scores["accuracy"] = float("nan")
    if action == "missing":
        del scores["errors"]
    if action.isdigit():
        time.sleep(int(action))
    json.dump(scores, open("/app/output/scores.json", "w"))
    with open("/app/output/per_example.csv", "w") as file:
        print("id,accuracy", *(f"{i},{hit}" for i, hit in enumerate(hits)), sep="\\n", file=file)
"""
SETTINGS = (
    PROGRAM_SETTINGS.replace('"seeds"', '"toy"', 1)
    .replace("Accuracy (top-1)", "accuracy")
    .replace("[[datasets]]", "[rules]\nentries_per_day = 50\n\n[[datasets]]")
)


def write_scripted_challenge(root, keys="", test="a b c d", source=SCRIPTED_PROGRAM, slug="toy"):
    """Validation expects `a b`. An answer such as `a b test=crash` fails on one split."""
    files = {
        "secret/dev/truth.txt": "valid a b",
        "secret/final/truth.txt": f"test {test}",
        "public/sample_submission.txt": " ".join("x" * len(test.split())),
    }
    settings = SETTINGS.replace('"toy"', f'"{slug}"')
    settings += f'options = {{ file_name = "answer.txt" }}\n{keys}\n'
    return write_program_challenge(root, source, settings, files)


def run_until_idle():
    """`run_queued_tasks`, without waiting for the backoff of a job that polls."""
    run_queued_tasks()
    while Job.objects.filter(status="queued").update(retry_at=None):
        run_queued_tasks()


class ProgramFixture(ChallengeFixture):
    reference_learner = None

    def __init__(self, directory):
        self.directory = directory
        with open_directory(directory) as opened:
            self.slug = opened.spec.slug
            self.organizer = accounts.get_or_create_user(f"{self.slug}-organizer")
            self.organizer.can_upload_programs = True
            self.organizer.save()
            create_challenge(opened, self.organizer)

    def make_zip(self, track="main", valid=0, **_):
        return io.BytesIO(["a b c d", "x b c x", "a x x d"][valid % 3].encode())

    def submit_entry(self, user, track="main", *, name="", **errors):
        return self.submit_text(user, self.make_zip(**errors).read().decode(), name=name)

    def submit_text(self, user, text, score=True, name=""):
        upload = Upload([("answer.csv", io.BytesIO(text.encode()))], name=name)
        entry = submit_as_viewer(self.get_viewer(user), upload)
        if score:
            run_queued_tasks()
        return Entry.objects.get(pk=entry.pk)

    def read_entry(self, user, entry, suffix=""):
        return make_client(user).get(f"/api/v1/entries/{entry.pk}{suffix}").json()

    def upload_correction(self, name, content, user=None):
        """Return the corrections page."""
        client, url = make_client(user or self.organizer), f"/c/{self.slug}/manage/correction/"
        client.post(url, {"file": make_upload(name, content)})
        run_until_idle()
        return client.get(url)


def list_failed_run_ids():
    return list(ProgramRun.objects.filter(status="failed").values_list("pk", flat=True))
