"""A first submission: a linear model where one fits, or else the sample. Make it your own.

    pip install CLIENT_URL
    python starter.py
    heldout submit .

Keep this file beside the data files, or beside their directory.
"""

from pathlib import Path

HERE = Path(__file__).parent

# %% The data
import shutil

import pandas as pd

DATASETS: dict[str, dict] = {}


def find_file(name: str, file: str) -> Path:
    path = HERE / name.upper() / file
    return path if path.exists() else HERE / file


def read_lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8-sig", errors="replace").removesuffix("\n").split("\n")


def read_table(path: Path, text_columns: list[str]) -> pd.DataFrame:
    """Ids and labels are read as text, so that 007 stays 007."""
    as_text = dict.fromkeys(text_columns, str)
    if path.suffix == ".parquet":
        import polars as pl

        return pd.DataFrame(pl.read_parquet(path).to_dict(as_series=False)).apply(
            lambda column: column.astype(str) if column.name in as_text else column
        )
    if path.suffix == ".xlsx":
        return pd.read_excel(path, converters=as_text)
    if ".jsonl" in path.suffixes:
        return pd.read_json(path, lines=True, dtype=as_text)
    header = pd.read_csv(path, sep="\0", header=None, nrows=1).iloc[0, 0]
    return pd.read_csv(path, sep=max(",;\t", key=header.count), converters=as_text)


# %% The model
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def make_model(dataset: dict, features: pd.DataFrame, labels: pd.Series) -> Pipeline:
    numbers = list(features.select_dtypes("number"))
    others = features.drop(columns=numbers)
    texts = [name for name in others if others[name].str.count(" ").mean() > 2]
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler()), numbers),
        *[(TfidfVectorizer(sublinear_tf=True), name) for name in texts],
        remainder=OneHotEncoder(handle_unknown="ignore", max_categories=100),
    )
    if dataset["task"] == "regression":
        return make_pipeline(encoder, Ridge())
    if labels.nunique() == 1:
        return make_pipeline(encoder, DummyClassifier())
    # These metrics count each class alike, however rare it is.
    weights = "balanced" if dataset["metrics"][0] in ("ber", "prediction_score") else None
    return make_pipeline(encoder, LogisticRegression(class_weight=weights, max_iter=1000))


def get_targets(dataset: dict, train: pd.DataFrame) -> pd.DataFrame:
    """A model is trained for each column of the result."""
    targets = train[dataset["target_columns"]].apply(lambda column: column.str.strip())
    if dataset["task"] == "multilabel":
        if targets.shape[1] == 1:
            return targets.iloc[:, 0].str.get_dummies(dataset["separator"])[dataset["classes"]] > 0
        return targets.isin(["1", "1.0", "True", "true", "TRUE"])
    if dataset["task"] == "regression":
        return targets.apply(pd.to_numeric, errors="coerce").dropna()
    if targets.shape[1] > 1:  # a column for each class
        return targets.apply(pd.to_numeric).idxmax(axis=1).to_frame("prediction")
    targets = targets[targets.iloc[:, 0] != ""]
    return targets == dataset["classes"][1] if dataset["task"] == "binary" else targets


def predict_table(dataset: dict, train: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    """A submission: the id and the predictions for each row of `test`."""
    names = list(test.columns.intersection(train.columns).difference([dataset["id_column"]]))
    texts = list(train[names].select_dtypes(exclude="number"))
    train, test = (each.assign(**each[texts].fillna("").astype(str)) for each in (train, test))
    submission = test[[dataset["id_column"]]].copy()
    # The column of a class that is named like the id column has a prefix.
    renamed = {dataset["id_column"]: f"prob_{dataset['id_column']}"}
    for column, labels in get_targets(dataset, train).items():
        features = train.loc[labels.index, names]
        model = make_model(dataset, features, labels).fit(features, labels)
        if dataset["task"] == "regression":
            submission[column] = model.predict(test[names]).clip(labels.min(), labels.max())
        elif dataset["task"] == "multiclass" and not dataset["needs_probabilities"]:
            submission[column] = model.predict(test[names])
        else:
            scores = pd.DataFrame(model.predict_proba(test[names]), columns=model.classes_)
            if dataset["task"] == "multiclass":
                scores = scores.reindex(columns=dataset["classes"], fill_value=0)
                return submission.join(scores.rename(columns=renamed))
            submission[renamed.get(column, column)] = scores.get(True, 0)
    return submission


def predict_lines(dataset: dict, texts: list[str], labels: list[str], test: list[str]) -> str:
    """A submission for files with one example a line."""
    [target], ids = dataset["target_columns"], {"id_column": "line"}
    train = pd.DataFrame({"line": "", "text": texts, target: labels})
    submission = predict_table(dataset | ids, train, pd.DataFrame({"line": "", "text": test}))
    submission["line"] = range(1, len(test) + 1)
    return submission.rename(columns={"line": "id"}).to_csv(index=False)


# %% The submission
for name, dataset in DATASETS.items():
    text_columns = [dataset["id_column"], *dataset["target_columns"]]
    for files in dataset["parts"]:
        output = HERE / files["output"]
        if dataset["train_text_file"] and files["data_file"]:
            paths = dataset["train_text_file"], dataset["train_file"], files["data_file"]
            texts, labels, test = (read_lines(find_file(name, path)) for path in paths)
            if len(texts) == len(labels):
                output.write_text(predict_lines(dataset, texts, labels, test), encoding="utf-8")
                print(f"Trained on {len(texts):,} lines, and wrote {output}")
                continue
        elif dataset["id_column"] and dataset["train_file"] and files["data_file"]:
            train = read_table(find_file(name, dataset["train_file"]), text_columns)
            test = read_table(find_file(name, files["data_file"]), text_columns)
            if len(test.columns.intersection(train.columns)) > 1:
                predict_table(dataset, train, test).to_csv(output, index=False)
                print(f"Trained on {len(train):,} rows, and wrote {output}")
                continue
        shutil.copyfile(find_file(name, files["sample_file"]), output)
        print(f"This script has no model for {name}, so {output} is the sample submission.")
        print(f"Replace its predictions with yours. {dataset['format']}")
