"""Features of molecules given as SMILES."""

from collections.abc import Sequence

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem import rdFingerprintGenerator


def parse_smiles(smiles: str) -> Chem.Mol:
    """A structure that RDKit rejects counts as the empty molecule, so its row is still scored."""
    with rdBase.BlockLogs():
        return Chem.MolFromSmiles(smiles) or Chem.MolFromSmiles("")


def compute_fingerprints(smiles: Sequence[str]) -> np.ndarray:
    """Morgan fingerprints: the atom neighbourhoods within two bonds."""
    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=1024)
    rows = [morgan.GetFingerprintAsNumPy(parse_smiles(text)) for text in smiles]
    return np.array(rows, np.float32)
