from client.formats.labels import read_binary
from datasets.loader import open_directory
from datasets.recipes import build_recipe


def test_multiplexer_label_is_addressed_bit(tmp_path):
    rules = {
        "mux6": lambda bits: bits[2 + int(bits[:2], 2)] == "1",
        "mux11": lambda bits: bits[3 + int(bits[:3], 2)] == "1",
        "mux20": lambda bits: bits[4 + int(bits[:4], 2)] == "1",
        "notbit4": lambda bits: bits[3] == "0",
    }
    build_recipe("multiplexer", tmp_path / "mux", seed=0)
    with open_directory(tmp_path / "mux") as directory:
        for name, rule in rules.items():
            files = directory.track_datasets["main", name]
            strings = (files.public_directory / f"{name}_valid.data").read_text().split()
            labels = read_binary(files.label_paths["valid"].read_bytes(), "")
            assert labels.tolist() == [1 if rule(bits) else -1 for bits in strings]
            assert "practice challenge" in (files.public_directory / "README.md").read_text()
