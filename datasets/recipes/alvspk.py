"""Agnostic Learning vs. Prior Knowledge (Guyon, Saffari, Dror and Cawley, 2007)."""

from datasets.recipes.base import Recipe
from datasets.recipes.five_datasets import build_dataset_specs, write_datasets
from datasets.spec import ChallengeSpec, Rules

OVERVIEW = """\
How much is it worth to know what your data means? Here are five problems with two classes each,
and two ways to take them on.

- In the **agnostic** track, an example is a row of numbers. The columns are shuffled and have no
  names, so only a good general method helps.
- In the **prior** track, you get the same examples as they came: census records, images,
  molecules, messages and forest plots, each with a description. Use all that you know about them.

There is little to train on and ten times as much to predict, so a method that overfits will show.
Results are ranked by the balanced error rate (BER): the mean of the error rates on the two classes.
Always answering with one class scores 0.5, however rare the other is.

The challenge follows the one that Isabelle Guyon, Amir Saffari, Gideon Dror and Gavin Cawley ran
for IJCNN 2007. Its data and splits are made anew, so scores compare with theirs only roughly.
"""

RECIPE = Recipe(
    ChallengeSpec(
        slug="alvspk",
        title="Agnostic Learning vs. Prior Knowledge",
        summary="Five classification problems, as nameless numbers or as raw data. "
        "How much does it help to know what the features mean?",
        tracks=["agnostic", "prior"],
        source="public",
        rules=Rules(pool="all", train_predictions=True),
        datasets=build_dataset_specs(["ber", "auc"]),
    ),
    write_datasets,
    pages={"overview": OVERVIEW},
)
