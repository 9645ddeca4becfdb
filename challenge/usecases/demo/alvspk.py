"""The demo's synthetic alvspk."""

import tempfile
from pathlib import Path

from challenge.usecases.challenges.editing import create_challenge
from challenge.usecases.entries.reference_entries import start_baseline
from client.progress import show_progress_bar
from datasets import recipes
from datasets.loader import open_directory


def create_alvspk_demo() -> None:
    """Its reference entries are queued for training."""
    with tempfile.TemporaryDirectory() as parent, show_progress_bar() as progress:
        target = Path(parent) / "demo"
        recipes.build_recipe("alvspk", target, synthetic=True, progress=progress)
        progress("Loading the challenge", 1)
        with open_directory(target, is_temporary=True) as directory:
            challenge = create_challenge(directory)
    for learner in ("logistic", "naive_bayes", "majority"):
        for track in challenge.spec.tracks:
            start_baseline(challenge, learner, track, by=None)
