"""Each task type on table datasets, against scikit-learn."""

import io

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as oracle

from client.errors import InputError
from datasets.evaluation import parse_entry, select_predictions
from scoring.entries import write_predictions, write_sample, write_targets
from scoring.metrics import evaluate_metrics, get_metrics
from scoring.tasks import TASKS
from tests.support.table_entries import get_rejection, make_source, parse_upload, score_upload

RNG = np.random.default_rng(0)
ROW_COUNT = 60
IDS = [f"r{number}" for number in RNG.permutation(ROW_COUNT)]
IS_PUBLIC = np.arange(ROW_COUNT) % 3 == 0
MASKS = {"valid": IS_PUBLIC, "test": ~IS_PUBLIC}
CLASSES = ["cat", "dog", "sea lion"]
LABELS = np.array(CLASSES)[np.arange(ROW_COUNT) // 3 % 3]
FLAGS = RNG.random((ROW_COUNT, 3)) < 0.5
NUMBERS = RNG.uniform(1, 9, (ROW_COUNT, 3))
SCORES = RNG.dirichlet(np.ones(3), ROW_COUNT)


def make_table(**columns):
    return pl.DataFrame({"id": IDS, **columns})


def by_class(matrix):
    return dict(zip(CLASSES, matrix.T, strict=True))


def join_sets(flags, separator="|"):
    return [separator.join(np.array(CLASSES)[row]) for row in flags]


def make_split_source(task, metrics, columns, **keys):
    solution = make_table(**columns, Usage=np.where(IS_PUBLIC, "Public", "PRIVATE"))
    return make_source(task, metrics, solution, split_column="Usage", **keys)


def assert_scores(source, entry, truth, **expected):
    """`expected` has scikit-learn's function and its input for each metric."""
    results = score_upload(source, entry.sample(fraction=1, shuffle=True, seed=0))
    assert results == {
        split: {name: pytest.approx(f(truth[mask], x[mask])) for name, (f, x) in expected.items()}
        for split, mask in MASKS.items()
    }


def compute_micro_f1(truth, predicted):
    return oracle.f1_score(truth, predicted, average="micro")


@pytest.mark.parametrize(
    ("negative", "positive", "options"),
    [
        *((0, 1, None), (-1, 1, None), (1, 2, None), ("no", "yes", None), (False, True, None)),
        *(("spam", "ham", {"positive_class": "Ham"}), (1, 0, {"positive_class": 0})),
    ],
)
def test_binary_entry_is_label_probability_or_both(negative, positive, options):
    truth, predicted, scores = FLAGS[:, 0], SCORES[:, 0] > 0.2, SCORES[:, 0]
    target, labels = (np.where(each, positive, negative) for each in (truth, predicted))
    source = make_split_source("binary", ["f1", "auc"], {"y": target}, options=options)
    for columns, expected_labels, expected_scores in [
        ({"y": labels}, predicted, predicted),
        ({"anything": scores}, scores > 0.5, scores),
        ({"Y": labels, "score": scores * 9}, predicted, scores),
        ({str(negative): 1 - scores, str(positive): scores}, scores > 0.5, scores),
    ]:
        f1, auc = (oracle.f1_score, expected_labels), (oracle.roc_auc_score, expected_scores)
        assert_scores(source, make_table(**columns), truth, f1=f1, auc=auc)


def test_binary_threshold_is_applied_and_described():
    truth, scores = FLAGS[:, 0], SCORES[:, 0]
    source = make_split_source("binary", ["f1"], {"y": truth * 1}, options={"threshold": 0.2})
    assert_scores(source, make_table(y=scores), truth, f1=(oracle.f1_score, scores > 0.2))
    help_text = TASKS["binary"].describe_format(source.get_schema())
    assert "A probability above 0.2 becomes the label `1`" in help_text


@pytest.mark.parametrize("target", [{"y": LABELS}, by_class(np.equal.outer(LABELS, CLASSES) * 1)])
def test_multiclass_entry_is_label_or_probability_columns(target):
    likeliest, options = np.array(CLASSES)[SCORES.argmax(axis=1)], {"classes": CLASSES}
    accuracy = oracle.accuracy_score, likeliest
    source = make_split_source("multiclass", ["accuracy"], target, options=options)
    assert_scores(source, make_table(guess=np.char.upper(likeliest)), LABELS, accuracy=accuracy)
    source = make_split_source("multiclass", ["accuracy", "log_loss"], target, options=options)
    entry = make_table(**dict(reversed(by_class(SCORES).items())))
    assert_scores(source, entry, LABELS, accuracy=accuracy, log_loss=(oracle.log_loss, SCORES))
    assert score_upload(source, entry.with_columns(prediction=LABELS))["test"]["accuracy"] == 1
    assert "A column is missing: 'dog'" in get_rejection(source, entry.drop("dog"))
    assert "3 columns are missing" in get_rejection(source, make_table(y=likeliest))


def test_regression_averages_over_columns_matched_by_name():
    source = make_split_source("regression", ["mae"], by_class(NUMBERS))
    entry = make_table(**dict(reversed(by_class(NUMBERS + SCORES).items())))
    assert_scores(source, entry, NUMBERS, mae=(oracle.mean_absolute_error, NUMBERS + SCORES))


@pytest.mark.parametrize("target", [by_class(FLAGS * 1), {"y": join_sets(FLAGS)}])
def test_multilabel_entry_is_probability_columns(target):
    source = make_split_source(
        "multilabel", ["micro_f1", "auc"], target, options={"classes": CLASSES}
    )
    micro_f1, auc = (compute_micro_f1, SCORES > 0.5), (oracle.roc_auc_score, SCORES)
    assert_scores(source, make_table(**by_class(SCORES)), FLAGS, micro_f1=micro_f1, auc=auc)


def test_multilabel_entry_is_sets_in_any_notation():
    source, predicted = (
        make_split_source("multilabel", ["micro_f1"], {"y": join_sets(FLAGS)}),
        SCORES > 0.4,
    )
    lists = [np.array(CLASSES)[row].tolist() for row in predicted]
    for cells in (join_sets(predicted, " | "), list(map(str, lists))):
        assert_scores(source, make_table(y=cells), FLAGS, micro_f1=(compute_micro_f1, predicted))
    parquet, table = io.BytesIO(), make_table(y=lists)
    table.write_parquet(parquet)
    for content in (parquet.getvalue(), table.write_ndjson()):
        assert score_upload(source, content) == score_upload(source, make_table(y=cells))


CASES = [
    ("binary", ["accuracy"], {"y": np.where(FLAGS[:, 0], "yes", "no")}),
    ("binary", ["log_loss", "f1"], {"score": FLAGS[:, 0] + 1}),
    ("multiclass", ["accuracy"], {"y": LABELS}),
    ("multiclass", ["log_loss"], {"y": LABELS}),
    ("multiclass", ["accuracy"], by_class(np.equal.outer(LABELS, CLASSES) * 1)),
    ("regression", ["rmsle"], {"y": NUMBERS[:, 0]}),
    ("regression", ["rmse"], by_class(NUMBERS)),
    ("multilabel", ["micro_f1"], by_class(FLAGS * 1)),
    ("multilabel", ["micro_f1"], {"y": join_sets(FLAGS)}),
    ("multilabel", ["auc"], {"y": join_sets(FLAGS)}),
]


@pytest.mark.parametrize(("name", "metrics", "columns"), CASES)
def test_written_files_parse_to_the_same_values(tmp_path, name, metrics, columns):
    make_table(**columns).write_csv(tmp_path / "train.csv")
    public = {"train": tmp_path / "train.csv"}
    source = make_source(name, metrics, make_table(**columns), public=public)
    task, schema, targets = TASKS[name], source.get_schema(), source.get_targets("test")
    _, written = write_targets(schema, "test", targets)
    assert make_source(name, metrics, written, public=public).get_targets("test").equals(targets)
    values = []
    for predictions in (
        task.make_perfect_predictions(targets, schema),
        task.make_constant_predictions(schema, source.solution.train_targets, ROW_COUNT),
        task.make_constant_predictions(schema, None, ROW_COUNT),
        task.make_sample_predictions(schema, np.random.default_rng(0), ROW_COUNT),
    ):
        expected = evaluate_metrics(name, map(get_metrics(name).get, metrics), targets, predictions)
        assert score_upload(source, write_predictions(schema, "test", predictions)) == {
            "test": expected
        }
        values.append(get_metrics(name)[metrics[0]].to_loss(expected[metrics[0]]))
    assert values[0] < min(values[1:])
    assert score_upload(source, write_sample(schema, "test")) == {"test": expected}
    assert "`id`" in task.describe_format(schema)


@pytest.mark.parametrize(
    ("case", "cell", "expected"),
    [
        (0, "maybe", "Found 'maybe'. Write a label ('no' or 'yes') in every row, or"),
        (0, "0.5", "Found '0.5'. Write a label"),
        (1, "1.5", "Found '1.5'. Write the probability of '2', from 0 to 1."),
        (1, "NaN", "Found 'NaN'. Write the probability"),
        (1, "", "Found an empty cell."),
        (2, "cow", "Found 'cow'. Write one of the classes: 'cat', 'dog', 'sea lion'."),
        (3, "-0.1", "Found '-0.1'. Write a probability, from 0 to 1."),
        (5, "-1", "Found '-1'. RMSLE needs"),
        (6, "inf", "Found 'inf'. Write a finite number"),
        (6, "1e6", "Found '1e6'. The training targets run from"),
        (7, "2", "Found '2'. Write 1, 0 or a probability"),
        (8, "cat|cow", "Found 'cat|cow'. Write labels separated by '|'"),
    ],
)
def test_invalid_cell_is_rejected_with_its_line(tmp_path, case, cell, expected):
    name, metrics, columns = CASES[case]
    make_table(**columns).write_csv(tmp_path / "train.csv")
    source = make_split_source(name, metrics, columns, public={"train": tmp_path / "train.csv"})
    lines = write_sample(source.get_schema(), "all").decode().splitlines()
    lines[40] = f"{lines[40].rpartition(',')[0]},{cell}"
    assert get_rejection(source, "\n".join(lines)).startswith(
        f"submission.csv, line 41: {expected}"
    )


def test_without_training_data_any_class_is_accepted():
    source = make_split_source("multiclass", ["accuracy"], {"y": np.char.title(LABELS)})
    assert source.get_schema().options == {"classes": None}
    predicted = np.where(FLAGS[:, 0], LABELS, "unicorn")
    assert_scores(
        source, make_table(y=predicted), LABELS, accuracy=(oracle.accuracy_score, predicted)
    )
    with pytest.raises(InputError, match="classes must be public"):
        make_split_source("multiclass", ["log_loss"], {"y": LABELS})


@pytest.mark.parametrize("columns", [{"y": NUMBERS[:, 0]}, by_class(NUMBERS)])
def test_without_training_data_huge_prediction_is_clipped(columns):
    source = make_split_source("regression", ["mae"], columns)
    entry = make_table(**{name: np.full(ROW_COUNT, 1e30) for name in columns})
    _, parsed = parse_upload(source, entry)
    predictions = select_predictions(parsed, "churn", "valid", source.get_targets("valid"))
    assert set(predictions["prediction"].to_numpy().flat) == {200}


@pytest.mark.parametrize(
    ("task", "metric", "labels"),
    [("multiclass", "log_loss", LABELS), ("multilabel", "auc", join_sets(FLAGS))],
)
def test_solution_with_none_of_the_public_classes_is_rejected(tmp_path, task, metric, labels):
    sample = make_table(**{f"prob_{name}": 0.3 for name in CLASSES})
    sample.write_csv(path := tmp_path / "sample_submission.csv")
    with pytest.raises(InputError, match=r"No label is one of the classes 'prob_cat'.*options"):
        make_source(task, [metric], make_table(y=labels), public={"sample": path})


@pytest.mark.parametrize(("task", "metric"), [("multiclass", "log_loss"), ("multilabel", "auc")])
def test_class_may_have_the_name_of_the_id_column(task, metric):
    languages = ["en", "id", "fr"]
    solution = make_table(y=languages * (ROW_COUNT // 3))
    source = make_source(task, [metric], solution, options={"classes": languages})
    schema = source.get_schema()
    assert write_sample(schema, "test").startswith(b"id,en,prob_id,fr\n")
    assert "`prob_id`" in TASKS[task].describe_format(schema)
    perfect = TASKS[task].make_perfect_predictions(source.get_targets("test"), schema)
    results = score_upload(source, write_predictions(schema, "test", perfect))
    assert results["test"][metric] == pytest.approx(int(metric == "auc"), abs=1e-5)


@pytest.mark.parametrize(
    ("classes", "name"),
    [(["no", "yes"], "no"), (["no", "yes"], "prob_no"), ([0, 1], "0"), ([0, 1], "p_0")],
)
def test_probability_of_negative_class_alone_is_rejected(classes, name):
    source = make_source("binary", ["auc"], make_table(y=np.where(FLAGS[:, 0], *classes[::-1])))
    rejection = get_rejection(source, make_table(**{name: SCORES[:, 0]}))
    assert f"named after '{classes[0]}', the negative class" in rejection


def test_probabilities_are_no_labels_where_classes_are_not_public():
    source = make_source("multiclass", ["accuracy"], "id,y\n1,0\n2,1\n3,2\n")
    rejection = get_rejection(source, "id,y\n1,0\n2,0.75\n3,1\n")
    assert "line 3: Found '0.75'. This is a probability" in rejection
    assert score_upload(source, "id,y\n1,0\n2,1\n3,2.0\n")["test"] == {"accuracy": 1}

    ratings = "id,y\n1,0.5\n2,1\n"
    with pytest.raises(InputError, match=r"List the classes in `options\.classes`"):
        make_source("multiclass", ["accuracy"], ratings)
    source = make_source("multiclass", ["accuracy"], ratings, options={"classes": [0.5, 1]})
    assert score_upload(source, ratings)["test"] == {"accuracy": 1}


def test_stored_entry_is_read_from_the_columns_that_were_scored():
    """A second column that matches a class once made the choice of columns follow the metrics."""
    classes = {"classes": ["a", "b"]}
    source = make_source("multiclass", ["log_loss"], "id,y\n1,a\n2,b\n", options=classes)
    content = b"id,y,a,b,A\n1,a,0.9,0.1,0\n2,b,0.2,0.8,0\n"
    arguments, received = parse_upload(source, content)
    stored = parse_entry(*arguments, ("entry.csv", io.BytesIO(content)), is_stored=True)
    assert stored.predictions["churn", "test"].equals(received.predictions["churn", "test"])
    assert "score" in stored.predictions["churn", "test"]


@pytest.mark.parametrize("usage", ["Private", "Public"])
def test_ignored_rows_of_one_split_are_required_and_not_scored(usage):
    source = make_source(
        "regression", ["mae"], f"id,y,Usage\n1,2,{usage}\n2,,Ignored\n3,4,{usage}\n"
    )
    assert score_upload(source, "id,y\n3,5\n2,9\n1,2\n") == {"test": {"mae": 0.5}}
    assert "1 id is missing: '2'" in get_rejection(source, "id,y\n3,5\n1,2\n")
