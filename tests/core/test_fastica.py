import numpy as np
import pytest

from marigraph_core.cleaning.fastica import Stopping, fastica, whitening


@pytest.fixture(scope="module")
def mixture():
    rng, count = np.random.default_rng(0), 5000
    sources = np.column_stack([np.sin(np.arange(count) / 7), rng.laplace(size=count), rng.uniform(-1, 1, count)])
    centred = (sources - sources.mean(axis=0)) @ rng.normal(size=(3, 3))
    return sources, centred @ whitening(centred)


@pytest.mark.parametrize("contrast", ["tanh", "gauss"])
def test_known_sources_are_recovered(mixture, contrast):
    sources, whitened = mixture
    found = fastica(whitened, contrast, Stopping())
    assert found.converged
    assert np.abs(np.corrcoef(sources.T, (whitened @ found.weights).T)[:3, 3:]).max(axis=1).min() > 0.995


@pytest.mark.parametrize(("contrast", "theirs"), [("tanh", "logcosh"), ("gauss", "exp")])
@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_scikit_learn_from_the_same_start(mixture, contrast, theirs, seed):
    decomposition = pytest.importorskip("sklearn.decomposition")
    whitened, start = mixture[1], np.linalg.qr(np.random.default_rng(seed).normal(size=(3, 3)))[0]
    peer = decomposition.FastICA(algorithm="deflation", whiten=False, fun=theirs, w_init=start.T, tol=1e-12)
    weights = fastica(whitened, contrast, Stopping(1e-7), start).weights
    np.testing.assert_allclose(np.abs(peer.fit(whitened).components_ @ weights), np.eye(3), atol=1e-5)


def test_the_papers_rule_waits_for_a_hundred_steady_steps(mixture):
    hasty, steady = (fastica(mixture[1], "tanh", Stopping(steady_steps=steps)) for steps in (0, 100))
    assert hasty.steps < 30
    assert steady.steps > 200
    np.testing.assert_allclose(np.abs(hasty.weights.T @ steady.weights), np.eye(3), atol=1e-3)


def test_a_vector_that_does_not_settle_is_given_up_after_its_resets(mixture):
    found = fastica(mixture[1], "tanh", Stopping(reset_after=1, most_resets=4))
    assert (found.converged, found.resets, found.steps) == (False, 8, 10)
    np.testing.assert_allclose(found.weights.T @ found.weights, np.eye(3), atol=1e-12)
