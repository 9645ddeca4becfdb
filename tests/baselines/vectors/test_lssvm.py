import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_circles, make_classification
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

from baselines.vectors.kernels import Gaussian, InnerProducts, Polynomial, Tanimoto
from baselines.vectors.lssvm import LSSVMClassifier, solve_ridge_path


def solve_directly(gram, targets, shares, ridge):
    """The LS-SVM's defining linear system, solved directly."""
    ones = np.ones((len(gram), 1))
    system = np.block([[gram + ridge * np.diag(shares), ones], [ones.T, 0]])
    solution = np.linalg.solve(system, np.append(targets, 0))
    return solution[:-1], solution[-1]


@pytest.mark.parametrize(
    ("dtype", "ridges", "tolerance"),
    [(np.float64, [0.01, 1, 100], 1e-9), (np.float32, [1, 100], 2e-3)],
)
@pytest.mark.parametrize("kernel", [rbf_kernel, polynomial_kernel])
def test_leave_one_out_outputs_match_refitting(kernel, dtype, ridges, tolerance):
    X, codes = make_classification(60, 5, weights=[0.8], random_state=0)
    gram, targets = kernel(X), 2.0 * codes - 1
    shares = (np.bincount(codes) / 60)[codes]
    path = solve_ridge_path(gram.astype(dtype), targets[:, None], shares, ridges)
    for index, ridge in enumerate(ridges):
        refitted = []
        for row in range(60):
            rest = np.arange(60) != row
            alpha, bias = solve_directly(gram[rest][:, rest], targets[rest], shares[rest], ridge)
            refitted.append(gram[row, rest] @ alpha + bias)
        assert path.left_out[index, :, 0] == pytest.approx(refitted, abs=tolerance)


def test_fit_solves_weighted_linear_system():
    X, codes = make_classification(80, 5, weights=[0.8], random_state=0)
    model = LSSVMClassifier([Gaussian(1)], [0.5]).fit(X[:60], codes[:60])
    gram = rbf_kernel(X, X[:60], gamma=1 / X[:60].var(axis=0).sum())
    shares = (np.bincount(codes[:60]) / 60)[codes[:60]]
    alpha, bias = solve_directly(gram[:60], 2 * codes[:60] - 1, shares, 0.5)
    assert model.decision_function(X[60:]) / 2 == pytest.approx(gram[60:] @ alpha + bias)


def test_quadratic_kernel_is_selected_for_circles():
    X, y = make_circles(100, noise=0.05, factor=0.5, random_state=0)
    model = LSSVMClassifier([Polynomial(1), Polynomial(2)]).fit(X, y)
    assert model.kernel_ == Polynomial(2)


def test_max_rows_keeps_rare_class_and_predicts_dropped_rows():
    X, y = make_classification(300, 5, weights=[0.9], random_state=0)
    model = LSSVMClassifier(max_rows=100).fit(X, y)
    kept = np.isin(X[:, 0], model.support_[:, 0])
    assert kept.sum() == 100
    assert kept[y == 1].all()
    assert 2 * model.held_out_[~kept, 1] == pytest.approx(model.decision_function(X[~kept]))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_tanimoto_kernel_equals_jaccard_similarity(container):
    bits = np.random.default_rng(0).random((20, 12)) < 0.3
    bits[:2] = False
    rows = container(bits.astype(float))
    expected = 1 - cdist(bits, bits, "jaccard")
    assert Tanimoto()(InnerProducts.from_rows(rows, rows, 3.0)) == pytest.approx(expected)
