"""Newsgroup messages: word counts with the subject upweighted, and the twenty groups."""

import re

from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline

from baselines.blending.estimators import Members
from baselines.features.vectorizers import build_tf_idf, build_word_counter
from baselines.prior.subclasses import SubclassClassifier
from baselines.vectors.auto_members import build_sparse_members
from baselines.vectors.kernels import Polynomial
from baselines.vectors.lssvm import LSSVMClassifier
from baselines.vectors.simple_models import build_multinomial_bayes

STEM_LENGTH = 7
SUBJECT_REPEATS = 3


def extract_stems(message: str) -> list[str]:
    subject = re.search(r"^Subject:(.*)", message, re.MULTILINE)
    text = " ".join([message, *([subject[1]] * SUBJECT_REPEATS if subject else [])])
    return [word[:STEM_LENGTH] for word in re.findall(r"[a-z]{2,}", text.lower())]


def build_features() -> BaseEstimator:
    return make_pipeline(build_word_counter(analyzer=extract_stems), build_tf_idf())


def build_members() -> Members:
    lssvm = LSSVMClassifier([Polynomial(1)])
    return [
        *build_sparse_members(regression=False),
        ("LS-SVM over the groups", SubclassClassifier(lssvm, sharpness=5)),
        ("naive Bayes over the groups", SubclassClassifier(build_multinomial_bayes())),
    ]
