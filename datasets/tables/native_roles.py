"""Recognize ground truth in a task's own format, and assign the other uploads their roles."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import PurePosixPath

from client.errors import InputError
from client.formats.text import decode_text
from datasets.tables.file_names import (
    Role,
    count_shared_words,
    is_table_name,
    parse_role,
    parse_split_name,
    split_words,
)
from datasets.tables.table import read_single_column
from datasets.tables.target import Target
from scoring.language_pairs import ParallelName, parse_parallel_name
from scoring.tables import NO_HEADER, read_first_rows
from scoring.tables.file_formats import is_delimited
from scoring.tasks import TASKS

HEAD_BYTES = 64 << 10
CERTAIN, LABEL_RATING = 1.0, 0.75
MAX_LABEL_WORDS = 3
_REFERENCE = re.compile(r"(?i)(?<![a-z])ref(erence)?s?[\W_]?[a-z0-9]?(?![a-z0-9])")
_TRUTH = r"\b(qrels?|judge?ments|annotations|transcri\w+)\b"
_PREDICTIONS = r"\b(pred\w*|systems?|results?|runs?|hyp\w*|submissions?|baselines?)\b"
_SOURCE = r"\b(sources?|src|inputs?|readme|licen[cs]e)\b"
_OTHER_INPUT = (
    r"\b(texts?|tokens|topics?|quer(y|ies)|corpus|collection|docs|documents|images|audio|features"
    r"|mapping|vocab\w*|x)\b"
)
_METADATA = r"\b(meta|metadata|info|domains?|slices|groups)\b"
_OPTION_SYNONYMS = {"queries": ("topics",), "documents": ("docs", "corpus", "collection")}


class NativeRole(StrEnum):
    TEST_TRUTH = "test_truth"
    VALID_TRUTH = "valid_truth"
    REFERENCE = "reference"
    METADATA = "metadata"
    TRAIN = "public_train"
    DATA = "data"
    UNUSED = "unused"


TRUTH_ROLES = (NativeRole.TEST_TRUTH, NativeRole.VALID_TRUTH)
PUBLIC_ROLES = (NativeRole.TRAIN, NativeRole.DATA)


@dataclass(frozen=True)
class FileProfile:
    name: str
    ratings: Mapping[str, float] = field(default_factory=dict)
    """The result of `rate_file`."""
    line_count: int = 0
    is_media: bool = False
    """Whether it is an image, a PDF or the like, or a zip of only those."""
    fixed_role: NativeRole | None = None
    parallel: ParallelName | None = None
    """Set by `_mark_parallel_files`, if both files of the language pair were uploaded."""

    @property
    def task(self) -> str | None:
        return max(self.ratings, key=self.ratings.__getitem__, default=None)

    @property
    def is_certain(self) -> bool:
        return CERTAIN in self.ratings.values()

    @property
    def has_truth_name(self) -> bool:
        is_solution = parse_role(self.name) is Role.SOLUTION
        is_target = self.parallel is not None and not self.parallel.is_source
        is_reference = is_target or bool(_REFERENCE.search(self.name))
        return is_solution or is_reference or self.has_word(_TRUTH, in_path=True)

    @property
    def is_document_index(self) -> bool:
        """As WMT's `.docs`, which has the domain and document of each segment."""
        return self.name.lower().endswith(".docs")

    @property
    def splits(self) -> set[Role]:
        """Every split that the path mentions."""
        return set(filter(None, map(parse_split_name, split_words(self.name))))

    def has_word(self, pattern: str, in_path: bool = False) -> bool:
        name = self.name if in_path else PurePosixPath(self.name).name
        return bool(re.search(pattern, " ".join(split_words(name))))


def decode_head(content: bytes, name: str) -> str:
    """Return the start of a file as text, that of a binary table as TSV, or an empty string."""
    if is_table_name(name) and not is_delimited(content):
        return "".join("\t".join(cells) + "\n" for _, cells in read_first_rows(content, name))
    head = content[:HEAD_BYTES]
    if len(head) == HEAD_BYTES and b"\0" not in head:  # it may end inside a UTF-8 character
        head = head.rstrip(bytes(range(0x80, 0x100)))
    text = decode_text(head)
    return "" if "\0" in text else text


def rate_file(name: str, head: str) -> dict[str, float]:
    """Return the rating of each task whose ground truth may start with `head`."""
    ratings = {task.name: task.rate_solution(name, head) for task in TASKS.values()}
    lines = head.split("\n")[:-1] or [head]
    is_short = all(len(line.split()) <= MAX_LABEL_WORDS and "\t" not in line for line in lines)
    with suppress(InputError):
        if is_short and not is_table_name(name):
            table = read_single_column("\n".join(lines).encode(), "labels.txt", NO_HEADER)
            target = Target(table, table.columns[0])
            if target.is_numeric or 2 * len(target.classes) <= table.row_count:
                ratings[target.suggest_task()] = LABEL_RATING
    return {task: rating for task, rating in ratings.items() if rating > 0}


def infer_native_roles(files: Mapping[int, FileProfile]) -> dict[int, NativeRole]:
    """A file is public only if its name or its type says that it is no ground truth."""
    files = _mark_parallel_files(files)
    roles = {key: file.fixed_role for key, file in files.items() if file.fixed_role}
    truths = {key: files[key] for key in roles if roles[key] in TRUTH_ROLES}
    candidates = {
        key: file for key, file in files.items() if key not in roles and _may_be_truth(file)
    }
    best_rank = max(map(_rank_truth, [*truths.values(), *candidates.values()]), default=None)
    for key, file in sorted(candidates.items(), key=lambda item: item[1].name):
        role = _get_truth_role(file)
        if _rank_truth(file) != best_rank:
            continue
        if any(_is_further_reference(file, truth) for truth in truths.values()):
            roles[key] = NativeRole.REFERENCE
        elif file.is_certain or file.has_truth_name or role not in roles.values():
            roles[key], truths[key] = role, file
    return {
        key: roles.get(key) or _infer_other_role(file, list(truths.values()))
        for key, file in files.items()
    }


def find_ambiguous_truths(files: Mapping[int, FileProfile]) -> dict[NativeRole, list[int]]:
    """Return, by ground truth role, the keys of files that suit it equally, as `test.{de,en}`."""
    roles, files, ambiguous = infer_native_roles(files), _mark_parallel_files(files), {}
    for key, truth in files.items():
        if roles[key] not in TRUTH_ROLES or truth.fixed_role:
            continue
        rivals = [
            other
            for other, file in files.items()
            if roles[other] is NativeRole.UNUSED and not file.fixed_role and _may_be_truth(file)
            if (_rank_truth(file), _get_truth_role(file)) == (_rank_truth(truth), roles[key])
        ]
        if rivals:
            ambiguous[roles[key]] = sorted([key, *rivals])
    return ambiguous


def has_native_truth(files: Mapping[int, FileProfile], has_tables: bool) -> bool:
    """Whether the files suit `infer_native_roles` better than `infer_roles`."""
    roles, files = infer_native_roles(files), _mark_parallel_files(files)
    truths = [file for key, file in files.items() if roles[key] in TRUTH_ROLES and file.ratings]
    if any(file.is_certain for file in truths):
        return True
    for key, file in files.items():
        role = parse_role(file.name)
        is_unassigned = role is None and roles[key] is NativeRole.UNUSED
        if is_table_name(file.name) and (role is Role.SOLUTION or is_unassigned):
            return False  # it is the ground truth, or a labelled table to split
    lines = (file for file in truths if not is_table_name(file.name))
    return any(file.has_truth_name or not has_tables for file in lines)


def group_native_parts(
    files: Mapping[int, FileProfile], roles: Mapping[int, NativeRole], owners: Mapping[int, int]
) -> dict[int, dict[str, list[int]]]:
    """Return each dataset's keys by role, by the key of its main file. See `group_parts`."""
    datasets: dict[int, dict[str, list[int]]] = {}
    for role in (each for each in NativeRole if each is not NativeRole.UNUSED):
        for key in (key for key in files if roles[key] is role):
            fits = {
                owner: (owner == owners.get(key), count_shared_words(files[key].name, file.name))
                for owner, file in files.items()
                if owner in datasets and _accepts_file(datasets[owner], role, files[key], files)
                if role not in TRUTH_ROLES or roles[owner] is not role
            }
            if fits:
                datasets[max(fits, key=fits.__getitem__)].setdefault(role.value, []).append(key)
            elif role in TRUTH_ROLES:
                datasets[key] = {role.value: [key]}
    return dict(sorted(datasets.items()))


def suggest_option_file(option: str, roles: Mapping[str, str]) -> str | None:
    """Return the public file that `option` may name. `roles` has the role of each by name."""
    words = {option, *_OPTION_SYNONYMS.get(option, ())}
    is_train = parse_split_name(option) is Role.TRAIN
    for name, role in roles.items():
        if is_train if role == NativeRole.TRAIN else words & set(split_words(name)):
            return name
    return None


def _accepts_file(
    parts: Mapping[str, list[int]],
    role: NativeRole,
    file: FileProfile,
    files: Mapping[int, FileProfile],
) -> bool:
    """A dataset has one ground truth per split, and one metadata file in all or one per split."""
    if role is NativeRole.METADATA and role in parts:
        names = [file.name, *(files[key].name for key in parts[role])]
        splits = sorted(str(parse_split_name(name)) for name in names)
        return splits == [Role.TEST, Role.VALID] and all(each in parts for each in TRUTH_ROLES)
    return role not in TRUTH_ROLES or role not in parts


def _mark_parallel_files(files: Mapping[int, FileProfile]) -> dict[int, FileProfile]:
    names = {key: parse_parallel_name(file.name) for key, file in files.items()}
    sides = {(name.stem, name.is_source) for name in names.values() if name}
    return {
        key: replace(files[key], parallel=name)
        if name and (name.stem, not name.is_source) in sides
        else files[key]
        for key, name in names.items()
    }


def _get_truth_role(file: FileProfile) -> NativeRole:
    is_valid = parse_split_name(file.name) is Role.VALID
    return NativeRole.VALID_TRUTH if is_valid else NativeRole.TEST_TRUTH


def _may_be_truth(file: FileProfile) -> bool:
    if file.is_document_index or (file.parallel and file.parallel.is_source):
        return False
    if file.splits == {Role.TRAIN} or file.has_word(_PREDICTIONS, in_path=True):
        return False
    if file.has_truth_name or file.is_certain:
        return bool(file.line_count or file.ratings)
    return bool(file.ratings) and not file.has_word(_SOURCE)


def _rank_truth(file: FileProfile) -> tuple[bool, ...]:
    return file.is_certain, file.has_truth_name, parse_split_name(file.name) is not None


def _is_further_reference(file: FileProfile, truth: FileProfile) -> bool:
    """As `refB.txt` beside `refA.txt`, but not `en-zh.refA.txt` beside `en-de.refA.txt`."""
    is_allowed = truth.task is not None and TASKS[truth.task].allows_several_solutions
    return is_allowed and _REFERENCE.sub("", file.name) == _REFERENCE.sub("", truth.name)


def _infer_other_role(file: FileProfile, truths: list[FileProfile]) -> NativeRole:
    if file.has_word(_PREDICTIONS, in_path=True):
        return NativeRole.UNUSED
    if file.splits == {Role.TRAIN}:
        return NativeRole.TRAIN
    if file.has_truth_name or file.is_certain:
        return NativeRole.UNUSED
    if file.parallel:  # the source of one direction may be the reference of the other
        names = [truth.parallel for truth in truths if truth.parallel]
        is_source = any(name.stem == file.parallel.stem for name in names)
        is_truth_language = any(name.language == file.parallel.language for name in names)
        return NativeRole.DATA if is_source and not is_truth_language else NativeRole.UNUSED
    if file.is_media or file.has_word(_SOURCE):
        return NativeRole.DATA
    is_aligned = any(file.line_count - truth.line_count in (0, 1) for truth in truths)
    is_table = is_table_name(file.name)
    is_named = file.has_word(_METADATA) or file.is_document_index
    if (is_named and (is_table or is_aligned)) or (is_table and is_aligned and not file.splits):
        return NativeRole.METADATA
    is_like_truth = any(truth.task in file.ratings for truth in truths)
    is_input = truths and not is_like_truth and file.has_word(_OTHER_INPUT)
    return NativeRole.DATA if is_input else NativeRole.UNUSED
