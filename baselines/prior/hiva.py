"""Molecules as graphs: counts of their parts at three scales, and bulk properties."""

from collections.abc import Sequence

import numpy as np
from rdkit import Chem
from rdkit.Chem import rdFingerprintGenerator as generators
from rdkit.Chem import rdMolDescriptors as descriptors
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, normalize

from baselines.blending.estimators import Members
from baselines.features.molecules import parse_smiles
from baselines.prior.subclasses import SubclassClassifier
from baselines.vectors.forests import OutOfBagForest, build_extra_trees
from baselines.vectors.kernels import Gaussian
from baselines.vectors.lssvm import LSSVMClassifier

# The columns are atom pairs, paths, atom neighbourhoods, then properties.
PAIRS, PATHS, NEIGHBOURHOODS = 2048, 2048, 4096
BLOCK_ENDS = np.cumsum([PAIRS, PATHS, NEIGHBOURHOODS])
ELEMENT_COUNT = 119


def _compute_properties(molecule: Chem.Mol) -> np.ndarray:
    elements = [atom.GetAtomicNum() for atom in molecule.GetAtoms()]
    values = [
        *descriptors.MQNs_(molecule),
        *descriptors.SlogP_VSA_(molecule),
        *descriptors.SMR_VSA_(molecule),
        *descriptors.PEOE_VSA_(molecule),
        *descriptors.CalcCrippenDescriptors(molecule),
        descriptors.CalcTPSA(molecule),
        descriptors.CalcExactMolWt(molecule),
        descriptors.CalcFractionCSP3(molecule),
        descriptors.CalcNumAromaticRings(molecule),
        len(Chem.GetMolFrags(molecule)),
    ]
    element_counts = np.bincount(np.array(elements, int), minlength=ELEMENT_COUNT)
    return np.append(np.nan_to_num(values), element_counts)


def compute_descriptors(smiles: Sequence[str]) -> np.ndarray:
    counters = [
        generators.GetAtomPairGenerator(fpSize=PAIRS),
        generators.GetRDKitFPGenerator(
            maxPath=5, branchedPaths=False, numBitsPerFeature=1, fpSize=PATHS
        ),
        generators.GetMorganGenerator(radius=2, fpSize=NEIGHBOURHOODS),
    ]

    def compute_row(molecule: Chem.Mol) -> np.ndarray:
        counts = [counter.GetCountFingerprintAsNumPy(molecule) for counter in counters]
        return np.concatenate([*counts, _compute_properties(molecule)], dtype=np.float32)

    return np.array([compute_row(parse_smiles(text)) for text in smiles])


def _normalize_fingerprints(X: np.ndarray) -> np.ndarray:
    """Each of the three fingerprints gets the same weight in the distance."""
    return np.hstack([normalize(np.sqrt(block)) for block in np.split(X, BLOCK_ENDS, axis=1)[:-1]])


def _select_forest_columns(X: np.ndarray) -> np.ndarray:
    return X[:, PAIRS + PATHS :]


def build_features() -> BaseEstimator:
    return FunctionTransformer(compute_descriptors)


def build_members() -> Members:
    lssvm = LSSVMClassifier([Gaussian(1.5)], ridges=[3])
    kernel = make_pipeline(FunctionTransformer(_normalize_fingerprints), lssvm)
    trees = OutOfBagForest(build_extra_trees(500))
    forest = make_pipeline(FunctionTransformer(_select_forest_columns), trees)
    return [
        ("LS-SVM over the three activity classes, on fingerprints", SubclassClassifier(kernel)),
        ("extra trees on atom neighbourhoods and properties", forest),
    ]
