"""The mathematics of the classical baselines, against dense textbook forms."""

import numpy as np
import pytest
from factories import make_clusters
from scipy import integrate, linalg, sparse
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import MultiTaskLasso
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import normalize

from crossemo import Target, make_method
from crossemo.methods.subspace.discrepancy import (
    MmdEigenproblem,
    build_mmd_factor,
    weight_mmd_factor,
)
from crossemo.methods.subspace.geometry import compute_flow_axes
from crossemo.methods.subspace.kernels import KernelMatrix, apply_map
from crossemo.methods.subspace.meda import build_cosine_laplacian, compute_proxy_a_distance
from crossemo.methods.subspace.selective import fit_sparse_regression

SOURCE, TARGET = make_clusters(0, noise=1), make_clusters(1, shift=0.3, noise=1)
LABELS = np.unique(SOURCE[1], return_inverse=True)[1]
# Both domains as a method sees them under scaling="source".
ROWS = (np.vstack([SOURCE[0], TARGET[0]]) - SOURCE[0].mean(axis=0)) / SOURCE[0].std(axis=0)
STACKED_X = np.vstack([SOURCE[0], TARGET[0]])


def fit_method(name, source=SOURCE, target=TARGET, **settings):
    method = make_method(name).set_settings({"scaling": "source"} | settings)
    return method.fit(*source[:2], target=Target(target[0]))


def assert_same_span(first, second, tolerance=1e-5):
    assert first.shape == second.shape
    assert linalg.subspace_angles(first, second).max() < tolerance


def build_mmd_matrix(
    labels, target_count, pseudo_labels=(), marginal_weight=1.0, conditional_weight=1.0
):
    def build_term(source_mask, target_mask):
        e = np.r_[source_mask / source_mask.sum(), -1.0 * target_mask / target_mask.sum()]
        return np.outer(e, e)

    M = marginal_weight * build_term(np.ones(len(labels)), np.ones(target_count))
    M += conditional_weight * sum(
        build_term(labels == c, pseudo_labels == c) for c in set(pseudo_labels)
    )
    return M / np.linalg.norm(M)


def solve_dense_eigenproblem(F, M, penalties, count):
    scatter = F.T @ (np.eye(len(F)) - 1 / len(F)) @ F
    values, A = linalg.eigh(scatter, F.T @ M @ F + np.diag(penalties * np.ones(F.shape[1])))
    return (A / np.sqrt(np.abs(values) + 1e-300))[:, ::-1][:, :count]


@pytest.mark.parametrize("size", [60, 400], ids=["dense", "lanczos"])
@pytest.mark.parametrize("kernel", ["primal", "wide", "linear", "rbf"])
def test_the_shared_solver_matches_the_dense_problem_and_meets_its_constraint(kernel, size):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(size, size + 9 if kernel == "wide" else 8))
    rows[size // 2 :] += 0.5
    labels, pseudo_labels = np.arange(size // 2) % 3, rng.integers(2, size=size // 2)
    F = {"linear": rows @ rows.T, "rbf": rbf_kernel(rows, gamma=0.1)}.get(kernel, rows)
    penalties = rng.uniform(0.5, 2, F.shape[1])
    E = weight_mmd_factor(build_mmd_factor(labels, len(pseudo_labels), pseudo_labels), 3, 0.5)
    M = build_mmd_matrix(labels, len(pseudo_labels), pseudo_labels, 3, 0.5)
    np.testing.assert_allclose(E @ E.T, M, atol=1e-12)

    problem = MmdEigenproblem(rows if F is rows else KernelMatrix(rows, kernel, 0.1), 4, 30)
    A = problem.solve(E, penalties)
    assert_same_span(A, solve_dense_eigenproblem(F, M, penalties, 4))
    np.testing.assert_allclose(np.cov((F @ A).T) * (size - 1), np.eye(4), atol=1e-6)
    np.testing.assert_allclose(apply_map(problem.build_map(A), rows), F @ A, atol=1e-9)


def test_tca_is_the_dense_solution():
    K = rbf_kernel(ROWS, gamma=0.05)
    expected = K @ solve_dense_eigenproblem(K, build_mmd_matrix(LABELS, 96), 0.3, 5)
    assert_same_span(
        fit_method("tca", gamma=0.05, penalty=0.3, dimensions=5).embed(STACKED_X), expected
    )


@pytest.mark.parametrize(
    ("name", "settings", "term_weights"),
    [("jda", {}, (4, 1)), ("bda", {"balance": 0.8}, (0.8, 0.8))],
)
def test_second_round_uses_pseudo_labels_of_first(name, settings, term_weights):
    settings = settings | {"dimensions": 4, "classifier": "nearest"}
    pseudo_labels = fit_method(name, rounds=1, **settings).predict_proba(TARGET[0]).argmax(axis=1)
    A = solve_dense_eigenproblem(
        ROWS / np.sqrt(12), build_mmd_matrix(LABELS, 96, pseudo_labels, *term_weights), 1, 4
    )
    assert_same_span(fit_method(name, rounds=2, **settings).map_["axes"], A)


def test_tjm_reweights_the_source_rows_alone():
    K, M = ROWS @ ROWS.T / 12, build_mmd_matrix(LABELS, 96)
    first = solve_dense_eigenproblem(K, M, 1, 3)
    second = solve_dense_eigenproblem(
        K, M, np.r_[0.5 / np.linalg.norm(first[:96], axis=1), np.ones(96)], 3
    )
    assert linalg.subspace_angles(K @ first, K @ second).max() > 0.01
    assert_same_span(fit_method("tjm", dimensions=3, rounds=2).embed(STACKED_X), K @ second)


def test_landmarks_approximate_the_kernel_and_solve_their_own_system_exactly():
    rows = np.random.default_rng(0).normal(size=(200, 2))
    kernel_matrix, left = (
        KernelMatrix(rows, "rbf", 0.1, 60),
        sparse.diags_array(np.linspace(0, 1, 200)),
    )
    K = kernel_matrix @ np.eye(200)
    assert kernel_matrix.matrix is None
    np.testing.assert_allclose(K, rbf_kernel(rows, gamma=0.1), atol=1e-2)
    A = kernel_matrix.make_solver(left, 0.1)(rows)
    np.testing.assert_allclose(left @ K @ A + 0.1 * A, rows, atol=1e-8)
    np.testing.assert_allclose(apply_map(kernel_matrix.build_map(A), rows), K @ A, atol=1e-6)


@pytest.mark.parametrize("shared", [0, 1, 3])
def test_the_geodesic_flow_kernel_matches_numerical_integration(shared):
    rng = np.random.default_rng(0)
    start = linalg.orth(rng.normal(size=(9, 3)))
    end = linalg.orth(np.hstack([start[:, :shared], rng.normal(size=(9, 3 - shared))]))
    # The geodesic by Grassmann's logarithm, which shares no step with the closed form.
    tangent = (end - start @ (start.T @ end)) @ np.linalg.inv(start.T @ end)
    U, slopes, V = np.linalg.svd(tangent, full_matrices=False)

    def compute_projector(t):
        basis = start @ V.T * np.cos(t * np.arctan(slopes)) + U * np.sin(t * np.arctan(slopes))
        return basis @ basis.T

    np.testing.assert_allclose(compute_projector(1), end @ end.T, atol=1e-9)
    axes = compute_flow_axes(start, end)
    np.testing.assert_allclose(
        axes @ axes.T, integrate.quad_vec(compute_projector, 0, 1)[0], atol=1e-7
    )


def test_subspace_alignment_is_the_published_formula():
    source_pca, target_pca = (PCA(3).fit(rows) for rows in np.split(ROWS, 2))
    method = fit_method("sa", dimensions=3, classifier="nearest")
    origin = method.embed(TARGET[0]).mean(axis=0)
    aligned = source_pca.transform(ROWS[:96]) @ source_pca.components_ @ target_pca.components_.T
    np.testing.assert_allclose(method.embed(TARGET[0]) - origin, target_pca.transform(ROWS[96:]))
    np.testing.assert_allclose(np.sort(method.classifier_["rows"] - origin, 0), np.sort(aligned, 0))


def test_pca_and_lda_agree_with_scikit_learn():
    assert_same_span(fit_method("pca").map_["axes"], PCA(0.98).fit(ROWS).components_.T)
    source = make_clusters(0, each=400, noise=1)
    source[0][:, 1] += source[0][:, 0]
    expected = LinearDiscriminantAnalysis().fit(*source[:2]).transform(source[0])
    actual = fit_method("lda", source).embed(source[0])
    assert_same_span(actual - actual.mean(axis=0), expected, 0.03)  # Ours is shrunk a little.


def test_spectral_regression_is_kernel_ridge_regression_on_class_contrasts():
    K, Y = rbf_kernel(ROWS, ROWS[:96], gamma=0.05), np.eye(4)[LABELS]
    expected = K @ np.linalg.solve(K[:96] + 0.01 * np.eye(96), (Y - Y.mean(axis=0))[:, :3])
    assert_same_span(fit_method("ksr", gamma=0.05).embed(STACKED_X), expected)


def test_meda_solves_the_dense_system():
    method = fit_method("meda", rounds=1, dimensions=4)
    rows = normalize(ROWS @ method.flow_)
    pseudo_labels = LABELS[(rows[96:] @ rows[:96].T).argmax(axis=1)]
    M = build_mmd_matrix(LABELS, 96, pseudo_labels, 4 * (1 - method.balance_), method.balance_)
    cosines = rows @ rows.T - 2 * np.eye(192)
    W = np.where(cosines >= np.sort(cosines)[:, [-10]], cosines, 0)
    W = np.maximum(W, W.T)
    L = np.eye(192) - W / np.sqrt(np.outer(W.sum(axis=0), W.sum(axis=0)))
    np.testing.assert_allclose(build_cosine_laplacian(rows, 10).toarray(), L, atol=1e-12)
    K, J = rbf_kernel(rows, gamma=0.5), np.diag(np.repeat([1.0, 0], 96))
    beta = np.linalg.solve((J + 10 * M + L) @ K + 0.1 * np.eye(192), J[:, :96] @ np.eye(4)[LABELS])
    np.testing.assert_allclose(method.embed(STACKED_X), K @ beta, atol=1e-8)


def test_proxy_a_distance_spans_identical_to_separable():
    first, second = np.split(np.random.default_rng(0).normal(size=(1000, 3)), [800])
    assert compute_proxy_a_distance(first, second) < 0.3
    assert compute_proxy_a_distance(first, second + 10) == 2


@pytest.mark.parametrize("width", [10, 50])
def test_sparse_regression_matches_group_lasso(width):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(30, width))
    responses = rows[:, :2] @ rng.normal(size=(2, 3)) + 0.1 * rng.normal(size=(30, 3))
    lasso = MultiTaskLasso(5 / 60, fit_intercept=False, tol=1e-10).fit(rows, responses)
    np.testing.assert_allclose(
        fit_sparse_regression(rows, responses, 5, 200), lasso.coef_.T, atol=0.01
    )


def test_tsdsl_descends_with_orthonormal_axes_and_drops_noise():
    source, target = ([part.copy() for part in domain] for domain in (SOURCE, TARGET))
    for rows in source[0], target[0]:
        rows[:, :4] = np.random.default_rng(len(rows)).normal(size=(96, 4))
    method = fit_method("tsdsl", source, target, dimensions=2, sparsity=1)
    axes = method.map_["axes"]
    assert len(method.costs_) > 2
    assert (np.diff(method.costs_) < 1e-9).all()
    np.testing.assert_allclose(axes.T @ axes, np.eye(2), atol=1e-9)
    build_dense_layers = fit_method("tsdsl", source, target, dimensions=2, sparsity=0).map_["axes"]
    assert np.abs(axes[:4]).max() < 0.01 < np.abs(build_dense_layers[:4]).max()


def test_tsdsl_without_penalties_is_the_scatter_difference():
    means = np.array([ROWS[:96][c == LABELS].mean(axis=0) for c in range(4)])[LABELS]
    cost = np.cov((ROWS[:96] - means).T) - np.cov(means.T)
    method = fit_method("tsdsl", dimensions=3, sparsity=0, smoothness=0)
    assert_same_span(method.map_["axes"], np.linalg.eigh(cost)[1][:, :3])
