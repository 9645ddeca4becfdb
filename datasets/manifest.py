"""The public description of a stored dataset, which is small enough for its database row."""

from pydantic import BaseModel


class PublicFile(BaseModel):
    path: str
    size: int
    sha256: str | None = None
    unpack: bool = False
    """Whether this is a zip that the site made of other files."""
    is_generated: bool = False
    """Whether the site wrote this, as a sample submission. Such files are not exported."""
    stored_name: str


class PartFiles(BaseModel):
    """The paths of the public files for one split, or for both where one file covers them."""

    data_file: str | None
    sample_file: str


class Manifest(BaseModel):
    files: list[PublicFile]
    cell_count: int = 0
    """Of a complete entry for a table dataset."""
    input_hash: str = ""
    """Of the organizer's public files, and of the keys that say how the solution is parsed."""
    id_column: str | None = None
    target_columns: list[str] = []
    train_file: str | None = None
    parts: dict[str, PartFiles] = {}

    def get_file(self, path: str) -> PublicFile | None:
        return next((file for file in self.files if file.path == path), None)
