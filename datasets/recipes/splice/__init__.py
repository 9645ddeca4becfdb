"""Acceptor splice sites, after the Pascal Large Scale Learning Challenge of 2008."""

from datasets.recipes.base import SYNTHETIC_CREDIT, Build, Recipe
from datasets.recipes.splice import sources, synthetic
from datasets.recipes.splice.sources import BASES, LENGTH
from datasets.spec import ChallengeSpec, DatasetSpec, Rules
from datasets.streaming_writer import add_streamed_dataset

QUESTION = "Is this AG an acceptor splice site?"
OVERVIEW = """\
A cell cuts the introns out of a gene's transcript and joins the exons that remain. Nearly every
intron ends in the bases `AG`, but few `AG`s end an intron. Given 200 bases around an `AG`, say how
likely it is to be such an **acceptor splice site**.

Send one real number for each window, one a line, in `dna_valid.resu` and `dna_test.resu`. Larger
means more likely. Only the order of your numbers counts, so any scale will do.

Sites are rare, so results are ranked by **average precision** (APR): walk down your list from the
top, note the share of true sites so far at each true site, and take the mean. Tied rows count as
the mean over all their orders. A random list scores about the share of sites. AUC is shown too.

The task and the form of its data follow the DNA problem of the Pascal Large Scale Learning
Challenge of 2008.
"""
CARD = """\
Each example is a window of 200 bases of DNA, with `AG` at positions 99 and 100, counted from 1.
The label is 1 if that `AG` is the end of an intron, and -1 if it is not. Rows are in random order.

{origin}
"""
USAGE_TEXT = """\
`features` gives a matrix with a byte for each base. `batches` reads a split of any size in parts.

```python
from heldout.client import Prediction, load_dataset, write_entry

dna = load_dataset("DNA")
scores = [window[93:98].tobytes().count(b"T") for part in dna.batches("valid") for window in part]
write_entry("entry.zip", {("dna", "valid"): Prediction(scores)})
```
"""
WORM_ORIGIN = """\
The windows come from the genome of the worm *C. elegans*. Neighbouring windows overlap, so each
split has chromosomes of its own. For the same reason, cross-validation on the training split is a
little optimistic.

Credit: Sonnenburg, Ong and the Friedrich Miescher Laboratory."""
PASCAL_ORIGIN = """\
The windows come from a file in the layout of the Pascal Large Scale Learning Challenge (2008).
Neighbouring windows may overlap, so each split is one unbroken stretch of that file."""


def write_dataset(build: Build) -> None:
    if build.synthetic:
        splits = {s: synthetic.generate_windows(n, build.rng) for s, n in synthetic.ROWS.items()}
        origin = SYNTHETIC_CREDIT
    elif build.sources and (directory := build.sources / sources.PASCAL_DIRECTORY).is_dir():
        splits, origin = sources.read_pascal_splits(directory, build.progress), PASCAL_ORIGIN
    else:
        splits, origin = sources.read_worm_splits(build.sources, build.progress), WORM_ORIGIN
    card = CARD.format(origin=origin)
    add_streamed_dataset(
        build.folder, "dna", splits, build.rng, alphabet=BASES, length=LENGTH, card=card
    )
    build.folder.add_page("data", f"{card}\n{USAGE_TEXT}")


RECIPE = Recipe(
    ChallengeSpec(
        slug="splice",
        title="Splice Site Recognition",
        summary="Find the few windows of DNA where an intron ends. Entries are raw scores.",
        source="public",
        rules=Rules(overall="mean"),
        datasets=[DatasetSpec(name="dna", title="DNA", metrics=["apr", "auc"], summary=QUESTION)],
    ),
    write_dataset,
    pages={"overview": OVERVIEW},
)
