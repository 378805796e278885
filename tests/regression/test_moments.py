import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import toeplitz

from simstudy.kinds.regression.matrices import AR1, Equicorrelated, FullMoment

quick = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def table1_design(d):
    shifted = {"weight": 0.2, "normal": {"mean": 2, "cov": {"ar1": 0.5}}}
    x = {"mixture": [{"weight": 0.8, "normal": {}}, shifted]}
    return {"n": 10, "d": d, "beta": [1], "x": x}


def assert_stands_for(matrix, full):
    identity = np.eye(len(full))
    root = matrix.correlate(identity.copy())
    np.testing.assert_allclose(root.T @ root, full, atol=1e-12)
    np.testing.assert_allclose(matrix.times(identity), full, atol=1e-12)


@quick
@given(st.integers(1, 70), st.floats(-0.999, 0.999))
def test_ar1_is_the_toeplitz_matrix(d, r):
    assert_stands_for(AR1(r), toeplitz(r ** np.arange(d)))


@quick
@given(st.integers(1, 20), st.floats(-0.05, 0.999))
def test_equicorrelation_is_the_full_matrix(d, r):
    assert_stands_for(Equicorrelated(r), (1 - r) * np.eye(d) + r)


def test_table1s_second_moment_in_every_use(draw):
    full = 0.8 * np.eye(8) + 0.2 * (toeplitz(0.5 ** np.arange(8)) + 4)
    vectors = np.random.default_rng(1).normal(size=(5, 8))
    for moment in (draw(table1_design(8)).second_moment, FullMoment(full)):
        np.testing.assert_allclose(np.asarray(moment), full)
        np.testing.assert_allclose(vectors @ moment, vectors @ full)
        np.testing.assert_allclose(moment @ vectors.T, full @ vectors.T)
        np.testing.assert_allclose(vectors[0] @ moment @ vectors[1], vectors[0] @ full @ vectors[1])
        np.testing.assert_allclose(moment.quadratic_form(vectors[0]), vectors[0] @ full @ vectors[0])


def test_a_vector_of_the_wrong_length_is_refused(draw):
    with pytest.raises(ValueError, match="shape"):
        np.ones(1) @ draw(table1_design(8)).second_moment


@pytest.mark.parametrize("x", [None, {"blocks": [{"size": 5, "t": {"df": 5}}, table1_design(1)["x"]]}])
def test_a_wide_design_never_builds_a_square_matrix(draw, x):
    design = table1_design(20_000) | ({"x": x, "snr": 2} if x else {})
    draw(design)
    tracemalloc.start()
    data = draw(design)
    errors = data.second_moment.quadratic_form(data.X[0]), data.X[0] @ data.second_moment @ data.X[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert errors[0] == pytest.approx(errors[1])
    assert peak < 10 * data.X.nbytes
