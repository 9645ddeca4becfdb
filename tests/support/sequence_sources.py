"""Small synthetic problems, in the file format of the Sequence PredIction ChallengE."""

import numpy as np

from client.formats.labels import write_labels
from client.formats.symbols import write_symbols
from datasets.recipes.spice.problems import list_files
from datasets.recipes.spice.synthetic import HiddenMarkovModel


def write_sources(directory, numbers):
    rng = np.random.default_rng(0)
    for number in numbers:
        machine = HiddenMarkovModel.create_random(12, rng)
        sets = [
            machine.sample_sequences(40, rng).sample_prefixes(np.arange(40), rng)[0]
            for _ in range(2)
        ]
        contents = [write_symbols(each) for each in (machine.sample_sequences(300, rng), *sets)]
        contents += [
            write_labels(np.array(list(map(machine.compute_target, each)))) for each in sets
        ]
        for file, content in zip(list_files(number), contents, strict=True):
            (path := directory / "spice" / file).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    return directory
