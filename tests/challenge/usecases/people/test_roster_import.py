import io

import polars as pl
import pytest
from django.core.files.base import ContentFile

from challenge.files.roster_files import read_roster
from challenge.models import StagedFile, Student
from challenge.usecases.people import rosters
from challenge.usecases.people.accounts import get_or_create_user
from challenge.usecases.people.roster_import import import_roster
from challenge.usecases.staging import stage_file
from client.errors import InputError
from tests.support.challenges import make_client
from tests.support.rosters import COURSE_URL, RosterPreview

ONE = ("Student One", "s1@example.edu", "204101")
FIRST = b"Name,Email,Student ID\nStudent One,s1@example.edu,204101\n"


def get_students(toy):
    return list(toy.challenge.students.values_list("name", "email", "number"))


def import_file(toy, content):
    return import_roster(toy.challenge, read_roster(content, "r.csv")[0], "r.csv", None)


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("brightspace-id/input.csv", [ONE]),
        ("blackboard-username/input.tsv", [("Student One", "", "s1"), ("Student Two", "", "s2")]),
        (
            "canvas-missing-id/input.csv",
            [("One, Student", *ONE[1:]), ("Two, Student", "s2@example.edu", "")],
        ),
        ("gradescope-roles/input.csv", [ONE]),
        ("moodle-french/input.csv", [ONE]),
        ("given-name-in-surname/input.csv", [("Test Testing", "s1@example.edu", "")]),
        ("workbook/input.xlsx", [ONE]),
    ],
)
def test_shared_roster(shared, case, expected):
    rows, _ = read_roster((shared / "cases/inputs/rosters" / case).read_bytes(), "r")
    assert [(row.name, row.email, row.number) for row in rows] == expected


def test_shared_second_import_adds_students(shared, toy):
    for name in ("first.csv", "second.csv"):
        import_file(toy, (shared / "cases/inputs/rosters/second-import" / name).read_bytes())
    assert [number for *_, number in get_students(toy)] == ["204101", "204108", "204115", "204122"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("ID,Name,Email\n1,Student One,s1@example.edu\n", ("Student One", "s1@example.edu", "")),
        ("Name,Student ID\nStudent One,204101.0\n", ("Student One", "", "204101")),
        ("Name,First name,SID\nStudent One,Student,7\n", ("Student One", "", "7")),
        ("Name,First name,SID\nTest,Test,7\n", ("Test Test", "", "7")),
    ],
)
def test_suggested_columns(content, expected):
    [row], _ = read_roster(content.encode(), "r")
    assert (row.name, row.email, row.number) == expected


@pytest.mark.parametrize(
    "row", [b"Student Two,s2@example.edu,204101", b"Student Two,,204101", b"Two,s1@example.edu,9"]
)
def test_repeated_identifier_never_moves_link_or_account(toy, row):
    import_file(toy, FIRST)
    rosters.claim_roster_row(toy.challenge, Student.objects.get().key, get_or_create_user("one"))
    before = list(Student.objects.values())
    preview = RosterPreview(toy, b"Name,Email,Student ID\n" + row + b"\nNew,n@example.edu,5\n")
    assert "on line 2 is the same person as Student One" in preview.text
    assert "would take over the link, account and grades" in preview.submit("import")
    assert list(Student.objects.values()) == before


def test_conflict_is_resolved_by_dropping_id_column(toy):
    import_file(toy, FIRST)
    preview = RosterPreview(toy, b"Name,Email,Student ID\nStudent Two,s2@example.edu,204101\n")
    assert "1 new, 0 updated" in preview.submit(number="")
    preview.submit("import")
    assert get_students(toy) == [ONE, ("Student Two", "s2@example.edu", "")]


def test_id_stored_with_brightspace_prefix_matches_another_export(toy):
    student = toy.challenge.students.create(name="Student One", number="#204101")
    import_file(toy, b'Student,SIS User ID\n"One, Student",204101\n')
    assert list(Student.objects.values_list("key", "number")) == [(student.key, "204101")]


def test_organizer_chooses_header_and_columns(toy):
    content = "Kurssi,ML 101,Syksy\nNimi,Tunnus,Posti\nStudent One,204101,s1@example.edu\n"
    preview = RosterPreview(toy, content.encode())
    assert "Choose a column for the name" in preview.text
    preview.submit(header_line="2", name="2")  # a choice made under the old header is discarded
    assert "Choose a column for the name" in preview.text
    assert "1 new, 0 updated" in preview.submit(name="0", number="1")
    assert get_students(toy) == []
    assert "Imported a roster: 1 new" in preview.submit("import")
    assert (get_students(toy), StagedFile.objects.count()) == ([ONE], 0)


def test_roster_without_header_is_imported(toy):
    preview = RosterPreview(toy, b"Student One,s1@example.edu\nStudent Two,s2@example.edu\n")
    assert "looks like data" in preview.text
    preview.submit(header_line="0")
    preview.submit(name="0")
    assert "Imported a roster: 2 new" in preview.submit("import")


def test_only_previewed_plan_is_imported(toy):
    preview = RosterPreview(toy, FIRST)
    assert "changed after the preview" in preview.submit("import", number="")
    toy.challenge.students.create(name="One", email="s1@example.edu")
    assert "changed after the preview" in preview.submit("import")
    assert get_students(toy) == [("One", "s1@example.edu", "")]


def test_unreadable_or_discarded_file_is_not_kept(toy):
    assert "corrupt" in RosterPreview(toy, b"PK\x03\x04").text
    RosterPreview(toy, FIRST).submit("discard")
    assert (get_students(toy), StagedFile.objects.count()) == ([], 0)


def test_preview_opens_only_this_challenges_rosters(make_challenge):
    toy, foreign = make_challenge(), make_challenge(slug="foreign")
    url = RosterPreview(toy, FIRST).url
    correction = stage_file(ContentFile(FIRST, "labels.csv"), challenge=toy.challenge)
    assert "s1@example.edu" in make_client(toy.organizer).get(url).text
    for user, path in [
        (toy.add_participant("ann"), url),
        (foreign.organizer, url),
        (foreign.organizer, url.replace("/toy/", "/foreign/")),
        (toy.organizer, f"{COURSE_URL}?roster={correction.pk}"),
    ]:
        assert "s1@example.edu" not in make_client(user).get(path, follow=True).text


def test_import_without_preview_rejects_conflict(toy):
    import_file(toy, FIRST)
    with pytest.raises(InputError, match="Student Two would take over"):
        import_file(toy, b"Name,Student ID\nStudent Two,204101\n")


def test_nul_character_in_parquet_roster_is_rejected():
    pl.DataFrame({"Name": ["One\0"], "SID": [7]}).write_parquet(buffer := io.BytesIO())
    with pytest.raises(InputError, match="line 2: A cell has a NUL"):
        read_roster(buffer.getvalue(), "r")
