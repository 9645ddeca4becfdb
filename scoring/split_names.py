"""The words for each split: in file names, and in messages."""

SPLIT_WORDS = {
    "valid": {"valid", "validation", "val", "dev", "newsdev"},
    "test": {"test", "newstest"},
}
SPLIT_LABELS = {"train": "training", "valid": "validation", "test": "test"}
