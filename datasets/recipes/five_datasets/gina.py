"""GINA, from the MNIST digits."""

import numpy as np

from datasets.recipes.five_datasets import Examples
from datasets.sources import SourceFile
from datasets.writer import Features

_CHECKSUMS = {
    "train-images-idx3-ubyte.gz": (
        "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
        "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
    ),
    "t10k-images-idx3-ubyte.gz": (
        "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
        "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
    ),
    "train-labels-idx1-ubyte.gz": (
        "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
        "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
    ),
    "t10k-labels-idx1-ubyte.gz": (
        "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
        "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
    ),
}
FILES = [
    SourceFile(
        f"mnist/{name}",
        f"https://ossci-datasets.s3.amazonaws.com/mnist/{name}",
        sha256,
        unpacked_sha256,
        mirror_url=f"https://storage.googleapis.com/cvdf-datasets/mnist/{name}",
    )
    for name, (sha256, unpacked_sha256) in _CHECKSUMS.items()
]
CREDIT = "From the MNIST digits of Yann LeCun and Corinna Cortes, under CC BY-SA 3.0."
CARD = """\
Only the units digit decides, so this track leaves the tens digit out. Each example is a 28 × 28
image of the units digit, row by row from the top left, with 0 for paper and 255 for full ink.
The `.mlabels` file says which digit, 0 to 9, each training image shows.

A digit stays the same when it is shifted, slanted or thickened a little.
"""
AGNOSTIC_PIXEL_COUNT = 485
IMAGE_HEADER_BYTES, LABEL_HEADER_BYTES = 16, 8

# Parameters of the synthetic source.
IMAGES_PER_DIGIT, IMAGE_SIZE = 7000, 28
DOTS_PER_STROKE, STEPS_PER_PIXEL = 36, 8
PEN_WIDTHS = np.linspace(0.6, 1.1, 6)

# Each digit is one stroke through points xy on a grid of 10 by 10, with y running down.
STROKES = [
    "50 21 14 27 49 78 85 72 50",
    "41 50 55 59",
    "22 40 71 73 46 19 59 89",
    "21 50 72 44 76 78 49 28",
    "30 15 55 85 72 70 69",
    "80 30 24 54 76 68 49 18",
    "70 32 26 39 69 77 65 26",
    "10 50 80 55 49",
    "71 40 22 55 77 59 28 45 71",
    "71 40 22 34 64 71 75 59",
]


def read_source(
    train_images: bytes, test_images: bytes, train_digits: bytes, test_digits: bytes
) -> tuple[np.ndarray, np.ndarray]:
    """Return images of 784 pixels, and the digit of each."""
    pixels = train_images[IMAGE_HEADER_BYTES:] + test_images[IMAGE_HEADER_BYTES:]
    digits = train_digits[LABEL_HEADER_BYTES:] + test_digits[LABEL_HEADER_BYTES:]
    return np.frombuffer(pixels, np.uint8).reshape(-1, 28 * 28), np.frombuffer(digits, np.uint8)


def build_examples(source: tuple[np.ndarray, np.ndarray], rng: np.random.Generator) -> Examples:
    images, digits = source
    tens, units = rng.permutation(len(images)).reshape(2, -1)
    by_ink = np.argsort(-np.count_nonzero(images, axis=0), kind="stable")
    pixels = images.take(by_ink[:AGNOSTIC_PIXEL_COUNT], axis=1)
    prior = Features("dense", images[units], CARD, mlabels=digits[units])
    return Examples(digits[units] % 2 == 0, np.hstack([pixels[tens], pixels[units]]), prior)


def generate_source(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Render each digit as a randomly distorted pen stroke."""
    images = [_render_images(_distort_stroke(stroke, rng), rng) for stroke in STROKES]
    return np.concatenate(images), np.repeat(np.arange(len(STROKES)), IMAGES_PER_DIGIT)


def _distort_stroke(stroke: str, rng: np.random.Generator) -> np.ndarray:
    """Return the pixel coordinates of dots along a distorted stroke, for each image."""
    corners = np.array([divmod(int(point), 10) for point in stroke.split()]) - 4.5
    distance = np.cumsum([0, *np.hypot(*np.diff(corners, axis=0).T)])
    samples = np.linspace(0, distance[-1], DOTS_PER_STROKE)
    weights = np.array([np.interp(samples, distance, corner) for corner in np.eye(len(corners))]).T

    corners = corners + rng.normal(0, 0.7, (IMAGES_PER_DIGIT, *corners.shape))
    noise = rng.normal(0, [[0.2, 0.15], [0.4, 0.15]], (IMAGES_PER_DIGIT, 2, 2))
    centre = rng.normal(IMAGE_SIZE / 2, 0.9, (IMAGES_PER_DIGIT, 1, 2))
    return weights @ (corners @ (np.diag([1.7, 1.9]) + noise)) + centre


def _render_images(dots: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A round dot is a row profile times a column profile, so an image is one matrix product."""
    positions = np.arange(IMAGE_SIZE * STEPS_PER_PIXEL)[:, None] / STEPS_PER_PIXEL
    offsets = (positions - np.arange(IMAGE_SIZE)) / (2 * PEN_WIDTHS[:, None, None])
    profiles = np.maximum(1 - offsets**2, 0).astype(np.float32)
    steps = (dots.clip(0, IMAGE_SIZE - 1) * STEPS_PER_PIXEL).astype(int)
    pen = rng.integers(len(PEN_WIDTHS), size=(len(dots), 1))
    columns, rows = profiles[pen, steps[..., 0]], profiles[pen, steps[..., 1]]
    ink = np.minimum(110 * (rows.transpose(0, 2, 1) @ columns), 255)
    return ink.astype(np.uint8).reshape(len(dots), -1)
