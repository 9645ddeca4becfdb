import io
import json
import subprocess
from fractions import Fraction

import pytest
from django.core.management import call_command
from hypothesis import given
from hypothesis import strategies as st

from client.errors import InputError
from tests.support.servers import MANAGE_COMMAND

HEADER = "entry,entrant,received,dataset,track,ber"


def format_table(entries, header=HEADER):
    """Each entry is (entrant, a value or None per dataset, a track per dataset), oldest first."""
    lines = [
        f"{number},{entrant},2027-01-13T10:{number:02}:00Z,{dataset},{track},{value}"
        for number, (entrant, values, tracks) in enumerate(entries, 1)
        for dataset, value, track in zip("abc", values, tracks, strict=False)
        if value is not None
    ]
    return "\n".join([header, *reversed(lines)]) + "\n"


@pytest.fixture(scope="module")
def run_rank(tmp_path_factory):
    path = tmp_path_factory.mktemp("rank") / "results.csv"

    def run_command(text, *options):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        call_command("rank", path, "--json", *options, stdout=(out := io.StringIO()))
        return json.loads(out.getvalue())

    return run_command


def list_ranks(rows):
    return [(row["place"], row["entry"]) for row in rows]


AGNOSTIC = ["agnostic"] * 3
WEAK_THEN_STRONG = [
    ("bo", (0.40, 0.40, 0.22), AGNOSTIC),
    ("bo", (0.41, 0.41, 0.24), AGNOSTIC),
    ("al", (0.10, 0.10, 0.30), AGNOSTIC),
    ("bo", (0.11, 0.11, 0.20), AGNOSTIC),
]


def test_pool_can_change_winner(run_rank):
    def get_scores(pool):
        rows = run_rank(format_table(WEAK_THEN_STRONG), "--last=1", f"--pool={pool}")["overall"][
            "agnostic"
        ]
        return [(row["entrant"], round(row["score"], 4)) for row in rows]

    assert get_scores("counted") == [("al", 0.6667), ("bo", 0.8333)]
    assert get_scores("all") == [("bo", 0.4167), ("al", 0.5)]


values = st.sampled_from([0.1, 0.2, 0.3])
tracks = st.tuples(*[st.sampled_from(["agnostic", "prior"])] * 3)
entries = st.tuples(st.sampled_from("xyz"), st.tuples(values, values, values | st.none()), tracks)


@given(st.lists(entries, max_size=15), st.integers(1, 3), st.sampled_from(["all", "counted"]))
def test_every_rank_agrees_with_brute_force(run_rank, entries, last, pool):
    entries = dict(enumerate([("x", (0.2, 0.2, 0.2), AGNOSTIC), *entries], 1))
    complete = [n for n, entry in entries.items() if None not in entry[1]]
    counted = [
        n
        for n in complete
        if sum(m > n and entries[m][0] == entries[n][0] for m in complete) < last
    ]

    def compute_relative_rank(n, d):
        pooled = [entries[m][1][d] for m in (entries if pool == "all" else counted)]
        pooled = [value for value in pooled if value is not None]
        return Fraction(1 + sum(value < entries[n][1][d] for value in pooled), len(pooled))

    def rank_scores(scores):
        order = sorted(scores, key=scores.get)
        return [(1 + sum(s < scores[n] for s in scores.values()), str(n)) for n in order]

    output = run_rank(format_table(entries.values()), f"--last={last}", f"--pool={pool}")
    for track in ("agnostic", "prior"):
        here = [n for n in counted if max(entries[n][2]) == track]
        overall = {n: sum(compute_relative_rank(n, d) for d in range(3)) for n in here}
        assert list_ranks(output["overall"][track]) == rank_scores(overall)
        for d, name in enumerate("abc"):
            scores = {n: entries[n][1][d] for n in counted if entries[n][2][d] == track}
            assert list_ranks(output["datasets"][name][track]) == rank_scores(scores)


def test_five_entries_count_and_command_needs_no_data_directory(tmp_path):
    path = tmp_path / "results.csv"
    path.write_text(format_table([("al", [n / 10], ["main"]) for n in range(1, 7)]))
    environment = {"HELDOUT_DATA": str(tmp_path / "data")}
    process = subprocess.run(
        [*MANAGE_COMMAND, "rank", path], capture_output=True, text=True, env=environment
    )
    lines = [line.split() for line in process.stdout.splitlines()]
    assert lines[:3] == [
        ["Overall,", "main", "track"],
        ["Place", "relative_rank", "Entrant", "(entry)"],
        ["1", "0.2", "al", "(2)"],
    ]
    assert not (tmp_path / "data").exists()


def test_unknown_metric_requires_direction(run_rank):
    two = [("al", [0.6], ["main"]), ("bo", [0.9], ["main"])]
    assert (
        run_rank(format_table(two, HEADER.replace("ber", "AUC")))["overall"]["main"][0]["entrant"]
        == "bo"
    )
    own = format_table(two, HEADER.replace("ber", "cost"))
    assert run_rank(own, "--metric=cost=lower")["overall"]["main"][0]["entrant"] == "al"
    with pytest.raises(InputError, match="--metric NAME=higher"):
        run_rank(own)


def test_mixed_track_entry_requires_track_order(run_rank):
    mixed = format_table([("al", (0.1, 0.1), ("small", "big"))])
    with pytest.raises(InputError, match="mixes tracks"):
        run_rank(mixed)
    assert list_ranks(run_rank(mixed, "--tracks=small,big")["overall"]["big"]) == [(1, "1")]


def test_entrant_id_separates_equal_names(run_rank):
    text = f"{HEADER},entrant_id\n1,al,2027-01-01,a,main,0.1,7\n2,al,2027-01-02,a,main,0.2,8\n"
    assert list_ranks(run_rank(text, "--last=1", "--best")["overall"]["main"]) == [
        (1, "1"),
        (2, "2"),
    ]


def test_spreadsheet_export_gives_same_ranks(run_rank):
    clean = format_table(WEAK_THEN_STRONG)
    saved = clean.replace(",", ";").replace("0.", "0,").replace("2027-01-13T", "13.01.2027 ")
    saved = "Results\n\n" + saved.replace("Z;", ";").replace("entry;", "Entry;") + ";;;;;\n"
    assert run_rank(saved.replace("\n", "\r\n").encode("utf-16"), "--last=1") == run_rank(
        clean, "--last=1"
    )


def test_times_are_compared_across_zones(run_rank):
    text = f"{HEADER}\n1,al,2027-01-01T23:00-12:00,a,m,0.1\n2,al,2027-01-02T01:00Z,a,m,0.2\n"
    assert list_ranks(run_rank(text, "--last=1")["overall"]["m"]) == [(1, "1")]


@pytest.mark.parametrize(
    ("first_time", "row", "line", "cause"),
    [
        ("2027-01-01", "1,al,2027-01-01,A,main,0.1", 3, "already has a row for 'a'"),
        ("2027-01-01", "1,bo,2027-01-01,b,main,0.1", 3, "another entrant"),
        ("2027-01-01", "2,bo,2027-01-02,a,main,NaN", 3, "Found 'NaN'"),
        ("2027-01-01", "2,bo,2027-01-02,a,main,", 3, "an empty cell"),
        ("2027-01-01", '2,bo,2027-01-02,a,main,"1,234"', 3, "decimals or thousands"),
        ("2027-01-01", "2,,2027-01-02,a,main,0.1", 3, "no entrant"),
        ("2027-01-01", "2,Al,2027-01-02,a,main,0.1", 3, "one entrant"),
        ("2027-01-01", "2,bo,soon,a,main,0.1", 3, "is not a date"),
        ("2027-01-01", "2,bo,2027-01-02T00:00Z,a,main,0.1", 3, "both have a zone"),
        ("01/02/2027", "2,bo,02/01/2027,a,main,0.1", 2, "the day or the month first"),
    ],
)
def test_ambiguous_row_is_rejected_with_line(run_rank, first_time, row, line, cause):
    with pytest.raises(InputError, match=f"results.csv, line {line}: .*{cause}"):
        run_rank(f"{HEADER}\n1,al,{first_time},a,main,0.5\n{row}\n")
