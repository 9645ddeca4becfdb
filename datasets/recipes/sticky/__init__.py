"""How far a folded string sticks to itself: train on clean strings, and test on mutated ones."""

from datasets.recipes.base import Build, Recipe
from datasets.recipes.practice import PRACTICE_NOTICE, add_string_dataset
from datasets.recipes.sticky import strings
from datasets.spec import ChallengeSpec, DatasetSpec, Rules

MUTATION_RATES = {"rate20": 0.2, "rate40": 0.4, "rate60": 0.6}
TRAIN, VALID, TEST = 60_000, 3_000, 30_000

RULE = """\
Each example is a string of 40 letters from `ABCD`. `A` sticks to `C`, and `B` to `D`. Fold the
string in the middle, so that the first letter meets the last, and count the pairs that stick, from
the outside in, until one does not.

| Pairs in a row | Class |
|---|---|
| 0 | `NONSTICK` |
| 1 or 2 | `12-STICKY` |
| 3 or 4 | `34-STICKY` |
| 5 or 6 | `56-STICKY` |
| 7 to 19 | `78-STICKY` |
| All 20 | `STICK_PALINDROME` |
"""
OVERVIEW = f"""\
{RULE}
You train on clean strings, in classes of equal size. You are tested on strings that have mutated,
more in each of the three datasets, so a learner that took a short cut will show it. Results are
ranked by accuracy. The balanced error rate (BER) beside it counts the classes present alike.

{PRACTICE_NOTICE}"""
ORIGIN = """\
A string starts as a stick palindrome. As many outer pairs as some class needs are set aside, and
every other letter changes. In the training split the pairs set aside stay as they are. In the
validation and test splits each of their letters changes with probability {rate}, so the stickier
classes are rare there, and may be absent. The label is always that of the final string.
"""


def write_datasets(build: Build) -> None:
    for index, (name, rate) in enumerate(MUTATION_RATES.items()):
        build.progress(f"Building {name}", index / len(MUTATION_RATES))
        mutated = [strings.generate_mutated(rows, rate, build.rng) for rows in (VALID, TEST)]
        card = f"{RULE}\n{ORIGIN.format(rate=rate)}"
        add_string_dataset(
            build, name, card, [strings.generate_balanced(TRAIN, build.rng), *mutated]
        )


RECIPE = Recipe(
    ChallengeSpec(
        slug="sticky",
        title="Sticky Strings",
        summary="Say how far a folded string sticks to itself, once it has mutated. For practice.",
        source="synthetic",
        rules=Rules(overall="mean"),
        datasets=[
            DatasetSpec(
                name=name,
                task="multiclass",
                metrics=["accuracy", "ber"],
                summary=f"Tested at a mutation rate of {rate}",
            )
            for name, rate in MUTATION_RATES.items()
        ],
    ),
    write_datasets,
    pages={"overview": OVERVIEW, "data": ORIGIN.format(rate="0.2, 0.4 or 0.6, by dataset")},
)
