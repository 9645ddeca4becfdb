"""The images of a challenge's pages."""

import hashlib
from pathlib import Path
from typing import Any

from django.utils.text import slugify

from challenge.errors import InvalidRequestError
from challenge.models import Challenge, PageImage, User
from challenge.usecases.changes import lock_challenge, log_action
from datasets.numbered_names import iter_numbered_names
from datasets.pages import detect_image_type, get_image_quota_error


def store_directory_images(challenge: Challenge, paths: dict[str, Path]) -> None:
    """Store those that changed since the last load. Images uploaded on the site are kept."""
    loaded = dict(challenge.root.images.values_list("name", "loaded_sha256"))
    for name, path in paths.items():
        fields = _build_fields(path.read_bytes(), name)
        if loaded.get(name) != fields["sha256"]:
            fields["loaded_sha256"] = fields["sha256"]
            challenge.root.images.update_or_create(name=name, defaults=fields)


def upload_image(challenge: Challenge, by: User | None, filename: str, content: bytes) -> PageImage:
    """A different image of the same name is kept, and the new one is numbered."""
    fields = _build_fields(content, filename)
    stem = slugify(Path(filename).stem, allow_unicode=True)[:60] or "image"
    suffix = fields["content_type"].removeprefix("image/").replace("jpeg", "jpg")
    with lock_challenge(challenge.root_id) as root:
        images = list(root.images.defer("content"))
        if same := next((image for image in images if image.sha256 == fields["sha256"]), None):
            return same
        if message := get_image_quota_error([len(content), *(image.size for image in images)]):
            raise InvalidRequestError(message)
        used = {image.name.casefold() for image in images}
        names = (f"{each}.{suffix}" for each in iter_numbered_names(stem))
        name = next(each for each in names if each.casefold() not in used)
        log_action(root, by, f"Uploaded the image {name}.")
        return root.images.create(name=name, **fields)


def delete_image(challenge: Challenge, by: User | None, name: str) -> None:
    with lock_challenge(challenge.root_id) as root:
        if name in (root.spec.logo, root.spec.banner):
            raise InvalidRequestError(f"{name} is the logo or the banner. Choose another first.")
        if root.images.filter(name=name).delete()[0]:
            log_action(root, by, f"Deleted the image {name}.")


def _build_fields(content: bytes, filename: str) -> dict[str, Any]:
    return {
        "content": content,
        "content_type": detect_image_type(content, filename),
        "size": len(content),
        "sha256": hashlib.sha256(content).hexdigest(),
    }
