"""Parse uploaded files into frames of predictions, or report all their problems.

`reader` unpacks an entry with `archives`, and then runs the stages of each dataset's layout:

- table datasets: table_file_names → table_predictions or native_predictions → id_join;
- the 2006 layout: file_names → non_empty_lines → rows → parse_candidates → prediction_files.

`receipt_checks` holds the checks that stored entries are exempt from. `solutions` parses the
organizer's files into the targets and the schema, and `writers` is its inverse.
"""

from scoring.entries.archives import MIN_UPLOAD_LIMIT, get_upload_limit
from scoring.entries.public_files import has_target_columns
from scoring.entries.reader import PARSER_VERSION, ParsedEntry, read_entry, read_entry_at
from scoring.entries.schema import (
    BOTH_SPLITS,
    PredictionSchema,
    deserialize_schema,
    serialize_schema,
)
from scoring.entries.solutions import Solution, parse_solution
from scoring.entries.writers import make_sample, write_predictions, write_sample, write_targets

__all__ = [
    "BOTH_SPLITS",
    "MIN_UPLOAD_LIMIT",
    "PARSER_VERSION",
    "ParsedEntry",
    "PredictionSchema",
    "Solution",
    "deserialize_schema",
    "get_upload_limit",
    "has_target_columns",
    "make_sample",
    "parse_solution",
    "read_entry",
    "read_entry_at",
    "serialize_schema",
    "write_predictions",
    "write_sample",
    "write_targets",
]
