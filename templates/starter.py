"""A first entry: a simple model for each dataset. Make it your own.

    pip install CLIENT_URL
    python starter.py
    heldout submit entry.zip

Keep this file beside the dataset directories of one track.
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from heldout.client import Dataset, Prediction, load_dataset, write_entry
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

HERE = Path(__file__).parent
# The challenge's datasets with their metrics. The first metric ranks.
METRICS: dict[str, list[str]] = {}


def make_encoder(dataset: Dataset, examples: Any) -> Any:
    """A transformer from this kind of data to numeric features on a common scale."""
    if dataset.kind == "text":
        return TfidfVectorizer(token_pattern=r"\w+", sublinear_tf=True)
    if dataset.kind == "smiles":
        return TfidfVectorizer(analyzer="char", ngram_range=(1, 4), lowercase=False)
    if dataset.kind == "letters":
        return OneHotEncoder(handle_unknown="ignore")
    if dataset.kind == "table":
        numbers = [column.name for column in examples if column.dtype.is_numeric()]
        scale = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
        one_hot = OneHotEncoder(handle_unknown="ignore", max_categories=100)
        return make_column_transformer((scale, numbers), remainder=one_hot)
    return StandardScaler() if dataset.kind == "dense" else MaxAbsScaler()


def make_model(dataset: Dataset, examples: Any) -> Pipeline:
    if dataset.task == "regression":
        learner = Ridge()
    else:
        # The balanced error rate counts each class alike, however rare it is.
        balanced = METRICS[dataset.name][0] in ("ber", "prediction_score")
        learner = LogisticRegression(class_weight="balanced" if balanced else None, max_iter=1000)
    return make_pipeline(make_encoder(dataset, examples), learner)


def predict_next_symbols(dataset: Dataset, split: str) -> Prediction:
    """For sequences: the five symbols that most often follow the last one. -1 is the end."""
    followers = defaultdict(Counter)
    for sequence in dataset.features("train"):
        for symbol, follower in zip([None, *sequence], [*sequence, -1], strict=True):
            followers[symbol][follower] += 1
    last_symbols = [prefix[-1] if prefix else None for prefix in dataset.features(split)]
    rankings = [followers[last].most_common(5) or [(-1, 0)] for last in last_symbols]
    return Prediction([" ".join(str(symbol) for symbol, _ in each) for each in rankings])


predictions, guesses = {}, {}
for name, metrics in METRICS.items():
    param_files = list(HERE.rglob(f"{name}.param"))
    if len(param_files) != 1:
        sys.exit(f"Found {len(param_files)} {name}.param files in {HERE}. Unpack one track here.")
    dataset = load_dataset(param_files[0].parent)
    print(f"{name.upper()}: training on {dataset.rows['train']:,} examples", flush=True)
    if dataset.task == "next_symbol":
        for split in ("valid", "test"):
            predictions[name, split] = predict_next_symbols(dataset, split)
        continue
    examples, labels = dataset.features("train"), dataset.labels("train")
    model = make_model(dataset, examples).fit(examples, labels)

    for split in ("train", "valid", "test"):
        features = dataset.features(split)
        values, scores = model.predict(features), None
        if dataset.task == "binary":
            scores = model.predict_proba(features)[:, 1]  # the probability of +1
        if dataset.task == "regression":
            values = values.clip(labels.min(), labels.max())
        predictions[name, split] = Prediction(values, scores)

    if "prediction_score" in metrics or "dber" in metrics:  # these also need a guess of the BER
        accuracy = cross_val_score(model, examples, labels, scoring="balanced_accuracy", cv=3)
        guesses[name] = 1 - accuracy.mean()

write_entry(HERE / "entry.zip", predictions, guesses)
print(f"Wrote {HERE / 'entry.zip'}")
