"""Commands, output files and failure kinds."""

import polars as pl
import pytest

from scoring.programs import bubblewrap
from scoring.programs.errors import ProgramError, SandboxUnavailableError
from scoring.programs.metadata import read_command
from scoring.programs.results import Failure, FailureKind
from scoring.programs.running import run_metric_file, run_program
from scoring.programs.sandbox import Sandbox, _probe_sandbox, get_unavailable_reason
from tests.support.programs import needs_sandbox, write_program


@pytest.mark.parametrize("name", ["metadata.yaml", "metadata"])
def test_placeholders_are_replaced(tmp_path, name):
    (tmp_path / name).write_bytes(
        b'\xef\xbb\xbfcommand: python $program/a.py $input $output "b c"\r\n'
    )
    expected = ["python", "/app/program/a.py", "/app/input", "/app/output", "b c"]
    assert read_command(tmp_path) == expected


@pytest.mark.parametrize(
    "text",
    ["", "command:", "- a", "command: [a]", "command: a 'b", "a: b: c", "- " * 2000, "\0"],
    ids=range(8),
)
def test_invalid_metadata_is_rejected(tmp_path, text):
    (tmp_path / "metadata.yaml").write_text(text)
    with pytest.raises(ProgramError, match=r"metadata\.yaml"):
        read_command(tmp_path)


@pytest.mark.parametrize("script", [None, "echo 'bwrap: No permissions' >&2; exit 1"])
def test_program_is_not_run_without_a_sandbox(tmp_path, monkeypatch, script):
    marker = tmp_path / "marker"
    program = write_program(tmp_path / "program", "", f"/usr/bin/touch {marker}")
    if script:
        for name in ("bwrap", "setpriv"):
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(bubblewrap, "SEARCH_PATH", str(tmp_path))
    _probe_sandbox.cache_clear()
    cause = "No permissions" if script else "bwrap is not installed"
    with pytest.raises(SandboxUnavailableError, match=f"{cause}.*apt install bubblewrap"):
        run_program(Sandbox(), program, tmp_path, tmp_path, ["score"])
    assert not marker.exists()


@needs_sandbox
def test_failed_probe_is_repeated(tmp_path, monkeypatch):
    _probe_sandbox.cache_clear()
    with monkeypatch.context() as patch:
        patch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
        assert "No such file or directory" in get_unavailable_reason()
    assert get_unavailable_reason() is None


@needs_sandbox
def test_program_gets_the_codabench_layout(run_source, tmp_path):
    (tmp_path / "ref/truth").write_text("a b c d")
    (tmp_path / "res/prediction").write_text("a b c x")
    result = run_source("""
        truth, predicted = (
            Path(sys.argv[1], name).read_text().split() for name in ("ref/truth", "res/prediction")
        )
        correct = [int(a == b) for a, b in zip(truth, predicted)]
        write_score(sum(correct) / 4)
        rows = "".join(f"0{index},note,{value}\\n" for index, value in enumerate(correct))
        write_output("per_example.csv", "id,other,score\\n" + rows)
        print(os.getcwd(), sys.argv[1:])
        print("warning", file=sys.stderr)
    """)
    assert (result.failure, result.scores) == (None, {"score": 0.75})
    assert result.per_example.rows() == [("00", 1), ("01", 1), ("02", 1), ("03", 0)]
    assert result.log == "/app/program ['/app/input', '/app/output']\nwarning\n"


@needs_sandbox
def test_scores_txt_is_read(run_source):
    source = r"write_output('scores.txt', 'no: 1e-3\r\nF1 score: 2\r\nunused: nan\r\n')"
    assert run_source(source, metrics=["no", "F1 score"]).scores == {"no": 0.001, "F1 score": 2}


PER_EXAMPLE = "write_score(); write_output('per_example.csv', {!r})"


@needs_sandbox
@pytest.mark.parametrize(
    ("source", "kind", "message"),
    [
        ("write_score(); sys.exit(3)", "crash", "exited with status 3"),
        ("os.abort()", "crash", "SIGABRT"),
        ("pass", "no_scores", "neither scores.json nor scores.txt"),
        ("write_score(float('nan'))", "not_finite", "is nan"),
        ("write_score(None)", "not_finite", "is None"),
        ("write_score(10**400)", "not_finite", "not a finite number"),
        ("write_output('scores.txt', 'score: -inf')", "not_finite", "is '-inf'"),
        ("write_output('scores.txt', 'Score: 1')", "missing_key", "keys are ['Score']"),
        ("write_output('scores.json', '[' * 100_000)", "invalid_output", "must contain"),
        ("write_output('scores.txt', '0.5')", "invalid_output", "must contain"),
        ("os.mkfifo('/app/output/scores.json')", "invalid_output", "not a regular file"),
        ("os.mkdir('/app/output/scores.json')", "invalid_output", "not a regular file"),
        ("write_score(); os.truncate('/app/output/scores.json', 1 << 40)", "output_too_large", ""),
        (PER_EXAMPLE.format("id,score\na,0\nb,1\n"), "invalid_output", "mean of 'score'"),
        (PER_EXAMPLE.format("id,score\na,1\na,1\n"), "invalid_output", "unique id"),
        (PER_EXAMPLE.format("id,score\na,1\nb,nan\n"), "not_finite", "per_example.csv"),
        (PER_EXAMPLE.format("name,score\na,1\n"), "invalid_output", "needs the column id"),
        (PER_EXAMPLE.format(""), "invalid_output", "not a valid"),
    ],
)
def test_failure_kinds(run_source, source, kind, message):
    result = run_source(source)
    assert (result.failure.kind, result.scores) == (kind, {})
    assert message in result.failure.message


@needs_sandbox
@pytest.mark.parametrize("name", ["scores.json", "participant_error.txt", "per_example.csv"])
def test_output_link_is_not_followed(run_source, tmp_path, name):
    target = tmp_path / "outside"
    target.write_text('{"score": 1}')
    link = f"os.symlink({str(target)!r}, '/app/output/{name}')"
    result = run_source(f"write_output('scores.txt', 'score: 1'); {link}")
    assert result.failure == Failure(FailureKind.INVALID_OUTPUT, f"{name} is not a regular file.")


@needs_sandbox
def test_missing_executable_is_a_crash(tmp_path):
    program = write_program(tmp_path, "", "no-such-interpreter score.py")
    result = run_program(Sandbox(), program, program, program, ["score"])
    assert result.failure.kind == "crash"
    assert result.log == "Cannot run no-such-interpreter: No such file or directory.\n"


@needs_sandbox
def test_only_participant_visible_error_rejects(run_source):
    result = run_source("""
        class ParticipantVisibleError(Exception): ...
        class FormatError(ParticipantVisibleError): ...
        raise FormatError("Row 3 is empty.") from ValueError("the label is 7")
    """)
    assert result.failure == Failure(FailureKind.REJECTED, "Row 3 is empty.")
    imitation = r"raise ValueError('cell\nParticipantVisibleError: the label is 7')"
    assert run_source(imitation).failure.kind == "crash"


@needs_sandbox
@pytest.mark.full_size
def test_metric_file_gets_pandas_frames(tmp_path):
    (tmp_path / "cost.py").write_text(
        "def score(solution, submission, row_id_column_name, scale=2):\n"
        "    del solution[row_id_column_name], submission[row_id_column_name]\n"
        "    return scale * (solution - submission).abs().to_numpy().mean()\n"
    )
    solution = pl.DataFrame({"key": ["a", "b"], "y": [1.0, 2.0]})
    submission = pl.DataFrame({"key": ["a", "b"], "y": ["1.5", "4"]})
    result = run_metric_file(Sandbox(), tmp_path / "cost.py", solution, submission, "key", "cost")
    assert (result.scores, result.log) == ({"cost": 2.5}, "")


@needs_sandbox
@pytest.mark.full_size
def test_runtime_has_the_documented_packages(run_source):
    result = run_source("""
        import multiprocessing, subprocess, numpy, pandas, psutil, scipy.stats, yaml
        from sklearn.metrics import accuracy_score
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map(abs, [-1, -2]) == [1, 2]
        subprocess.run(["python", "-c", "import yaml"], check=True)
        write_score(accuracy_score([1, 0], [1, 1]))
    """)
    assert result.scores == {"score": 0.5}, result.log
