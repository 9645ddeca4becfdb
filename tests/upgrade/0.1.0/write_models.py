"""Write this directory's models.tar.xz: each learner's model file, its dataset and its predictions.

It runs on heldout 0.1.0 (commit f3b02e8) with that release's pinned libraries and every extra, on
Python 3.11: `PYTHONPATH=CHECKOUT python write_models.py`.
"""

import io
import os
import shutil
import tempfile
from pathlib import Path

import django
import numpy as np
from django.conf import settings
from django.core.management import call_command

from baselines.registry import LEARNERS
from baselines.run import objections
from client.data import load_dataset
from client.formats.letters import spelled
from datasets.spec import parse_spec
from datasets.writer import Features, new_folder
from tests.baselines.conftest import features_of, labels_of
from tests.live.participant.zoo import write_zoo_folder

OUTPUT_DIRECTORY = Path(__file__).resolve().parent
SPLITS = dict(zip(["train", "valid", "test"], np.split(np.arange(80), [60, 70]), strict=True))
FORMS = [
    ("table", "multiclass"),
    ("letters", "binary"),
    ("text", "regression"),
    ("smiles", "binary"),
    ("sparse-binary", "binary"),
]

os.chdir(tempfile.mkdtemp())
settings.configure(INSTALLED_APPS=["baselines"])
django.setup()

rng = np.random.default_rng(0)
metrics = {"binary": "ber", "multiclass": "ber", "regression": "rmse"}
datasets = [{"name": kind, "task": task, "metrics": [metrics[task]]} for kind, task in FORMS]
spec = parse_spec({"slug": "models", "title": "Models", "datasets": datasets})
with new_folder(Path("challenge"), spec) as writer:
    for kind, task in FORMS:
        levels = rng.integers(3, size=80)
        rows = features_of(kind, levels, rng)
        features = Features(kind, np.array(rows) if isinstance(rows, list) else rows, "")
        writer.add_view("main", kind, features, labels_of(task, levels), SPLITS, rng)
shutil.copytree("challenge/public/main", "models")
write_zoo_folder(Path("zoo"))
shutil.copytree("zoo/public/main/SYMBOLS-NEXT_SYMBOL", "models/SYMBOLS")
spec = parse_spec(
    {"slug": "bits", "title": "Bits", "datasets": [{"name": "bits", "metrics": ["ber"]}]}
)
with new_folder(Path("bits"), spec) as writer:
    bits = rng.integers(2, size=(80, 4))
    features = Features("letters", spelled(bits, "01"), "")
    writer.add_view("main", "bits", features, 2 * bits[:, 0] - 1, SPLITS, rng)
shutil.copytree("bits/public/main/BITS", "models/BITS")
names = [*(kind.upper() for kind, _ in FORMS), "SYMBOLS", "BITS"]
directories = [Path("models", name) for name in names]

for learner in LEARNERS:
    suited = [each for each in directories if not objections(learner, [load_dataset(each)])]
    for directory in suited[:-1] if learner in ("auto", "logistic") else suited[:1]:
        model, predictions = directory / f"{learner}.model", io.StringIO()
        call_command("train_model", learner, directory, model, stdout=io.StringIO())
        call_command("predict", model, directory, stdout=predictions, stderr=io.StringIO())
        model.with_suffix(".expected").write_text(predictions.getvalue())
shutil.make_archive(OUTPUT_DIRECTORY / "models", "xztar", "models", owner="root", group="root")
