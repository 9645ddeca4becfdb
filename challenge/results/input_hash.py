"""The hash by which a stored bootstrap names the ranking that it describes."""

import hashlib
import json
from collections.abc import Iterable

from challenge.models import Challenge
from scoring.ranking import filter_pool
from scoring.standings import Standings


def hash_ranking_inputs(challenge: Challenge, parts: Iterable[Standings]) -> str:
    """Hash one JSON array: the rules, then the list of the pool's members in order of receipt."""
    rules, split = challenge.scheme, challenge.scheme.final_split
    members = []
    for standings in parts:
        for c in filter_pool(standings.list_candidates(split), rules.pool):
            if c.values:
                fields = (c.entry, c.entrant, c.role.name, c.values, c.tracks)
                text = json.dumps(fields, sort_keys=True)
                members.append((standings.entries[c.entry].received, c.entry, text))
    members.sort()
    metrics = {dataset: splits[split][0].name for dataset, splits in rules.metrics.items()}
    settings = [challenge.label_version_id, rules.tracks, rules.overall, metrics]
    digest = hashlib.sha256(f"{json.dumps(settings, sort_keys=True)[:-1]}, [".encode())
    for index, (*_, text) in enumerate(members):
        digest.update(f"{', ' if index else ''}{text}".encode())
    digest.update(b"]]")
    return digest.hexdigest()
