import pytest

from scoring.programs.running import run_program
from scoring.programs.sandbox import Limits, Sandbox
from tests.support.programs import write_program

PRELUDE = """\
import json, os, sys, time
from pathlib import Path
def write_output(name, text): Path("/app/output", name).write_text(text)
def write_score(value=1): write_output("scores.json", json.dumps({"score": value}))
"""


@pytest.fixture
def run_source(tmp_path):
    """Run Python source as a scoring program, whose inputs are `tmp_path`/ref and res."""
    for name in ("ref", "res"):
        (tmp_path / name).mkdir()

    def run(source, *, metrics=("score",), hidden_paths=(), **limits):
        program = write_program(tmp_path / "program", source)
        script = program / "score.py"
        script.write_text(PRELUDE + script.read_text())
        sandbox = Sandbox(tmp_path / "environments", hidden_paths, Limits(**limits))
        inputs = (tmp_path / "ref", tmp_path / "res")
        return run_program(sandbox, program, *inputs, metrics)

    return run
