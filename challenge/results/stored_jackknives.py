"""The stored form of entries' jackknives. It has no access control: views use `EntryComparer`."""

import hashlib
from collections.abc import Collection
from compression import zstd
from typing import Literal

import numpy as np
from pydantic_core import from_json, to_json

from challenge.models import Challenge, EntryJackknife
from datasets.slices import list_slice_metrics
from scoring.metrics import Metric
from scoring.statistics.jackknife import JackknifeKey, Jackknives, Untestable
from scoring.statistics.paired_tests import Jackknife

type Part = Literal["whole", "slices"]


def list_compared_metrics(challenge: Challenge, dataset: str) -> list[Metric]:
    """The ranking metric of the final split, and the others that the dataset names."""
    rules = challenge.scheme
    ranking = rules.metrics[dataset][rules.final_split][0]
    named = list_slice_metrics(challenge.spec.get_dataset(dataset), rules.final_split)
    return [ranking, *(metric for metric in named if metric.name != ranking.name)]


def hash_jackknife_inputs(challenge: Challenge) -> str:
    """Of all that a jackknife depends on, apart from its entry. Other entries are no input."""
    rules = challenge.scheme
    metrics = {d: [m.name for m in list_compared_metrics(challenge, d)] for d in rules.metrics}
    inputs = [challenge.label_version_id, rules.final_split, metrics]
    return hashlib.sha256(to_json(inputs)).hexdigest()


def build_jackknife_row(
    challenge: Challenge, entry_id: int, dataset: str, input_hash: str, jackknives: Jackknives
) -> EntryJackknife:
    return EntryJackknife(
        challenge=challenge,
        entry_id=entry_id,
        dataset=dataset,
        input_hash=input_hash,
        whole=_encode({key: each for key, each in jackknives.items() if key.column is None}),
        slices=_encode({key: each for key, each in jackknives.items() if key.column is not None}),
    )


def load_jackknives(
    challenge: Challenge, entry_ids: Collection[int], dataset: str, part: Part
) -> dict[int, Jackknives]:
    """By entry, for those that have current ones."""
    rows = EntryJackknife.objects.filter(
        entry__in=entry_ids, dataset=dataset, input_hash=hash_jackknife_inputs(challenge)
    )
    return {entry: _decode(content) for entry, content in rows.values_list("entry", part)}


def _encode(jackknives: Jackknives) -> bytes:
    """A line of JSON, and then all deviations as float32, in Zstandard."""
    header = [
        (key, each)
        if isinstance(each, Untestable)
        else (key, (each.value, len(each.deviations), *each[2:]))
        for key, each in jackknives.items()
    ]
    arrays = (each.deviations for each in jackknives.values() if isinstance(each, Jackknife))
    body = b"".join(array.astype("<f4").tobytes() for array in arrays)
    return zstd.compress(to_json(header) + b"\n" + body)


def _decode(content: bytes) -> Jackknives:
    header, _, body = zstd.decompress(content).partition(b"\n")
    remaining = np.frombuffer(body, "<f4")
    jackknives: Jackknives = {}
    for key, fields in from_json(header):
        if isinstance(fields, str):
            jackknives[JackknifeKey(*key)] = Untestable(fields)
        else:
            value, count, *others = fields
            jackknives[JackknifeKey(*key)] = Jackknife(value, remaining[:count], *others)
            remaining = remaining[count:]
    return jackknives
