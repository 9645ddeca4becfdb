"""Unpickling the model files of heldout 0.1.0, which may hold trees of scikit-learn 1.9.

scikit-learn 1.10 added categorical splits, and cannot load a tree that was pickled without them.
"""

import pickle
import warnings
from typing import Any, BinaryIO, Self

import numpy as np
from numpy.lib.recfunctions import assign_fields_by_name
from sklearn.ensemble._forest import BaseForest
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.tree import BaseDecisionTree
from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF, Tree

_CATEGORICAL_DEFAULTS = dict.fromkeys(["categorical_features", "is_categorical_", "_preprocessor"])
_LEAF_NODE, _NUMERIC_SPLIT = -1, 0
# Old and current paths of the classes and functions that a pickle of format 1 can reference.
RENAMED = {
    "auto.members_for": "vectors.auto_members.select_members",
    "blend.BlendClassifier": "blending.estimators.BlendClassifier",
    "blend.BlendRegressor": "blending.estimators.BlendRegressor",
    "combination.Combination": "blending.combination.Combination",
    "dense_network.DenseNetwork": "vectors.dense_network.DenseNetwork",
    "forests.OutOfBag": "vectors.forests.OutOfBagForest",
    "kernels.Polynomial": "vectors.kernels.Polynomial",
    "kernels.Gaussian": "vectors.kernels.Gaussian",
    "kernels.Tanimoto": "vectors.kernels.Tanimoto",
    "kmers.KmerClassifier": "streaming.kmers.KmerClassifier",
    "lcs.classifiers.RowSplit": "lcs.classifiers.RowSplitSystem",
    "lcs.classifiers.BitSplit": "lcs.classifiers.BitSplitSystem",
    "logitboost.LogitBoostClassifier": "vectors.logitboost.LogitBoostClassifier",
    "lssvm.LSSVMClassifier": "vectors.lssvm.LSSVMClassifier",
    "lssvm.LSSVMRegressor": "vectors.lssvm.LSSVMRegressor",
    "molecules.fingerprints": "features.molecules.compute_fingerprints",
    "preprocessing._single": "features.transformers.cast_float32",
    "preprocessing.UsedColumns": "features.transformers.FrequentColumnSelector",
    "preprocessing.Scale": "features.transformers.Scaler",
    "preprocessing.UnitVariance": "features.transformers.UnitVarianceScaler",
    "preprocessing.Topics": "features.transformers.TopicProjector",
    "preprocessing._damp": "features.vectorizers._apply_signed_log",
    "prior.ada.interpret": "prior.ada.derive_features",
    "prior.gina.strokes": "prior.gina.compute_gradient_histograms",
    "prior.hiva.describe": "prior.hiva.compute_descriptors",
    "prior.hiva._unit_counts": "prior.hiva._normalize_fingerprints",
    "prior.hiva._neighbourhoods_and_properties": "prior.hiva._select_forest_columns",
    "prior.nova.stems": "prior.nova.extract_stems",
    "prior.subclasses.Subclasses": "prior.subclasses.SubclassClassifier",
    "prior.sylva.PerRecord": "prior.sylva.PerRecordClassifier",
    "relevance.Relevant": "features.transformers.ImportanceSelector",
    "sequences.base.Classes": "sequences.base.SymbolClasses",
    "sequences.hybrid.Head": "sequences.hybrid.MixtureHead",
    "sequences.lstm.Reader": "sequences.lstm.Encoder",
    "sequences.mixtures.Sum": "sequences.mixtures.UniformMixture",
    "sequences.mixtures.Blend": "sequences.mixtures.WeightedMixture",
    "sequences.ngram.Order": "sequences.ngram.OrderTable",
    "sequences.ngram.Counts": "sequences.ngram.NGramCounts",
    "standard.Majority": "vectors.simple_models.MajorityClassifier",
    "standard.BernoulliBayes": "vectors.simple_models.BernoulliBayes",
    "standard.MultinomialBayes": "vectors.simple_models.MultinomialBayes",
    "tables._numbers": "features.vectorizers._parse_numbers",
    "tables._texts": "features.vectorizers._parse_texts",
    "tables._categories": "features.vectorizers._parse_categories",
    "tables._days": "features.vectorizers._parse_dates",
    "tables.TableVectorizer": "features.vectorizers.TableVectorizer",
    "wabbit.Wabbit": "streaming.vowpal_wabbit.VowpalWabbitClassifier",
}


def load_unversioned_pickle(file: BinaryIO) -> Any:
    """The libraries' version warnings are dropped: tests/upgrade checks the predictions."""
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        warnings.filterwarnings("ignore", "(?s).*older version of XGBoost")
        return _MigratingUnpickler(file).load()


class _MigratingUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if renamed := RENAMED.get(f"{module}.{name}".removeprefix("baselines.")):
            module, _, name = f"baselines.{renamed}".rpartition(".")
        found = super().find_class(module, name)
        if found is Tree:
            return _NumericTree
        if isinstance(found, type) and issubclass(found, BaseDecisionTree | BaseForest):
            return type(name, (found,), _CATEGORICAL_DEFAULTS)
        return found


class _NumericTree(Tree):
    """A tree with no categorical feature. No learner of 0.1.0 made any other."""

    def __new__(
        cls, feature_count: int, class_counts: np.ndarray, output_count: int, *_: Any
    ) -> Self:
        category_counts = np.full(feature_count, -1)
        return super().__new__(cls, feature_count, class_counts, output_count, category_counts)

    def __setstate__(self, state: dict[str, Any]) -> None:
        nodes = np.zeros(len(state["nodes"]), NODE_DTYPE)
        assign_fields_by_name(nodes, state["nodes"])
        nodes["split_kind"] = np.where(nodes["left_child"] == TREE_LEAF, _LEAF_NODE, _NUMERIC_SPLIT)
        super().__setstate__(state | {"nodes": nodes})
