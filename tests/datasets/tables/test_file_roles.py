import pytest

from datasets.tables.file_roles import FileSummary, group_parts, infer_roles

TRAIN, TEST, LABELS, USAGE = "id,x,z,y", "id,x,z", "id,y", "id,y,Usage"


def summarize_files(files):
    return {
        key: FileSummary(name, columns.split(","), "y" if "y" in columns.split(",") else "z")
        for key, (name, columns, _) in enumerate(files)
    }


@pytest.mark.parametrize(
    "files",
    [
        [
            ("gender_submission.csv", LABELS, "sample"),
            ("solution.csv", USAGE, "solution"),
            ("test.csv", TEST, "test"),
            ("train.csv", TRAIN, "train"),
            ("stores.csv", "z,city,size", "data"),
            ("everything.csv", TRAIN, "unused"),
        ],
        [
            ("cs-training.csv", TRAIN, "train"),
            ("testData.tsv.zip", TEST, "test"),
            ("AnswerKey.xlsx", "Id,Expected", "solution"),
            ("sampleSubmission.csv", LABELS, "sample"),
        ],
        [
            ("train_values.csv", TEST, "train"),
            ("train_labels.csv", LABELS, "train_labels"),
            ("test_values.csv", TEST, "test"),
            ("test_labels.csv", LABELS, "solution"),
            ("submission_format.csv", LABELS, "sample"),
        ],
        [
            ("X_train.csv", "x,z", "train"),
            ("y_train.csv", "y", "train_labels"),
            ("X_test.csv", "x,z", "test"),
            ("y_test.csv", "y", "solution"),
        ],
        [
            ("public/train.csv", TRAIN, "train"),
            ("public/test.csv", TEST, "test"),
            ("private/test.csv", TRAIN, "solution"),
        ],
        [
            ("houses.csv", TRAIN, "train"),
            ("new.csv", TEST, "test"),
            ("outcomes.csv", "id,value", "solution"),
        ],
        [
            ("train.csv", TRAIN, "train"),
            ("test_no_labels.csv", TEST, "test"),
            ("test_with_labels.csv", TRAIN, "solution"),
        ],
        [
            ("train.csv", TRAIN, "train"),
            ("public_test.csv", TRAIN, "valid"),
            ("private_test.csv", TRAIN, "test"),
        ],
        [("a.csv", TRAIN, "train"), ("a_dev.csv", TRAIN, "valid"), ("a_test.csv", TRAIN, "test")],
        [("train_labels.csv", LABELS, "train"), ("solution.csv", USAGE, "solution")],
        [("labels.csv", LABELS, "train")],
        [("gold_prices.csv", TRAIN, "train")],
        [("solution.csv", LABELS, "solution"), ("sample_solution.csv", LABELS, "sample")],
    ],
    ids=lambda files: files[-1][0],
)
def test_files_of_one_dataset_are_recognized(files):
    summaries = summarize_files(files)
    roles = infer_roles(summaries)
    assert list(roles.values()) == [role for *_, role in files]
    [parts] = group_parts(summaries, roles, {}).values()
    assert sorted(parts.list_keys()) == [key for key in roles if roles[key] != "unused"]


def test_files_go_to_the_dataset_with_their_name_unless_the_owner_is_chosen():
    names = ["red_train.csv", "white_train.csv", "white_test.csv", "red_test.csv", "notes.csv"]
    summaries = summarize_files([(name, "a,b" if "notes" in name else TRAIN, "") for name in names])
    for owners, expected in [({}, [[0, 3, 4], [1, 2]]), ({4: 1}, [[0, 3], [1, 2, 4]])]:
        datasets = group_parts(summaries, infer_roles(summaries), owners)
        assert [parts.list_keys() for parts in datasets.values()] == expected
