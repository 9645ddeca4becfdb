"""The Performance Prediction Challenge of 2006."""

from datasets.recipes.base import Recipe
from datasets.recipes.five_datasets import build_dataset_specs, write_datasets
from datasets.spec import ChallengeSpec, Rules

OVERVIEW = """\
How good is your classifier, and do you know it? For each of five problems with two classes, send
your predictions and a **guess** of their balanced error rate (BER) on the test split. The guess is
one number from 0 to 1, in a file such as `ada.guess`.

The final ranking is by the **prediction score**: your test BER, plus a penalty for the distance
between it and your guess. The penalty fades where that distance is small beside the BER's own error
bar. A missing guess counts as a guess of 1, which costs a lot.

The live board ranks by validation BER. That split is tiny, so cross-validation on the training
split will tell you more.

The challenge follows the one of the same name from 2006. Its data and splits are made anew, so
scores compare with that one's only roughly.
"""

RECIPE = Recipe(
    ChallengeSpec(
        slug="ppc",
        title="Performance Prediction Challenge",
        summary="Five classification problems. Predict the labels, and your own error rate.",
        tracks=["agnostic"],
        source="public",
        rules=Rules(overall="mean_rank", train_predictions=True),
        datasets=build_dataset_specs(["prediction_score", "ber", "auc"]),
    ),
    write_datasets,
    pages={"overview": OVERVIEW},
)
