"""Detection of visually confusable names."""

import unicodedata

# Cyrillic and Greek letters that are drawn like Latin ones, capitals included.
_HOMOGLYPHS_TO_LATIN = str.maketrans(
    "АВЕКМНОРСТУХЅІЈаеорсухѕіјһԁԛԝӏΑΒΕΖΗΙΚΜΝΟΡΤΥΧαικνορυχıɡ",
    "ABEKMHOPCTYXSIJaeopcyxsijhdqwlABEZHIKMNOPTYXaikvopuxig",
)
_ASCII_HOMOGLYPHS = str.maketrans("01i", "oll")
_BLANK_LETTERS = "\u115f\u1160"  # Hangul fillers are letters, but invisible


def compute_skeleton(name: str) -> str:
    """Equal for names that differ only in case, accents, punctuation or look-alike letters."""
    folded = unicodedata.normalize("NFKD", name).translate(_HOMOGLYPHS_TO_LATIN).casefold()
    letters = (c for c in folded if c.isalnum() and c not in _BLANK_LETTERS)
    return "".join(letters).translate(_ASCII_HOMOGLYPHS).replace("rn", "m")
