"""However the files are packed, the entry is the same; over a limit it is rejected."""

import bz2
import gzip
import io
import tarfile
import tracemalloc
import zipfile

import pytest

from client.errors import InputError
from scoring.entries import MIN_UPLOAD_LIMIT, PredictionSchema, read_entry
from scoring.entries.archives import MAX_MEMBERS, MB
from tests.support.entry_files import (
    BINARY,
    CLEAN,
    CONF,
    LABELS,
    RESU,
    SCORES,
    get_error_text,
    make_tar_bytes,
    make_zip_bytes,
    parse_files,
    parse_valid_split,
)

PACKINGS = {
    "loose": CLEAN,
    "zip": {"entry.zip": make_zip_bytes(CLEAN)},
    "stored zip": {"entry.zip": make_zip_bytes(CLEAN, zipfile.ZIP_STORED)},
    "zip with no extension": {"upload": make_zip_bytes(CLEAN)},
    "tar": {"entry.tar": make_tar_bytes(CLEAN)},
    "tar.gz": {"entry.tar.gz": make_tar_bytes(CLEAN, "gz")},
    "tar.gz named zip": {"entry.zip": make_tar_bytes(CLEAN, "gz")},
    "tar.bz2": {"entry.tar.bz2": make_tar_bytes(CLEAN, "bz2")},
    "dot directory": {
        "e.tgz": make_tar_bytes({f"./{name}": text for name, text in CLEAN.items()}, "gz")
    },
    "zip in a zip": {"outer.zip": make_zip_bytes({"inner.zip": make_zip_bytes(CLEAN)})},
    "two archives": {f"{name}.zip": make_zip_bytes({name: text}) for name, text in CLEAN.items()},
    "archive and file": {"e.zip": make_zip_bytes({"ada_valid.resu": RESU}), "ada_valid.conf": CONF},
    "compressed files": {
        "ada_valid.resu.gz": gzip.compress(RESU.encode()),
        "ada_valid.conf.bz2": bz2.compress(CONF.encode()),
    },
    "directories and case": {
        "E.ZIP": make_zip_bytes(
            {"a/b/c/ADA_Valid.RESU": RESU, "a\\ada_valid.conf.TXT": CONF, "a/": ""}
        )
    },
}


@pytest.mark.parametrize("packing", PACKINGS)
def test_every_packing_gives_same_entry_also_when_stored_as_one_zip(packing):
    uploads = PACKINGS[packing]
    assert parse_valid_split(uploads) == (LABELS, SCORES)
    assert parse_valid_split({"stored.zip": make_zip_bytes(uploads, zipfile.ZIP_STORED)}) == (
        LABELS,
        SCORES,
    )


@pytest.mark.parametrize("pack", [make_zip_bytes, make_tar_bytes])
def test_other_files_are_listed_as_ignored(pack):
    names = [
        *(
            "__MACOSX/._ada_valid.resu",
            "._ada_valid.conf",
            ".DS_Store",
            "README.md",
            "model.pkl.gz",
        ),
        *(".ipynb_checkpoints/ada_test-checkpoint.csv", "code.zip", "logging.conf", "train_ada.py"),
        *(
            "ada_test.data",
            "ada_train.labels",
            "ada_train.log",
            "ada_valid.resu~",
            "ada_valid.xlsx",
        ),
    ]
    entry = parse_files({"entry.zip": pack(CLEAN | dict.fromkeys(names, b"\xff\0"))})
    assert (entry.ignored, list(entry.predictions)) == (sorted(names), [("ada", "valid")])


def test_ignored_member_is_not_unpacked():
    archive = make_zip_bytes(CLEAN | {"model.bin": b"weights"}, zipfile.ZIP_STORED)
    assert parse_files({"entry.zip": archive.replace(b"weights", b"damaged")}).ignored == [
        "model.bin"
    ]


def test_archive_member_path_is_never_written_to_disk(tmp_path):
    target = tmp_path / "ada_valid.resu"
    assert parse_valid_split({"entry.tar": make_tar_bytes({str(target): RESU})})[0] == LABELS
    assert not target.exists()


def make_encrypted_zip():
    archive = bytearray(make_zip_bytes(CLEAN))
    archive[archive.index(b"PK\x01\x02") + 8] |= 1
    return bytes(archive)


def make_tar_header(**fields):
    info = tarfile.TarInfo()
    for name, value in fields.items():
        setattr(info, name, value)
    return info.tobuf(tarfile.GNU_FORMAT) + bytes(10240)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("e.zip", make_zip_bytes(CLEAN)[:-30], "damaged"),
        ("e.zip", make_zip_bytes(CLEAN, zipfile.ZIP_STORED).replace(b"2.25", b"2.26"), "damaged"),
        ("e.zip", b"", "damaged"),
        ("e.tar", make_tar_bytes(CLEAN)[:1024], "damaged"),
        ("e.tar", make_tar_bytes(CLEAN).replace(b"ada_valid.conf", b"ada_valid.c0nf"), "damaged"),
        ("e.tgz", make_tar_bytes(CLEAN, "gz")[:-8] + bytes(8), "damaged"),
        ("ada_valid.resu.gz", gzip.compress(RESU.encode())[:-4], "damaged"),
        ("e.zip", make_encrypted_zip(), "encrypted"),
        ("e.zip", make_zip_bytes(CLEAN, zipfile.ZIP_LZMA), "Deflate"),
        (
            "e.tar",
            make_tar_header(name="ada_valid.resu", type=tarfile.SYMTYPE, linkname="x"),
            "link",
        ),
        ("e.7z", b"7z", "do not read .7z"),
        ("e.xlsx", make_zip_bytes(CLEAN), "do not read .xlsx"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_upload_is_rejected(name, content, cause):
    assert cause in get_error_text({name: content})


def test_unsupported_archive_among_uploads_is_reported():
    assert "rest.rar: We do not read .rar" in get_error_text(CLEAN | {"rest.rar": b"Rar!"})


def make_files(count):
    return CLEAN | {f"{n}.py": "" for n in range(count - len(CLEAN))}


OVER_LIMIT = {
    "zip bomb": (
        lambda: {"e.zip": make_zip_bytes({"ada_valid.resu": bytes(17 * MB)})},
        "limit of 16 MB",
    ),
    "gzip bomb": (lambda: {"ada_valid.resu": gzip.compress(bytes(MB)) * 4000}, "limit of 16 MB"),
    "bzip2 bomb": (lambda: {"ada_valid.resu": bz2.compress(bytes(MB)) * 4000}, "limit of 16 MB"),
    "huge tar member": (
        lambda: {"e.tgz": gzip.compress(make_tar_header(name="m", size=2**33))},
        "128 MB",
    ),
    "huge tar name": (lambda: {"e.tar": make_tar_header(type=b"L", size=2**33)}, "long file names"),
    "zip members": (lambda: {"e.zip": make_zip_bytes(make_files(MAX_MEMBERS + 1))}, "2,000 files"),
    "tar members": (lambda: {"e.tar": make_tar_bytes(make_files(MAX_MEMBERS + 1))}, "2,000 files"),
    "zip listing": (
        lambda: {"e.zip": make_zip_bytes({f"{n:060000}": "" for n in range(20)})},
        "names",
    ),
    "nesting": (
        lambda: {
            "a.zip": make_zip_bytes({"b.zip": make_zip_bytes({"c.zip": make_zip_bytes(CLEAN)})})
        },
        "nested",
    ),
    "one large file": (lambda: {"ada_valid.resu": b"1" * 2 * MB}, "limit for one file"),
    "short lines": (lambda: {"ada_valid.resu": b"1\n" * 500_000}, "lines"),
    "short cells": (lambda: {"ada_valid.resu": b"1 " * 500_000}, "lines"),
}


@pytest.mark.parametrize("case", OVER_LIMIT)
def test_input_over_limit_is_rejected_in_bounded_memory(case):
    make, cause = OVER_LIMIT[case]
    uploads = make()
    tracemalloc.start()
    message = get_error_text(uploads)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert cause in message
    assert peak < 64 * MB


@pytest.mark.parametrize("pack", [make_zip_bytes, make_tar_bytes])
def test_maximum_member_count_is_accepted(pack):
    assert parse_valid_split({"e.zip": pack(make_files(MAX_MEMBERS))}) == (LABELS, SCORES)


def test_oversized_upload_is_rejected(tmp_path):
    with (tmp_path / "big").open("w+b") as stream:
        stream.truncate(MIN_UPLOAD_LIMIT + 1)
        with pytest.raises(InputError, match="limit is 200 MB"):
            read_entry([("entry.zip", stream)], BINARY)


def test_callers_stream_can_be_read_again():
    stream = io.BytesIO(make_zip_bytes(CLEAN))
    for _ in range(2):
        assert list(read_entry([("e.zip", stream)], BINARY).predictions) == [("ada", "valid")]


def test_upload_limit_grows_with_very_large_challenge(tmp_path):
    large = {"ada": PredictionSchema("binary", ["apr"], {"valid": 6, "test": 20 * 2**20})}
    with (tmp_path / "model").open("w+b") as model:
        model.truncate(300 * 2**20)
        uploads = [("model.bin", model), ("ada_valid.resu", io.BytesIO(b"1\n" * 6))]
        assert read_entry(uploads, large).ignored == ["model.bin"]
        model.truncate(321 * 2**20)
        with pytest.raises(InputError, match="limit is 320 MB"):
            read_entry(uploads, large)
