"""Write archive-split-tie.zip, in which test BERs of (1/3, 1/3) and (2/3, 0) have different ranks.

It runs on heldout 0.1.0, as write_site.py does.
"""
# ruff: noqa: E402

import os
import tempfile
from pathlib import Path

import django

OUTPUT_PATH = Path(__file__).resolve().with_name("archive-split-tie.zip")
os.chdir(tempfile.mkdtemp())
os.environ |= {"HELDOUT_DATA": "data", "DJANGO_SETTINGS_MODULE": "challenge.settings"}
django.setup()

from django.core.management import call_command

from challenge.management.base import migrate
from tests import toy
from tests.challenge.world import World

migrate()
toy.ROWS["test"] = 60
world = World(toy.write_toy_folder(Path("toy"), rules={"overall": "sum", "ladder_step": 0.006}))
for name, error_counts in [("first", {"ant": 20, "bee": 20}), ("second", {"ant": 40, "bee": 0})]:
    world.enter(world.participant(name), test=error_counts)
call_command("publish_results", "toy")
call_command("export_challenge", "toy", OUTPUT_PATH)
