"""Layers made by hand, since which ones a fit keeps depends on its data."""

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose

from wmelm_core.export.layers import summed
from wmelm_core.layers import base
from wmelm_core.layers.exponential import Exponential
from wmelm_core.layers.gated import Gated
from wmelm_core.layers.linear import Linear
from wmelm_core.layers.onnx_graph import Graph
from wmelm_core.layers.warp import Warp, Warped
from wmelm_core.learners.changepoints.layer import ORDER, PiecewisePolynomial
from wmelm_core.learners.gaussian_process.ard.layer import ARDProcess
from wmelm_core.learners.gaussian_process.multiscale.layer import MultiscaleProcess
from wmelm_core.learners.ridgelets.layer import Ridgelets
from wmelm_core.learners.splines.layer import SplineLattice
from wmelm_core.learners.trees.layer import UNUSED, Trees
from wmelm_core.learners.wavelets import formula
from wmelm_core.learners.wavelets.layer import Wavelets

RNG = np.random.default_rng(0)
X = np.vstack([RNG.random((60, 3)), np.zeros(3), np.ones(3)])


def normal(*shape):
    return RNG.normal(size=shape)


def trees(n_outputs, lengths):
    shape = (len(lengths), 8)
    parents = (RNG.random(shape) * np.arange(8)).astype(np.uint16)
    parents[np.arange(8) > np.array(lengths)[:, None]] = UNUSED
    inputs, cuts = RNG.integers(3, size=(2, *shape), dtype=np.uint16)
    edges = np.sort(X[:3].T).copy()  # so that some rows lie on an edge
    return Trees(edges, parents, inputs, cuts, normal(*shape, n_outputs), 1.0)


def wavelets(d):
    """Each node has its own choice of a phase, an edge and a power."""
    terms = np.zeros((8, formula.ROLES), np.int64)
    terms[:, formula.AMPLITUDE] = formula.n_terms(d, 3)
    terms[:, formula.WINDOW : formula.WINDOW + d] = d + 1
    terms[1::2, formula.PHASE] = formula.n_terms(d, 2)
    terms[2:6, [formula.EDGE, formula.SHARPNESS, formula.TURN]] = d + 1, 1, 1
    terms[4:, [formula.POWER, formula.ROUND]] = 1
    coefs = normal(*terms.shape, formula.TERMS) * (range(formula.TERMS) < terms[..., None])
    return Wavelets(RNG.uniform(0.3, 0.8, (8, 2, d + 1)), coefs, terms, normal(8), np.ones(8))


def gated(complete):
    return Gated(np.array([2, 0]), np.array([1]), complete, (Linear(normal(3, 1)),))


# The inputs, the outputs and the layer.
LAYERS = {
    "trees": (3, 1, trees(1, [7, 3, 0, 1])),
    "trees for classes": (3, 3, trees(3, [0, 7, 5, 7])),
    "trees without splits": (3, 2, trees(2, [0, 0])),
    "ridgelets": (3, 1, Ridgelets(normal(2, 5, 4), normal(2, 0, 6), normal(2, 5, 1), 1.0)),
    "two stages": (3, 2, Ridgelets(normal(2, 5, 4), normal(2, 3, 6), normal(2, 8, 2), 1.0)),
    "ARD process": (
        3,
        2,
        ARDProcess(X[:9].T.copy(), normal(3, 3) ** 2, normal(3) ** 2, normal(9, 2)),
    ),
    "multiscale process": (
        2,
        1,
        MultiscaleProcess(normal(2, 2), normal(4) ** 2, X[:9, :2].copy(), normal(9)),
    ),
    "a warp": (3, 1, Warped(Warp.to_ranks(X**4), (Linear(normal(4, 1)),))),
    "an exponential": (3, 1, Exponential((Linear(np.ones((4, 1))),), -2.5, 2.0).moved(X[:4, :1])),
    "complete rows": (3, 1, gated(True)),
    "rows with gaps": (3, 1, gated(False)),
    **{f"lattice {d}": (d, 1, SplineLattice(normal(*(10, 3, 6)[:d]), 1.0)) for d in (1, 2, 3)},
    **{
        f"{m} knots": (
            1,
            1,
            PiecewisePolynomial(np.sort(X[:m, 0]), normal(m, ORDER), np.arange(m) // 2, 1.0),
        )
        for m in (2, 9, 32)
    },
    **{f"wavelets {d}": (d, 1, wavelets(d)) for d in (1, 2, 3)},
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_formula_gives_what_its_kernel_does(name):
    n_inputs, n_outputs, layer = LAYERS[name]
    layer.check(n_inputs, n_outputs)
    graph, x = Graph(), X[:, :n_inputs].copy()
    values = summed([layer], graph.input("x", float, x.shape))
    graph.output("values", values, float, [len(x), n_outputs])
    session = onnxruntime.InferenceSession(graph.finish({}).SerializeToString())
    assert_allclose(session.run(None, {"x": x})[0], base.values([layer], x, n_outputs), atol=1e-6)


def test_no_branch_of_a_tree_has_two_children_of_one_number():
    """onnxruntime 1.21 and 1.22 take such a root for a leaf, and predict wrongly."""
    layer = trees(2, [7] * 6)
    layer.parents[:, 1:3] = [0, 0]  # the root's children are a branch and a leaf
    graph = Graph()
    summed([layer], graph.input("x", float, X.shape))
    (node,) = (node for node in graph.finish({}).graph.node if node.op_type == "TreeEnsemble")
    ids = {attribute.name: np.array(attribute.ints) for attribute in node.attribute}
    assert (ids["nodes_truenodeids"] != ids["nodes_falsenodeids"]).all()
