"""Evolve rules: covering, a genetic algorithm in each example's niche, and subsumption.

A new rule is evaluated on every training row at once, so its fitness needs no running estimate.
"""

import random
from collections.abc import Iterable

import numpy as np

from baselines.lcs.rules import LabelledRowIndex, Rule, assign_rows, pack_bits

POPULATION_SIZE, NICHE_SIZE, TOURNAMENT_SIZE = 1000, 12, 3
COVERED_BITS = 4  # the mean number of bits in a covering rule's mask
CROSSOVER_RATE = 0.5
GENERATION_SIZE, MAX_GENERATIONS = 1000, 100
"""A generation is this many examples, after which the rule list is evaluated."""
MAX_STAGNATION, MAX_STAGNATION_SOLVED = 20, 5
"""Early stopping: the number of generations without a better list, with and without errors."""


class Population:
    def __init__(self, rows: LabelledRowIndex, seed: int = 0) -> None:
        self.rows, self.random = rows, random.Random(seed)
        self.fitness: dict[Rule, float] = {}

    def learn_example(self, string: int, label: int) -> None:
        niche = [r for r in self.fitness if string & r.mask == r.values and r.label == label]
        niche.sort(key=self.fitness.__getitem__, reverse=True)
        while len(niche) > NICHE_SIZE:
            del self.fitness[niche.pop()]
        mask = self._breed_mask(niche) if niche else self._draw_covering_mask()
        # Taking the values from the example keeps the new rule in its niche.
        self.add_rule(Rule(mask, string & mask, label), niche)
        if len(self.fitness) > POPULATION_SIZE:
            del self.fitness[min(self.fitness, key=self.fitness.__getitem__)]

    def add_rule(self, rule: Rule, others: list[Rule]) -> None:
        """A rule subsumes any that it covers and that is no fitter."""
        if rule in self.fitness:
            return
        fitness = self.rows.compute_fitness(rule)
        if any(self.fitness[other] >= fitness and other.subsumes(rule) for other in others):
            return
        for other in others:
            if self.fitness[other] <= fitness and rule.subsumes(other):
                del self.fitness[other]
        self.fitness[rule] = fitness

    def build_rule_list(self) -> list[Rule]:
        """The fittest rules that are mostly correct on the remaining rows, then a default rule."""
        rows, selected, rest = self.rows, [], self.rows.all
        for rule in sorted(self.fitness, key=self.fitness.__getitem__, reverse=True):
            correct, matched = rows.count_matches(rule, rest)
            if 2 * correct > matched:
                selected.append(rule)
                rest &= ~rows.match_rows(rule)
        rules = (Rule(0, 0, label) for label in range(len(rows.of_class)))
        default = max(rules, key=lambda r: (rows.count_matches(r, rest), rows.count_matches(r)))
        return [*selected, default]

    def _draw_covering_mask(self) -> int:
        length = self.rows.length
        probability = min(0.5, COVERED_BITS / length)
        return sum(1 << index for index in range(length) if self.random.random() < probability)

    def _breed_mask(self, niche: list[Rule]) -> int:
        """`niche` has the fittest first, so the lowest index drawn wins a tournament."""
        indices, length = range(len(niche)), self.rows.length
        winners = (min(self.random.choices(indices, k=TOURNAMENT_SIZE)) for _ in range(2))
        mask, mate = (niche[index].mask for index in winners)
        if self.random.random() < CROSSOVER_RATE:
            mask ^= (mask ^ mate) & self.random.getrandbits(length)
        for _ in range(self.random.randint(1, 2)):
            mask ^= 1 << self.random.randrange(length)
        return mask


def evolve_rules(bits: np.ndarray, labels: np.ndarray, seed: int) -> list[Rule]:
    """A list in which the first rule to match decides. The last one matches every string."""
    rows = LabelledRowIndex(bits, labels)
    population = Population(rows, seed)
    examples = list(zip(map(pack_bits, bits), labels.tolist(), strict=True))
    best, stalled = population.build_rule_list(), 0
    for _ in range(MAX_GENERATIONS):
        for example in population.random.choices(examples, k=GENERATION_SIZE):
            population.learn_example(*example)
        rules, stalled = _prune_rules(population.build_rule_list(), rows), stalled + 1
        if (rows.count_errors(rules), len(rules)) < (rows.count_errors(best), len(best)):
            best, stalled = rules, 0
        if stalled >= (MAX_STAGNATION if rows.count_errors(best) else MAX_STAGNATION_SOLVED):
            break
    return best


def merge_rules(rules: Iterable[Rule], bits: np.ndarray, labels: np.ndarray) -> list[Rule]:
    """Merge separately evolved rules, repeating evaluation and subsumption on these rows."""
    population = Population(LabelledRowIndex(bits, labels))
    for rule in rules:
        population.add_rule(rule, list(population.fitness))
    return _prune_rules(population.build_rule_list(), population.rows)


def _prune_rules(rules: list[Rule], rows: LabelledRowIndex) -> list[Rule]:
    """Drop each rule whose rows the later rules classify at least as well."""
    *decided, _ = assign_rows(rules, rows)
    kept, correct = [rules[-1]], rows.of_class[rules[-1].label]
    for rule, assigned in reversed(decided):
        if (assigned & rows.of_class[rule.label]).bit_count() > (assigned & correct).bit_count():
            matched = rows.match_rows(rule)
            kept.append(rule)
            correct = correct & ~matched | matched & rows.of_class[rule.label]
    return kept[::-1]
