"""NOVA, from 20 Newsgroups."""

import io
import re
import tarfile
from pathlib import PurePosixPath

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from client.errors import FileError
from datasets.recipes.five_datasets import Examples, sample_zipf
from datasets.sources import SourceFile
from datasets.writer import Features

FILES = [
    SourceFile(
        "20newsgroups/20news-19997.tar.gz",
        "https://qwone.com/~jason/20Newsgroups/20news-19997.tar.gz",
        "ab7bbf82b7831f7dbb1a09d9312f66fa78565c8de25526999b0d66f69d37e414",
        mirror_url="https://people.csail.mit.edu/jrennie/20Newsgroups/20news-19997.tar.gz",
    )
]
CREDIT = (
    "From 20 Newsgroups, collected by Ken Lang. A message posted to several groups is kept once."
)
CARD = """\
Each example is a newsgroup message: its Subject and Lines headers, an empty line, and its body.
The other headers are gone, since they name the group. The `.mlabels` file gives the group of each
training message. Yes means `talk.politics.*`, `talk.religion.misc`, `alt.atheism` or
`soc.religion.christian`.

Unlike a bare set of words, the text shows how often a word occurs and whether it is in the subject.
"""
POSITIVE_PATTERN = r"^(talk\.politics\.|talk\.religion\.misc|alt\.atheism|soc\.religion\.christian)"
POST_COUNT, ROW_COUNT, WORD_COUNT, STEM_LENGTH = 19_997, 19_466, 16_969, 7

_KEPT_HEADER = re.compile(r"^(?:Subject|Lines):.*\n(?:[ \t].*\n)*", re.MULTILINE)
_QUOTED_GROUPS = re.compile(r"^[^\w\n]*(?:Newsgroups|Xref|Followup-To):.*\n?", re.MULTILINE)

# Parameters of the synthetic source.
GROUPS = (  # noqa: SIM905
    "alt.atheism soc.religion.christian talk.politics.guns talk.politics.mideast "
    "talk.politics.misc talk.religion.misc comp.graphics comp.os.ms-windows.misc "
    "comp.sys.ibm.pc.hardware comp.sys.mac.hardware comp.windows.x misc.forsale rec.autos "
    "rec.motorcycles rec.sport.baseball rec.sport.hockey sci.crypt sci.electronics sci.med "
    "sci.space"
).split()
POSITIVE_GROUP_COUNT, POSITIVE_COUNT = 6, 5529
VOCABULARY_SIZE, WORDS_PER_TOPIC = 24_000, 150
SUBJECT_WORDS, WORDS_PER_LINE = 4, 10
ON_TOPIC_IN_SUBJECT, ON_TOPIC_IN_BODY, OTHER_TOPIC_SHARE = 0.5, 0.1, 0.06


def read_source(content: bytes) -> pl.DataFrame:
    """Return the `group` and the `text` of each distinct message."""
    posts = []
    try:
        with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
            for member in filter(tarfile.TarInfo.isfile, archive):
                post = content[member.offset_data : member.offset_data + member.size]
                posts.append((PurePosixPath(member.name).parent.name, post.decode("latin-1")))
    except tarfile.TarError:
        posts = []
    groups = {post: group for group, post in sorted(posts)}
    if (len(posts), len(groups)) != (POST_COUNT, ROW_COUNT):
        message = (
            f"Found {len(posts):,} posts, {len(groups):,} of them distinct, where the published "
            f"file has {POST_COUNT:,} and {ROW_COUNT:,}. Download {FILES[0].url} again."
        )
        raise FileError(FILES[0].path, message)
    return pl.DataFrame({"group": groups.values(), "text": map(_remove_group_names, groups)})


def _remove_group_names(post: str) -> str:
    head, _, body = post.partition("\n\n")
    return "".join(_KEPT_HEADER.findall(head + "\n")) + "\n" + _QUOTED_GROUPS.sub("", body)


def build_examples(messages: pl.DataFrame, rng: np.random.Generator) -> Examples:
    texts, groups = messages["text"], messages["group"]
    return Examples(
        positive=groups.str.contains(POSITIVE_PATTERN).to_numpy(),
        agnostic=_build_bag_of_words(texts),
        prior=Features("text", texts.to_numpy(), CARD, mlabels=groups.to_numpy()),
    )


def _build_bag_of_words(texts: pl.Series) -> csr_matrix:
    occurrences = (
        pl.DataFrame({"word": texts.str.to_lowercase().str.extract_all("[a-z]{3,}")})
        .with_row_index("row")
        .explode("word")
        .filter(~pl.col("word").is_in(ENGLISH_STOP_WORDS))
        .with_columns(pl.col("word").str.head(STEM_LENGTH))
        .unique()
    )
    words = occurrences.group_by("word").len().sort("len", "word", descending=True).head(WORD_COUNT)
    ones = occurrences.join(words.with_row_index("column"), on="word")
    cells = ones["row"].to_numpy(), ones["column"].to_numpy()
    return csr_matrix((np.ones(len(ones), np.int8), cells), shape=(len(texts), WORD_COUNT))


def generate_source(rng: np.random.Generator) -> pl.DataFrame:
    """Subjects are more often on topic than bodies, which a bag of words cannot represent."""
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    codes = rng.choice(len(syllables) ** 3, VOCABULARY_SIZE, replace=False)
    indices = np.unravel_index(codes, [len(syllables)] * 3)
    vocabulary = pl.Series(map("".join, np.array(syllables)[np.array(indices).T].tolist()))
    topic_words = np.arange(500, VOCABULARY_SIZE)
    topics = rng.choice(topic_words, (len(GROUPS), WORDS_PER_TOPIC), replace=False)
    positives = rng.integers(POSITIVE_GROUP_COUNT, size=POSITIVE_COUNT)
    negatives = rng.integers(POSITIVE_GROUP_COUNT, len(GROUPS), ROW_COUNT - POSITIVE_COUNT)
    groups = np.concatenate([positives, negatives])

    def generate_lines(groups: np.ndarray, width: int, own: float, other: float) -> pl.Series:
        """`own` and `other` are the shares of words from the group's topic and from any topic."""
        size = len(groups) * width
        draws = rng.random(size)
        random_groups = rng.integers(len(GROUPS), size=size)
        topic = np.where(draws < own, np.repeat(groups, width), random_groups)
        topical = topics[topic, sample_zipf(WORDS_PER_TOPIC, size, rng)]
        words = np.where(draws < own + other, topical, sample_zipf(VOCABULARY_SIZE, size, rng))
        return vocabulary.gather(words).reshape((-1, width)).arr.join(" ")

    line_counts = rng.geometric(1 / 5, ROW_COUNT) + 1
    message = np.repeat(np.arange(ROW_COUNT), line_counts)
    body = generate_lines(groups[message], WORDS_PER_LINE, ON_TOPIC_IN_BODY, OTHER_TOPIC_SHARE)
    bodies = pl.DataFrame({"id": message, "body": body}).group_by("id", maintain_order=True)
    subjects = generate_lines(groups, SUBJECT_WORDS, ON_TOPIC_IN_SUBJECT, 0)
    return bodies.agg(pl.col("body").str.join("\n"), lines=pl.len()).select(
        group=pl.Series(GROUPS).gather(groups),
        text=pl.format("Subject: {}\nLines: {}\n\n{}\n", subjects, "lines", "body"),
    )
