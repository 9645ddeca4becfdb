"""HIVA, from the National Cancer Institute's AIDS antiviral screen."""

import numpy as np
import polars as pl
from rdkit import Chem, rdBase
from rdkit.Chem import rdFingerprintGenerator

from datasets.recipes.five_datasets import Examples, mark_top_scores
from datasets.sources import SourceFile
from datasets.writer import Features

FILES = [
    SourceFile(
        "hiv/HIV.csv",
        "https://deepchemdata.s3-us-west-1.amazonaws.com/datasets/HIV.csv",
        "9ffa7fe57dc86c342627ee1d5255e937e2ab812393c73c4d16c697022f6e1d22",
        mirror_url="https://deepchemdata.s3.us-west-1.amazonaws.com/datasets/HIV.csv",
    )
]
CREDIT = (
    "From the AIDS antiviral screen of the United States National Cancer Institute, as MoleculeNet "
    "(Wu and others, 2018) gives it. The few molecules that RDKit cannot read are left out."
)
CARD = """\
Each example is a molecule's structure, without 3D coordinates. RDKit reads every one.
The `.mlabels` file gives the screen's own verdict on each training molecule: `CA` for active,
`CM` for moderately active and `CI` for inactive. Both `CA` and `CM` count as yes.

Activity follows from the groups of atoms that a molecule holds, how many of each there are, how
they are arranged, and from its size.
"""
FINGERPRINT_BITS = 1617

# Parameters of the synthetic source.
ROW_COUNT, POSITIVE_COUNT, VERY_ACTIVE_COUNT = 41_120, 1443, 404
MAX_LINKS = 6

# Any end, followed by any links and another end, is valid SMILES.
ENDS = "C N O F Cl Br S C1CC1".split()  # noqa: SIM905
LINKS = (  # noqa: SIM905
    "C CC CO CN CS C(C) C(O) C(N) C(F) C(Cl) C(=O) C(=S) C=C C#C C(=O)N C(=O)O C(C#N) S(=O)(=O) "
    "N(C)C C(C)(C) C(F)(F) P(=O)(O) c1ccc(cc1) c1ccc(o1) c1cnc(s1) C1CC(C1)"
).split()


def read_source(content: bytes) -> pl.DataFrame:
    return pl.read_csv(content, columns=["smiles", "activity"]).drop_nulls()


def build_examples(compounds: pl.DataFrame, rng: np.random.Generator) -> Examples:
    generator = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=FINGERPRINT_BITS)
    fingerprints = np.zeros((len(compounds), FINGERPRINT_BITS), np.uint8)
    is_valid = np.zeros(len(compounds), bool)
    with rdBase.BlockLogs():
        for row, smiles in enumerate(compounds["smiles"]):
            if molecule := Chem.MolFromSmiles(smiles):
                fingerprints[row], is_valid[row] = generator.GetFingerprintAsNumPy(molecule), True
    smiles, activity = (column.to_numpy() for column in compounds.filter(is_valid))
    card = CARD
    if rejected_count := np.count_nonzero(~is_valid):
        card += f"\nThe source has {rejected_count} more molecules, which RDKit refuses.\n"
    prior = Features("smiles", smiles, card, mlabels=activity)
    return Examples(activity != "CI", fingerprints[is_valid], prior)


def generate_source(rng: np.random.Generator) -> pl.DataFrame:
    """Activity depends on group counts and on size, which a binary fingerprint omits."""
    count = 2 * ROW_COUNT  # short chains repeat
    links = rng.integers(len(LINKS), size=(count, MAX_LINKS))
    present = np.arange(MAX_LINKS) < rng.integers(2, MAX_LINKS + 1, (count, 1))
    ends = rng.choice(ENDS, (count, 2))
    pieces = np.hstack([ends[:, :1], np.where(present, np.array(LINKS)[links], ""), ends[:, 1:]])

    effects = rng.permutation(np.linspace(-1, 1, len(LINKS)) ** 3)
    potency = (effects[links] * present).sum(axis=1) + 0.25 * present.sum(axis=1)
    compounds = (
        pl.from_numpy(pieces)
        .select(smiles=pl.concat_str(pl.all()), potency=potency + 0.55 * rng.logistic(size=count))
        .unique("smiles", keep="first", maintain_order=True)
        .head(ROW_COUNT)
    )
    potency = compounds["potency"].to_numpy()
    conditions = [mark_top_scores(potency, count) for count in (VERY_ACTIVE_COUNT, POSITIVE_COUNT)]
    activity = np.select(conditions, ["CA", "CM"], "CI")
    return compounds.select("smiles", activity=pl.Series(activity))
