"""Files as people save them give the same predictions as clean ones."""

import io

import numpy as np
import pandas as pd
import pytest

from scoring.entries import PredictionSchema
from scoring.tasks import TASKS, TaskType
from tests.support.entry_files import (
    CONF,
    CONFIDENCES,
    LABELS,
    MULTICLASS,
    PROBABILITIES,
    REGRESSION,
    RESU,
    SCORES,
    format_lines,
    get_error_text,
    parse_files,
    parse_valid_split,
)

FROM_0, FROM_1 = range(6), range(1, 7)
R_INDEX = [f'"{n}"' for n in FROM_1]
SHUFFLE = [4, 0, 5, 2, 1, 3]


def format_savetxt(values, **options):
    text = io.StringIO()
    np.savetxt(text, values, **options)
    return text.getvalue()


def format_decimal_commas(values):
    return [f"{value:g}".replace(".", ",") for value in values]


ONE_COLUMN = {
    "clean": format_lines,
    "crlf": lambda v: format_lines(v).replace("\n", "\r\n"),
    "cr": lambda v: format_lines(v).replace("\n", "\r"),
    "csv module on windows": lambda v: format_lines(v).replace("\n", "\r\r\n"),
    "bom": lambda v: format_lines(v).encode("utf-8-sig"),
    "powershell": lambda v: format_lines(v).replace("\n", "\r\n").encode("utf-16"),
    "spaces": lambda v: format_lines(v, form="  {} \t"),
    "blank lines": lambda v: "\n" + format_lines(v).replace("\n", "\n \n") + "\n\n",
    "no last newline": lambda v: format_lines(v).rstrip(),
    "spreadsheet padding": lambda v: "prediction,,\n" + format_lines(v, form="{},,") + ",,\n,,\n",
    "header": lambda v: "label\n" + format_lines(v),
    "title and header": lambda v: "My prediction, run 3\n\nlabel\n" + format_lines(v),
    "title above pandas' header": lambda v: "Results\n0\n" + format_lines(v),
    "series": lambda v: pd.Series(v).to_csv(),
    "series without index": lambda v: pd.Series(v).to_csv(index=False),
    "series without header": lambda v: pd.Series(v).to_csv(header=False),
    "named series": lambda v: pd.Series(v, name="y").to_csv(),
    "series with tabs": lambda v: pd.Series(v).to_csv(sep="\t"),
    "series with semicolons": lambda v: pd.Series(v).to_csv(sep=";", decimal=","),
    "series cut from a longer one": lambda v: pd.Series(v, index=range(8, 14)).to_csv(),
    "series by id": lambda v: pd.Series(v).iloc[SHUFFLE].to_csv(index_label="id"),
    "all quoted": lambda v: pd.Series(v).to_csv(index=False, quoting=1),
}
NUMBERS_ONLY = {
    "one line": lambda v: " ".join(map(str, v)),
    "one line with commas": lambda v: ", ".join(map(str, v)) + "\n",
    "one line with tabs": lambda v: "\t".join(map(str, v)),
    "plus sign": lambda v: format_lines(v, form="{:+}"),
    "floats": lambda v: format_lines(v, form="{:.3f}"),
    "savetxt": format_savetxt,
    "savetxt with a comment": lambda v: format_savetxt(v, header="made by\nmodel 2"),
    "decimal comma": lambda v: format_lines(format_decimal_commas(v)),
    "decimal comma with zeros": lambda v: format_lines(v, form="{:.4f}").replace(".", ","),
    "quoted decimal comma": lambda v: pd.Series(v).to_csv(decimal=","),
    "write.csv": lambda v: '"","x"\n' + format_lines(R_INDEX, v),
    "write.csv2": lambda v: '"";"x"\n' + format_lines(R_INDEX, format_decimal_commas(v), sep=";"),
    "write.table": lambda v: '"x"\n' + format_lines(R_INDEX, v, sep=" "),
    "write.table unquoted": lambda v: "V1\n" + format_lines(FROM_1, v, sep=" "),
}
FORMS = ONE_COLUMN | NUMBERS_ONLY


@pytest.mark.parametrize("form", FORMS)
def test_labels_and_confidences_read_same_in_every_form(form):
    files = {"ada_valid.resu": FORMS[form](LABELS), "ada_valid.conf": FORMS[form](CONFIDENCES)}
    assert parse_valid_split(files) == (LABELS, SCORES)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("labels", [[0, 1, 1, 0, 0, 1], [1, 0, 0, 0, 1, 1], [0] * 6])
def test_zero_label_is_distinguished_from_header(form, labels):
    assert parse_valid_split({"ada_valid.resu": FORMS[form](labels)})[0] == [
        2 * each - 1 for each in labels
    ]


@pytest.mark.parametrize("form", ONE_COLUMN)
def test_true_and_false_are_labels(form):
    assert (
        parse_valid_split({"ada_valid.resu": FORMS[form]([each > 0 for each in LABELS])})[0]
        == LABELS
    )


@pytest.mark.parametrize("form", FORMS)
def test_regression_values_read_same_in_every_form(form):
    assert parse_valid_split({"ada_valid.resu": FORMS[form](SCORES)}, REGRESSION) == (SCORES, None)


@pytest.mark.parametrize("form", ONE_COLUMN)
@pytest.mark.parametrize("first", range(4))
def test_class_names_read_same_in_every_form_and_letter_case(form, first):
    written = np.roll(["CAT", "Sea Lion", "A, b", "3.0", "cat", "3"], -first).tolist()
    names = np.roll(["Cat", "sea lion", "a, b", "3", "Cat", "3"], -first).tolist()
    assert parse_valid_split({"ada_valid.resu": FORMS[form](written)}, MULTICLASS)[0] == names


FRAME = pd.DataFrame({"prediction": LABELS, "score": SCORES})
TABLES = {
    "plain": FRAME.to_csv(index=False),
    "index": FRAME.to_csv(),
    "index read back": FRAME.to_csv(index_label="Unnamed: 0"),
    "semicolons": FRAME.to_csv(index=False, sep=";", decimal=","),
    "tabs": FRAME.to_csv(sep="\t"),
    "quoted": FRAME.to_csv(quoting=1),
    "score first": FRAME[["score", "prediction"]].to_csv(index=False),
    "capitals and spaces": "Prediction, SCORE\n" + format_lines(LABELS, SCORES, sep=", "),
    "title and empty rows": "ADA prediction,\n,\n" + FRAME.to_csv(index=False) + ",\n",
    "empty first column": ",prediction,score\n" + format_lines([""] * 6, LABELS, SCORES),
    "ids from 0": FRAME.iloc[SHUFFLE].to_csv(index_label="id"),
    "ids from 1": FRAME.set_axis(FROM_1).iloc[SHUFFLE].to_csv(index_label="ID"),
    "ids last beside a stale index": FRAME.assign(id=FROM_1).iloc[SHUFFLE].to_csv(),
    "ids as floats": FRAME.assign(id=np.arange(6.0)).iloc[SHUFFLE].to_csv(index=False),
    "write.table": '"prediction" "score"\n' + format_lines(R_INDEX, LABELS, SCORES, sep=" "),
    "write.table with commas": '"prediction","score"\n' + format_lines(R_INDEX, LABELS, SCORES),
    "remarks": FRAME.assign(note=["", "sure", "a, b", "", "?", ""]).to_csv(),
    "all three and a feature": FRAME.assign(age=40, id=FROM_0).to_csv(index=False),
    "a title in another encoding": ("Prédictions\n" + FRAME.to_csv()).encode("cp1252"),
    "aligned": FRAME.to_string(),
}


@pytest.mark.parametrize("form", TABLES)
def test_csv_replaces_resu_and_conf(form):
    assert parse_valid_split({"ada_valid.csv": TABLES[form]}) == (LABELS, SCORES)


def test_table_without_scores_may_have_conf():
    files = {"ada_valid.csv": FRAME[["prediction"]].to_csv(), "ada_valid.conf": CONF}
    assert parse_valid_split(files) == (LABELS, SCORES)


def test_header_disambiguates_index_before_integers():
    whole = [5, 3, 7, 1, 2, 9]
    assert parse_valid_split({"ada_valid.resu": pd.Series(whole).to_csv()}, REGRESSION)[0] == whole


def test_probabilities_are_read_from_score_column():
    probabilities = [1.0, 0.25, 0.0, 0.5, 0.75, 0.125]
    table = FRAME.assign(score=probabilities).to_csv()
    assert parse_valid_split({"ada_valid.csv": table}, PROBABILITIES) == (LABELS, probabilities)


@pytest.mark.parametrize(
    "text", ["0.1", "0,1\r\n", "1e-1\n\n", "0\n0.1\n", ",0\n0,0.1\n", '"x"\n"1" 0.1\n', "BER\n.1"]
)
def test_guess_reads_same_in_every_form(text):
    assert parse_files({"ada_valid.resu": RESU, "ADA.guess": text}).guesses == {"ada": 0.1}


def test_guess_of_zero_is_not_header():
    assert parse_files({"ada_valid.resu": RESU, "ada.guess": "0\n"}).guesses == {"ada": 0}


class WordCounts(TaskType):
    whole_lines = True
    read_labels = None

    def read_values(self, column, labels):
        return np.array([len(line.split()) for line in column.cells])


def test_whole_lines_task_reads_empty_line_as_row(monkeypatch):
    monkeypatch.setitem(TASKS, "words", WordCounts())
    expected = {"ada": PredictionSchema("words", [], {"valid": 4})}
    for text in "\n0 1 2\n3\n\n", "\r\n0 1 2 \r\n3\r\n\r\n\r\n":
        assert parse_valid_split({"ada_valid.resu": text}, expected)[0] == [0, 3, 1, 0]
    assert "Found 5 rows" in get_error_text({"ada_valid.resu": "1\n\n2\n3\n4\n"}, expected)
