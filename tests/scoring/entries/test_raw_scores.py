import pytest

from client.errors import InputError
from scoring.entries import PredictionSchema
from scoring.offline import score_entry
from tests.support.entry_files import (
    CLEAN,
    LABELS,
    PROBABILITIES,
    RESU,
    ROWS,
    SCORES,
    format_lines,
    get_error_text,
    get_parse_errors,
    parse_valid_split,
)

RANKED = {"ada": PredictionSchema("binary", ["apr", "auc"], ROWS)}


@pytest.mark.parametrize(
    "files",
    [
        {"ada_valid.resu": format_lines(SCORES)},
        {"ada_valid.resu": format_lines(SCORES, form="{:.6e}")},
        {"ada_valid.resu": format_lines(SCORES).replace(".", ",")},
        {"ada_valid.csv": "score\n" + format_lines(SCORES)},
        {"ada_valid.csv": "id,score\n" + format_lines(range(6, 0, -1), SCORES[::-1])},
        {"ada_valid.csv": "prediction,score\n" + format_lines(LABELS, SCORES)},
        CLEAN,
    ],
)
def test_raw_scores_are_accepted_if_all_metrics_read_scores(files):
    assert parse_valid_split(files, RANKED) == (LABELS, SCORES)


def test_labels_are_not_parsed_as_raw_scores():
    assert parse_valid_split({"ada_valid.resu": RESU}, RANKED) == (LABELS, None)


def test_label_metric_requires_labels():
    mixed = {"ada": PredictionSchema("binary", ["apr", "ber"], ROWS)}
    assert "Write a label" in get_error_text({"ada_valid.resu": format_lines(SCORES)}, mixed)


def test_non_finite_score_reports_line():
    files = {"ada_valid.resu": format_lines(SCORES).replace("3.0", "nan")}
    assert "line 4: Found 'nan'. Write a finite number" in get_error_text(files, RANKED)


def test_errors_in_later_blocks_report_correct_lines(monkeypatch):
    monkeypatch.setattr("client.formats.text.BLOCK_BYTES", 4)
    problems = get_parse_errors(
        {"ada_valid.resu": "score\n0.5\n\nnan\n0.25\n\n\n2\nx\ninf\n"}, RANKED
    )
    assert [(each.line, each.message.split(".")[0]) for each in problems] == [
        (4, "Found 'nan'"),
        (9, "Found 'x'"),
        (10, "Found 'inf'"),
    ]


def test_raw_probabilities_are_validated_for_log_loss():
    probabilities = [0.9, 0.2, 0.4, 0.6, 1.0, 0.0]
    assert parse_valid_split({"ada_valid.resu": format_lines(probabilities)}, PROBABILITIES) == (
        LABELS,
        probabilities,
    )
    assert "from 0 to 1" in get_error_text({"ada_valid.resu": format_lines(SCORES)}, PROBABILITIES)


def test_raw_scores_are_scored_offline_once_their_metrics_are_named(tmp_path):
    (tmp_path / "dna_test.labels").write_text(format_lines([1, -1, 1, -1]))
    (entry := tmp_path / "dna_test.resu").write_text(format_lines([4, 3, 2, 1]))
    results, _ = score_entry(entry, tmp_path, "binary", ["apr", "auc"])
    assert results["dna"]["test"] == {"apr": pytest.approx(5 / 6), "auc": 0.75}
    with pytest.raises(InputError, match="no binary metric 'arp'"):
        score_entry(entry, tmp_path, "binary", ["arp"])
