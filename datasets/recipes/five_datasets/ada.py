"""ADA, from the Adult census extract."""

import numpy as np
import polars as pl

from datasets.recipes.five_datasets import Examples, mark_top_scores, sample_zipf, scale_to_999
from datasets.sources import SourceFile
from datasets.writer import Features

_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
FILES = [
    SourceFile(
        "adult/adult.data",
        f"{_UCI}/adult/adult.data",
        "5b00264637dbfec36bdeaab5676b0b309ff9eb788d63554ca0a249491c86603d",
    ),
    SourceFile(
        "adult/adult.test",
        f"{_UCI}/adult/adult.test",
        "a2a9044bc167a35b2361efbabec64e89d69ce82d9790d2980119aac5fd7e9c05",
    ),
]
CREDIT = (
    "From Adult, which Ronny Kohavi and Barry Becker drew from United States census data "
    "(UCI Machine Learning Repository). People with no known work class or occupation are left out."
)

ATTRIBUTES = {
    "age": "In years",
    "workclass": "The kind of employer",
    "fnlwgt": "The census's sampling weight: about how many people the row stands for",
    "education": "The highest level reached",
    "educationNum": "The same level as a number, from 1 to 16",
    "maritalStatus": "Married, divorced, never married and so on",
    "occupation": "The kind of work",
    "relationship": "The person's place in the household",
    "race": "As the census recorded it",
    "sex": "As the census recorded it",
    "capitalGain": "In dollars a year",
    "capitalLoss": "In dollars a year",
    "hoursPerWeek": "Hours of work",
    "nativeCountry": "Empty where it is unknown",
}
NUMERIC_COLUMNS = ["age", "fnlwgt", "educationNum", "capitalGain", "capitalLoss", "hoursPerWeek"]
ONE_HOT_COLUMNS = ["workclass", "maritalStatus", "occupation", "relationship", "race"]
CARD = "Each row is a person.\n\n| Column | Meaning |\n|---|---|\n" + "".join(
    f"| `{name}` | {meaning} |\n" for name, meaning in ATTRIBUTES.items()
)

# Parameters of the synthetic source.
ROW_COUNT, POSITIVE_COUNT = 46_033, 11_422
CATEGORIES = {
    "workclass": "Private Self-emp-not-inc Local-gov State-gov Self-emp-inc Federal-gov "
    "Without-pay",
    "maritalStatus": "Married-civ-spouse Never-married Divorced Separated Widowed "
    "Married-spouse-absent Married-AF-spouse",
    "occupation": "Prof-specialty Craft-repair Exec-managerial Adm-clerical Sales Other-service "
    "Machine-op-inspct Transport-moving Handlers-cleaners Farming-fishing Tech-support "
    "Protective-serv Priv-house-serv Armed-Forces",
    "relationship": "Husband Not-in-family Own-child Unmarried Wife Other-relative",
    "race": "White Black Asian-Pac-Islander Amer-Indian-Eskimo Other",
    "sex": "Male Female",
    "nativeCountry": "United-States Mexico Philippines Germany Canada India England Cuba China",
}
EDUCATION_LEVELS = (
    "Preschool 1st-4th 5th-6th 7th-8th 9th 10th 11th 12th HS-grad Some-college Assoc-voc "
    "Assoc-acdm Bachelors Masters Prof-school Doctorate"
)
EFFECT_SIZES = {"workclass": 0.4, "maritalStatus": 0.9, "occupation": 0.7, "nativeCountry": 0.9}


def read_source(train: bytes, test: bytes) -> pl.DataFrame:
    """Return a table of `ATTRIBUTES` and `income`."""
    lines = [line for line in (train + test).splitlines() if b"," in line]
    content, columns = b"\n".join(lines).replace(b", ", b","), [*ATTRIBUTES, "income"]
    return pl.read_csv(content, has_header=False, new_columns=columns, null_values="?")


def build_examples(people: pl.DataFrame, rng: np.random.Generator) -> Examples:
    people = people.drop_nulls(["workclass", "occupation"])
    flags = people.select(
        pl.col("sex") == "Male",
        pl.col("nativeCountry").ne_missing("United-States"),
        pl.lit(False).alias("the original's empty column"),
    )
    numbers = scale_to_999(people.select(NUMERIC_COLUMNS).to_numpy())
    one_hot = people.select(ONE_HOT_COLUMNS).to_dummies().to_numpy()
    return Examples(
        positive=people["income"].str.starts_with(">50K").to_numpy(),
        agnostic=np.hstack([numbers, one_hot, flags.to_numpy()]),
        prior=Features("table", people.select(*ATTRIBUTES), CARD),
    )


def generate_source(rng: np.random.Generator) -> pl.DataFrame:
    """Income depends on the country, of which the agnostic features keep one bit."""

    def zero_inflate(share: float, amounts: np.ndarray) -> np.ndarray:
        return np.where(rng.random(ROW_COUNT) < share, amounts, 0).astype(int)

    def draw_effects(count: int) -> np.ndarray:
        return rng.permutation(np.linspace(-1.5, 1.5, count))

    level = rng.binomial(15, 0.62, ROW_COUNT)
    people = {
        "age": np.minimum(17 + rng.gamma(2.6, 8.3, ROW_COUNT), 90).astype(int),
        "fnlwgt": rng.lognormal(12, 0.55, ROW_COUNT).astype(int),
        "education": np.array(EDUCATION_LEVELS.split())[level],
        "educationNum": level + 1,
        "capitalGain": zero_inflate(0.08, np.minimum(rng.lognormal(8.8, 1, ROW_COUNT), 99_999)),
        "capitalLoss": zero_inflate(0.05, rng.uniform(200, 4000, ROW_COUNT)),
        "hoursPerWeek": rng.normal(41, 12, ROW_COUNT).clip(1, 99).astype(int),
    }
    income = (
        -(((people["age"] - rng.uniform(44, 54)) / 22) ** 2)
        + 0.35 * level
        + 0.3 * draw_effects(16)[level]
        + 0.03 * people["hoursPerWeek"]
        + 2.5 * (people["capitalGain"] > 7000)
        + 0.6 * rng.logistic(size=ROW_COUNT)
    )
    for column, categories in CATEGORIES.items():
        names = np.array(categories.split())
        codes = sample_zipf(len(names), ROW_COUNT, rng)
        people[column] = names[codes]
        income += EFFECT_SIZES.get(column, 0) * draw_effects(len(names))[codes]
    people["income"] = np.where(mark_top_scores(income, POSITIVE_COUNT), ">50K", "<=50K")
    return pl.DataFrame(people).select(*ATTRIBUTES, "income")
