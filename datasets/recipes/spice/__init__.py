"""The Sequence PredIction ChallengE (Balle, Eyraud, Luque, Quattoni and Verwer, ICGI 2016)."""

from itertools import chain
from pathlib import Path

import numpy as np

from client.formats.symbols import Sequences
from datasets.recipes.base import Build, Recipe
from datasets.recipes.spice import problems
from datasets.spec import ChallengeSpec, DatasetSpec, Rules
from datasets.splitting import split_consecutively
from datasets.writer import Features

OVERVIEW = """\
What comes next? Each problem gives you whole sequences of numbered symbols to learn from, and then
the beginnings of other sequences. For each of those prefixes, rank the five symbols that are
likeliest to follow. The symbol `-1` means that the sequence ends there.

A ranking is scored by NDCG@5. Each symbol earns its true probability, divided by log2(rank + 1),
and the total is divided by that of the best ranking. Where the truth is a single symbol, ranking it
first scores 1, second 0.63 and fifth 0.39. A repeated symbol earns nothing the second time.

Your overall score is the **sum** over the problems. They differ a lot, so a method that wins one
may lose the next.

The challenge follows the Sequence PredIction ChallengE (SPiCe) that Borja Balle, Rémi Eyraud,
Franco M. Luque, Ariadna Quattoni and Sicco Verwer ran for ICGI 2016.
"""

TRUST_NOTICE = """
## This board rests on trust

The validation split is that challenge's public test set, and the test split is its private one.
The targets of both have been published, so anyone could copy them, and no check here would tell.
Learn from the training sequences alone. Where prizes or grades depend on the ranking, ask the
organizers for synthetic data.
"""

CARD = """\
{origin}

The alphabet has {alphabet:,} symbols, numbered from 0. A training sequence has {mean:.1f} of them \
on average, and at most {longest:,}. The training file holds whole sequences, and the other two \
hold prefixes. The target of a prefix is {target}.

A target is written as the gain of the best ranking, then each possible symbol with its \
probability: `1.0 11 1.0` says that 11 follows. You need no training labels, since the sequences \
are their own. That file has, for each sequence, the symbol after one random cut.
"""
REAL_ORIGIN = (
    "Problem {} of SPiCe, with its rows shuffled. In a paper, cite Balle, Eyraud, "
    "Luque, Quattoni and Verwer, *Results of the Sequence PredIction ChallengE (SPiCe)*, ICGI 2016."
)
SYNTHETIC_ORIGIN = "Sequences from a random hidden Markov model, in the form of SPiCe's problem {}."


def build_spec(sources: Path | None) -> ChallengeSpec:
    return ChallengeSpec(
        slug="spice",
        title="Sequence Prediction Challenge",
        summary="Learn from sequences of symbols, then rank the five likeliest to come next.",
        source="public",
        rules=Rules(overall="sum"),
        datasets=[
            DatasetSpec(name=f"p{n}", task="next_symbol", metrics=["ndcg5"], summary=f"Problem {n}")
            for n in problems.list_complete_problems(sources)
        ],
    )


def write_datasets(build: Build) -> None:
    build.folder.add_page("overview", OVERVIEW if build.synthetic else OVERVIEW + TRUST_NOTICE)
    numbers = problems.list_complete_problems(build.sources)
    for index, number in enumerate(numbers):

        def report_progress(step: str, share: float, index: int = index) -> None:
            build.progress(step, (index + share) / len(numbers))

        report_progress(f"Problem {number}", 0)
        if build.synthetic:
            problem = problems.generate_problem(number, build.rng)
        else:
            problem = problems.read_problem(number, build.sources, report_progress)
        origin = (SYNTHETIC_ORIGIN if build.synthetic else REAL_ORIGIN).format(number)
        add_problem(build, f"p{number}", problem, origin)


def add_problem(build: Build, name: str, problem: problems.SpiceProblem, origin: str) -> None:
    train = problem.sequences["train"]
    is_exact = any(len(target.split()) > 3 for target in problem.targets["valid"])
    target = "the probability of each next symbol" if is_exact else "the one symbol that came next"
    card = CARD.format(
        origin=origin,
        alphabet=train.alphabet,
        mean=train.lengths.mean(),
        longest=train.lengths.max(),
        target=target,
    )
    rows = Sequences.from_rows(chain(*problem.sequences.values()), train.alphabet)
    _, train_labels = problems.sample_prefixes(train, build.rng)
    labels = np.concatenate([train_labels, *problem.targets.values()])
    splits = split_consecutively([len(each) for each in problem.sequences.values()])
    build.folder.add_view("main", name, Features("symbols", rows, card), labels, splits, build.rng)


RECIPE = Recipe(build_spec(None), write_datasets, pages={}, build_spec=build_spec)
