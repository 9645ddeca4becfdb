"""The reference entry: each token's most frequent training tag."""

import polars as pl

from client.errors import InputError
from scoring.tasks.reference_methods import PublicData, ReferenceMethod
from scoring.tasks.tagging.sentences import TAG_NAMES
from scoring.tasks.tagging.training import assign_frequent_tags, read_training_tokens


def predict_frequent_tags(data: PublicData, part: str) -> pl.DataFrame:
    if data.train_file is None:
        raise InputError("The most frequent tag needs a training file. Add one.")
    schema = data.schema
    training = read_training_tokens(
        data.read_file(data.train_file),
        schema.id_column or "id",
        [*schema.target_columns, *TAG_NAMES],
        schema.options["tag_column"],
    )
    return assign_frequent_tags(training, schema.inputs[part]["tokens"]).to_frame("prediction")


def get_unsupported_reason(data: PublicData) -> str | None:
    has_training_tags = data.train_file and data.schema.options["tags"]
    return None if has_training_tags else "it has no training file with tokens and tags"


REFERENCE_METHODS = [
    ReferenceMethod(
        "frequent_tag",
        predict_frequent_tags,
        task="tagging",
        title="Most frequent tag",
        description="Each token gets the tag that it most often has in the training file.",
        get_unsupported_reason=get_unsupported_reason,
    )
]
