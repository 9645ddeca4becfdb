import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

FUZZ_SECONDS = os.environ.get("FUZZ_SECONDS", "180")


@pytest.mark.skipif(not find_spec("atheris"), reason="atheris is not installed")
@pytest.mark.parametrize(
    "target", ["entry", "table", "data", "directory", "detection", "retrieval", "sequences", "text"]
)
def test_reader_returns_or_raises_input_error(target, tmp_path):
    options = [
        f"-max_total_time={FUZZ_SECONDS}",
        "-seed=1",
        "-timeout=20",
        f"-artifact_prefix={tmp_path}/",
    ]
    command = [
        sys.executable,
        "-m",
        "tests.support.fuzz_targets",
        target,
        tmp_path / "corpus",
        *options,
    ]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-1000:]
    print(f"\n{target}: {result.stderr.splitlines()[-1]}")
