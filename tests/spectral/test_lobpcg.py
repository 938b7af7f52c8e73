import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, sparse
from scipy.sparse import csgraph
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import kneighbors_graph

from gpuclust.engine import host
from gpuclust.spectral import embedding, laplacians

SHAPES = [(1, 1, 1), (1, 3, 5), (2, 63, 8), (3, 130, 16), (2, 4099, 7)]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_crossed_is_a_matrix_product(shape, rng):
    stack, other = rng.standard_normal(shape), rng.standard_normal((shape[1], host.sparse.padded(9)))
    assert_allclose(host.tall.crossed(stack, other), np.hstack(stack).T @ other, atol=1e-10)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_mix_adds_a_matrix_product(shape, rng):
    stack, out = rng.standard_normal(shape), rng.standard_normal((2, shape[1], host.sparse.padded(9)))
    factors = rng.standard_normal((shape[0] * shape[2], 2 * out.shape[2]))
    expected = np.hstack(stack) @ factors + np.hstack(out) / 2
    host.tall.mix(stack, factors, out, kept=0.5)
    assert_allclose(np.hstack(out), expected, atol=1e-12)


def test_mix_may_overwrite_its_input(rng):
    stack, factors = rng.standard_normal((3, 5001, 16)), rng.standard_normal((48, 32))
    expected = np.hstack(stack) @ factors
    host.tall.mix(stack, factors, stack[:2])
    assert_allclose(np.hstack(stack[:2]), expected, atol=1e-12)


def neighbours(X):
    graph = kneighbors_graph(X, 12).toarray()
    return graph + graph.T


def ring(n):
    return np.roll(np.eye(n), 1, axis=0) + np.roll(np.eye(n), -1, axis=0)


# All but the first two have repeated eigenvalues, so that the residuals soon span too little.
GRAPHS = {
    "surface": lambda rng: neighbours(rng.random((600, 2))),
    "ball": lambda rng: neighbours(rng.standard_normal((600, 8))),
    "ring": lambda rng: ring(600),
    "clique": lambda rng: np.ones((600, 600)),
    "ring of cliques": lambda rng: np.kron(np.eye(5) + ring(5) / 100, np.ones((120, 120))),
    "bipartite": lambda rng: np.kron(1 - np.eye(2), np.ones((300, 300))),
    "star": lambda rng: np.maximum.outer(*2 * [np.arange(600) == 0]) * 1.0,
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("k", [2, 7, 30])
@pytest.mark.parametrize("form", ["sparse", "dense"])
@pytest.mark.parametrize("name", GRAPHS)
def test_the_embedding_has_the_lowest_eigenvalues(name, form, k, rng):
    graph = GRAPHS[name](rng)
    matrix, roots = csgraph.laplacian(graph, normed=True, return_diag=True)
    laplacian = (
        laplacians.of_dense(graph) if form == "dense" else laplacians.of_sparse(sparse.csr_array(graph))
    )
    vectors = embedding.embed(laplacian, k, 1e-8, np.random.RandomState(0)) * roots[:, None]
    vectors /= np.linalg.norm(vectors, axis=0)
    assert_allclose(vectors.T @ vectors, np.eye(k), atol=1e-8)
    assert_allclose(vectors.T @ matrix @ vectors, np.diag(linalg.eigvalsh(matrix)[:k]), atol=1e-8)


def test_too_few_steps_give_a_warning(monkeypatch, rng):
    monkeypatch.setattr(embedding, "_MOST_STEPS", 1)
    with pytest.warns(ConvergenceWarning, match="reached a residual"):
        embedding.embed(laplacians.of_dense(GRAPHS["surface"](rng)), 3, None, np.random.RandomState(0))
