"""The table of corrections, as the site writes it and as a spreadsheet saves it."""

import pytest

from challenge.files.tabular import format_csv
from client.errors import InputError
from datasets.item_corrections import COLUMNS
from datasets.label_corrections import relabel_files
from datasets.loader import open_directory
from tests.support.table_datasets import write_table_challenge
from tests.support.task_samples import load_samples, make_examples, write_sample_challenge


def apply_table(root, content):
    """Return the corrected test targets by id."""
    (path := root.parent / "checked.csv").write_bytes(content)
    with open_directory(root) as directory:
        relabel_files(directory, [path])
    with open_directory(root) as directory:
        [source] = directory.track_datasets.values()
        return dict(source.get_targets("test")["id", "target"].rows())


def test_text_that_looks_like_formula_survives(tmp_path):
    root = write_sample_challenge(tmp_path / "toy", load_samples()["text"], make_examples(5))
    texts = ['=1+1 | "two"', "- Ja, grüß dich!"]
    rows = [["churn", "test", str(number), "", text] for number, text in enumerate(texts, 1)]
    targets = apply_table(root, format_csv(COLUMNS, rows).encode("utf-8-sig"))
    assert [*targets[1], *targets[2]] == texts


def test_semicolons_and_decimal_comma_are_read(tmp_path):
    tables = write_table_challenge(tmp_path / "toy", "regression")
    name = tables.get_solution("test")["id"][0]
    text = f"Dataset;Split;Id;Item;Corrected;Notiz\r\nCHURN;Test;{name};;-12,5;geprüft\r\n"
    assert apply_table(tables.root, text.encode("cp1252"))[name] == -12.5


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("churn,test,nobody,,cat", "line 3.*no id 'nobody'"),
        ("churn,test,{second},,unicorn", "line 3.*no class.*cat, dog, owl"),
        ("churn,test,{first},,dog", "line 3.*twice"),
        ("churn,train,{first},,dog", "line 3.*no split 'train'"),
        ("other,test,{first},,dog", "line 3.*no dataset 'other'"),
    ],
)
def test_invalid_row_is_named(tmp_path, row, message):
    tables = write_table_challenge(tmp_path / "toy", "multiclass")
    first, second = tables.get_solution("test")["id"][:2]
    lines = [",".join(COLUMNS), f"churn,test,{first},,owl", row.format(first=first, second=second)]
    with pytest.raises(InputError, match=message):
        apply_table(tables.root, "\n".join(lines).encode())
