"""Assign each uploaded file a role and a dataset, from its name and its columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from datasets.tables.file_names import HELD_OUT_ROLES, Role, count_shared_words, parse_role
from datasets.tables.given_splits import is_split_column_name

_PART_ORDER = (Role.TRAIN, *HELD_OUT_ROLES, Role.TRAIN_LABELS, Role.SOLUTION, Role.SAMPLE)


@dataclass(frozen=True)
class FileSummary:
    name: str
    columns: Sequence[str] = ()
    """Empty for a file that is no table, or whose header is unreadable."""
    suggested_target: str = ""
    fixed_role: Role | None = None
    """A role that is not to be inferred."""

    @property
    def data_columns(self) -> set[str]:
        return {name.casefold() for name in self.columns if not is_split_column_name(name)}

    @property
    def has_split_column(self) -> bool:
        return any(map(is_split_column_name, self.columns))


@dataclass
class DatasetParts:
    """The keys of a dataset's files, by role."""

    keys: dict[Role, list[int]] = field(default_factory=dict)

    def list_keys(self, *roles: Role) -> list[int]:
        return [key for role in roles or Role for key in self.keys.get(role, [])]


def infer_roles(files: Mapping[int, FileSummary]) -> dict[int, Role]:
    """A table that may hold secret labels is never inferred to be a public data file."""
    inference = _RoleInference(files)
    inference.find_unnamed_splits()
    inference.promote_lone_labels()
    inference.find_labelled_copy_of_test()
    for key in sorted(inference.list_unassigned(), key=lambda key: len(files[key].columns)):
        inference.roles[key] = inference.infer_remaining_role(files[key])
    return {key: inference.roles[key] for key in files}


def group_parts(
    files: Mapping[int, FileSummary], roles: Mapping[int, Role], owners: Mapping[int, int]
) -> dict[int, DatasetParts]:
    """Return each dataset by the key of its main file. `owners` overrides a file's dataset."""
    datasets: dict[int, DatasetParts] = {}

    def measure_fit(key: int, owner: int) -> tuple[bool, int]:
        tables = datasets[owner].list_keys(*_PART_ORDER)
        columns = set().union(*(files[each].data_columns for each in tables))
        own_columns = files[key].data_columns
        if roles[key] in HELD_OUT_ROLES:
            is_related = 2 * len(own_columns & columns) > len(own_columns)
        else:
            is_related = bool(own_columns & columns)
        return is_related, count_shared_words(files[key].name, files[owner].name)

    def find_owner(key: int, role: Role) -> int | None:
        capacity = {Role.TRAIN: 0, Role.SOLUTION: 2, Role.DATA: len(files)}.get(role, 1)
        candidates = [o for o, parts in datasets.items() if len(parts.list_keys(role)) < capacity]
        if owners.get(key) in candidates:
            return owners[key]
        best = max(candidates, key=lambda owner: measure_fit(key, owner), default=None)
        if best is None or role not in HELD_OUT_ROLES:
            return best
        return best if measure_fit(key, best)[0] or len(datasets) == 1 else None

    for role in (*_PART_ORDER, Role.DATA):
        for key in (key for key in files if roles[key] is role):
            owner = find_owner(key, role)
            if role is Role.SOLUTION and owner is not None:
                # Without held-out files, each solution is a benchmark of its own.
                parts = datasets[owner]
                if len(parts.list_keys(role)) and not parts.list_keys(Role.TRAIN, *HELD_OUT_ROLES):
                    owner = None
            if owner is not None:
                datasets[owner].keys.setdefault(role, []).append(key)
            elif role in (Role.TRAIN, Role.SOLUTION, *HELD_OUT_ROLES):
                datasets[key] = DatasetParts({role: [key]})
    return dict(sorted(datasets.items()))


class _RoleInference:
    def __init__(self, files: Mapping[int, FileSummary]) -> None:
        self.files = files
        named = {key: file.fixed_role or parse_role(file.name) for key, file in files.items()}
        self.roles = {key: role for key, role in named.items() if role}

    def list_unassigned(self) -> list[int]:
        return [key for key in self.files if key not in self.roles]

    def list_files(self, *roles: Role) -> list[FileSummary]:
        return [self.files[key] for key, role in self.roles.items() if role in roles]

    def find_unnamed_splits(self) -> None:
        """Pair a table with the one that has the same columns, with or without the target."""
        for key, file in self.files.items():
            features = file.data_columns - {file.suggested_target.casefold()}
            for other in self.list_unassigned():
                is_candidate = other != key and self.roles.get(key) in (None, Role.TRAIN)
                if is_candidate and features and self.files[other].data_columns == features:
                    self.roles |= {key: Role.TRAIN, other: Role.TEST}
        for held_out in self.list_files(*HELD_OUT_ROLES):
            columns = held_out.data_columns
            if any(columns <= train.data_columns for train in self.list_files(Role.TRAIN)):
                continue
            keys = [k for k in self.list_unassigned() if columns <= self.files[k].data_columns]
            if keys:
                key = max(keys, key=lambda k: count_shared_words(held_out.name, self.files[k].name))
                self.roles[key] = Role.TRAIN

    def promote_lone_labels(self) -> None:
        """`train_labels.csv` or `labels.csv` beside images is the training table itself."""
        if self.list_files(Role.TRAIN):
            return
        has_other_labels = self.list_files(Role.TRAIN_LABELS, *HELD_OUT_ROLES)
        for key, role in self.roles.items():
            file = self.files[key]
            is_solution = (
                has_other_labels or file.has_split_column or "solution" in file.name.lower()
            )
            is_lone = role is Role.TRAIN_LABELS or (role is Role.SOLUTION and not is_solution)
            if is_lone and not file.fixed_role:
                self.roles[key] = Role.TRAIN

    def find_labelled_copy_of_test(self) -> None:
        """As in `public/test.csv` and `private/test.csv`, of which the second has the target."""
        held_out = [key for key, role in self.roles.items() if role in HELD_OUT_ROLES]
        for key in held_out:
            labels = self._get_label_columns() & self.files[key].data_columns
            is_second = any(
                self.roles[other] is self.roles[key] and not labels & self.files[other].data_columns
                for other in held_out
                if self.files[other].data_columns & self.files[key].data_columns
            )
            if labels and is_second and not self.files[key].fixed_role:
                self.roles[key] = Role.SOLUTION

    def infer_remaining_role(self, file: FileSummary) -> Role:
        held_out, solutions = self.list_files(*HELD_OUT_ROLES), self.list_files(Role.SOLUTION)
        if not held_out and not solutions:
            trains = self.list_files(Role.TRAIN)
            if not any(parse_role(train.name) for train in trains):
                return Role.TRAIN
            labels = {train.suggested_target.casefold() for train in trains}
            return Role.UNUSED if labels & file.data_columns else Role.DATA
        has_labels = bool(self._get_label_columns() & file.data_columns)
        if not solutions and self._get_label_columns(only_missing=True):
            has_key = any(file.data_columns & each.data_columns for each in held_out)
            if has_labels or (has_key and (file.has_split_column or len(file.data_columns) == 2)):
                return Role.SOLUTION
        return Role.UNUSED if has_labels or file.has_split_column else Role.DATA

    def _get_label_columns(self, only_missing: bool = False) -> set[str]:
        """Return the columns that may be targets, judging by the files that have a role."""
        trains, held_out = self.list_files(Role.TRAIN), self.list_files(*HELD_OUT_ROLES)
        columns = set[str]()
        for train in trains:
            for part in held_out:
                if 2 * len(part.data_columns & train.data_columns) > len(part.data_columns):
                    columns |= train.data_columns - part.data_columns
        if only_missing:
            return columns
        labelled = self.list_files(Role.SOLUTION, Role.TRAIN_LABELS) + ([] if columns else trains)
        return columns | {file.suggested_target.casefold() for file in labelled}
