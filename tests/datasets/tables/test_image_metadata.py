import io

import numpy as np
import pytest
from PIL import ExifTags, Image, PngImagePlugin

from datasets.tables.image_metadata import strip_metadata


@pytest.mark.parametrize("image_format", ["PNG", "JPEG"])
def test_comments_and_times_are_removed_and_pixels_are_kept(image_format):
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif.update({ExifTags.Base.DateTime: "2026:01:02 03:04:05", ExifTags.Base.Orientation: 6})
    text.add_text("Title", "tabby cat")
    pixels = np.random.default_rng(0).integers(0, 256, (8, 8, 3), dtype=np.uint8)
    original = io.BytesIO()
    Image.fromarray(pixels).save(
        original, image_format, exif=exif, pnginfo=text, comment="tabby cat"
    )

    stripped = strip_metadata(original.getvalue())
    for secret in (b"tabby cat", b"2026:01"):
        assert (secret in original.getvalue(), secret in stripped) == (True, False)
    image = Image.open(io.BytesIO(stripped))
    assert np.array_equal(image, Image.open(original))
    assert dict(image.getexif()) == (
        {ExifTags.Base.Orientation: 6} if image_format == "JPEG" else {}
    )
