"""For every task type, neither the test labels nor which rows are public changes any response.

Validation scores legitimately depend on which rows are public. So every row has a twin with the
same label and, in every upload, the same prediction. Exchanging twins between the splits keeps
every validation score, and all responses must then be equal, byte for byte.
"""

import shutil
from functools import partial

import numpy as np
import polars as pl
import pytest

from challenge.models import Entry
from challenge.usecases.entries.submission import Upload, submit_as_viewer
from datasets.loader import open_directory
from datasets.recipes import build_recipe
from scoring.tasks import TASKS
from tests.support import secrecy
from tests.support.challenges import ChallengeFixture, make_client, run_queued_tasks
from tests.support.html_forms import make_upload
from tests.support.populated_site import roll_back_changes
from tests.support.sequence_sources import write_sources
from tests.support.table_datasets import write_table_challenge
from tests.support.task_samples import (
    change_variants,
    load_samples,
    make_examples,
    write_sample_challenge,
)

PAIR_COUNT = 60
TABLE_TASKS = [name for name, task in TASKS.items() if task.supports_tables and not task.is_native]
SAMPLES = load_samples()
OUTLIERS = {"multiclass": "elk", "regression": 1e6}  # private labels unlike any public one
PROBABILITY_METRICS = {"binary": ["auc", "brier"], "multiclass": ["log_loss", "accuracy"]}


class FixedUploadFixture(ChallengeFixture):
    """Sends `uploads` in turn, whatever errors are requested."""

    def __init__(self, directory, uploads, reference_learner="majority"):
        with open_directory(directory) as opened:
            super().__init__(directory, (opened, {}))
        self.uploads, self.reference_learner = uploads, reference_learner

    def make_zip(self, track=None, valid=0, **errors):
        return make_upload("entry", self.uploads[valid % len(self.uploads)])

    def submit_entry(self, user, track=None, *, name="", **errors):
        upload = Upload([("entry", self.make_zip(**errors).file)], name=name)
        entry = submit_as_viewer(self.get_viewer(user), upload)
        run_queued_tasks()
        return Entry.objects.get(pk=entry.pk)


class TwinChallenge:
    """Two directories. The second has other public rows, private labels, slices and row order."""

    def __init__(self, root, task, **options):
        keys = {"slice_columns": ["region"]} | options.pop("dataset", {})
        self.learner = "majority" if options.get("has_train", True) else None
        row_counts = {"train": 120, "valid": PAIR_COUNT, "test": PAIR_COUNT}
        self.tables = write_table_challenge(
            root / "one", task, row_counts=row_counts, dataset=keys, slug="toy", **options
        )
        self.public_ids, private_ids = (
            self.tables.get_solution(s)["id"] for s in ("valid", "test")
        )
        self.twin_ids = dict(zip(self.public_ids, private_ids, strict=True))
        solution = self.add_twins(self.tables.get_solution("valid"))
        is_public = np.arange(2 * PAIR_COUNT) < PAIR_COUNT
        is_exchanged = np.tile(np.arange(PAIR_COUNT) % 2 == 0, 2)
        self.directories = [root / "one", shutil.copytree(root / "one", root / "other")]
        self.write_solution(root / "one", solution, is_public)

        is_public = is_public != is_exchanged
        rng, targets = np.random.default_rng(0), self.tables.target_columns
        order = np.arange(len(solution))
        order[~is_public] = rng.permutation(order[~is_public])
        solution = solution.with_columns(
            *solution[order].select(targets), pl.col("region").shuffle(seed=0)
        )
        if outlier := OUTLIERS.get(task):
            solution[int(is_public.argmin()), "target"] = outlier
        self.write_solution(root / "other", solution.reverse(), is_public[::-1])

    def add_twins(self, frame):
        """The public rows of `frame`, followed by a copy of them with their twins' ids."""
        rows = self.public_ids.to_frame().join(frame, "id", maintain_order="left")
        return pl.concat([rows, rows.with_columns(pl.col("id").replace_strict(self.twin_ids))])

    def write_solution(self, root, solution, is_public):
        usage = pl.Series("Usage", np.where(is_public, "Public", "Private"))
        columns = ["id", *self.tables.target_columns, "region"]
        solution.select(*columns, usage).write_csv(root / "secret/solution.csv")

    def make_entries(self, has_probabilities=False):
        frames = [
            self.tables.make_probabilities(seed)
            if has_probabilities
            else self.tables.make_submission(valid=5 * seed)
            for seed in range(3)
        ]
        if self.tables.task == "regression":  # a wild value, which is clipped at scoring
            frames[0] = frames[0].with_columns(target=pl.col("target") * 1000)
        return [self.add_twins(frame) for frame in frames]

    def find_differing_urls(self, has_probabilities=False, **options):
        entries = self.make_entries(has_probabilities)
        uploads = [frame.write_csv() for frame in entries]
        probes = [frame.write_csv() for frame in make_probes(entries[0])]
        create_fixture = partial(
            FixedUploadFixture, uploads=uploads, reference_learner=self.learner
        )
        return secrecy.find_differing_urls(
            create_fixture, self.directories, uploads=probes, **options
        )


def make_probes(entry):
    """Invalid files, whose errors are in rows that are public in only one of the directories."""
    column = entry[:, 1].cast(pl.String)
    return [
        entry[:PAIR_COUNT],
        entry[1:],
        pl.concat([entry, entry[:3]]),
        entry.with_columns(entry["id"].clone().scatter([0, 1], ["x", "y"])),
        *(entry.with_columns(column.clone().scatter([0, 1], text)) for text in ("", "-1e9", "elk")),
    ]


@pytest.mark.parametrize("task", TABLE_TASKS)
@pytest.mark.full_size
def test_hidden_labels_split_and_slices_change_no_response(db, tmp_path, task):
    keys = {"metrics": PROBABILITY_METRICS[task]} if task in PROBABILITY_METRICS else {}
    # Without these files, the site generates the sample and has no public bounds.
    files = {"has_sample": task == "multiclass", "has_train": task != "regression"}
    twins = TwinChallenge(tmp_path, task, dataset=keys, **files)
    assert twins.find_differing_urls(has_probabilities=bool(keys)) == set()


@pytest.mark.full_size
@pytest.mark.parametrize("task", SAMPLES)
def test_hidden_targets_split_and_slices_change_no_response_for_native_tasks(db, tmp_path, task):
    """Twins are adjacent, because ties between boxes are broken by the order of their images."""
    sample, examples = SAMPLES[task], make_examples(2 * PAIR_COUNT)
    examples = [(number, examples[i - i % 2][1]) for i, (number, _) in enumerate(examples)]
    indices = np.arange(len(examples))
    is_public, is_other_public = indices % 2 == 0, np.isin(indices % 4, [0, 3])
    versions = {
        "one": (examples, is_public, indices % 2),
        "other": (
            change_variants(examples, indices[~is_other_public]),
            is_other_public,
            indices % 3,
        ),
    }
    directories = [
        write_sample_challenge(
            tmp_path / name,
            sample,
            rows,
            usages=np.where(mask, "Public", "Private"),
            regions=regions,
        )
        for name, (rows, mask, regions) in versions.items()
    ]
    uploads = [sample.format_entry(change_variants(examples, range(n))) for n in (0, 10, 20)]
    # Valid or not, the outcome must be equal. Row 2 is public in only the first directory.
    probes = [examples[:PAIR_COUNT], examples[3:], [*examples, examples[2]], [*examples, (999, 0)]]
    probe_files = [*map(sample.format_entry, probes), uploads[0][:200], b""]
    create_fixture = partial(FixedUploadFixture, uploads=uploads, reference_learner=None)
    assert secrecy.find_differing_urls(create_fixture, directories, uploads=probe_files) == set()


@pytest.mark.full_size
def test_publication_reveals_results_but_not_which_rows_were_public(db, tmp_path):
    twins = TwinChallenge(tmp_path, "binary", has_sample=False)
    differing = twins.find_differing_urls(finish=secrecy.publish_results)
    assert {"/c/toy/ranking/", "/api/v1/entries/1", "/api/v1/entries/1/slices"} <= differing
    assert not {url for url in differing if "/data" in url or "sample" in url or "submit" in url}


@pytest.mark.full_size
def test_hidden_labels_change_no_response_for_sequences(db, tmp_path):
    one, other = tmp_path / "one", tmp_path / "other"
    build_recipe("spice", one, sources=write_sources(tmp_path, [1]), seed=0)
    settings = one / "challenge.toml"
    settings.write_text(settings.read_text().replace('slug = "spice"', 'slug = "toy"'))
    [labels] = shutil.copytree(one, other).glob("secret/*/*_test.labels")
    labels.write_text("".join(reversed(labels.read_text().splitlines(keepends=True))))
    with roll_back_changes():
        organizer = FixedUploadFixture(one, []).organizer
        sample = make_client(organizer).get("/c/toy/sample-entry.zip").getvalue()
    create_fixture = partial(FixedUploadFixture, uploads=[sample], reference_learner="ngram")
    assert secrecy.find_differing_urls(create_fixture, [one, other]) == set()


def test_every_task_type_has_a_secrecy_test():
    """That of `program` is in tests/challenge/usecases/programs/test_site.py."""
    assert set(TASKS) == {*TABLE_TASKS, *SAMPLES, "next_symbol", "program"}
