import numpy as np
import pytest

from simstudy.data.design import Design
from simstudy.data.keys import content_key
from simstudy.data.streams import stream

NOISELESS = {"n": 50, "d": 3, "beta": [1, 2], "intercept": 5, "x": {"normal": {}}, "error": {"constant": 0}}


def draw(**changes):
    return Design(NOISELESS | changes).draw(stream("design", 1))


def test_the_response_follows_the_model():
    data = draw()
    assert list(data.beta) == [1, 2, 0]
    np.testing.assert_allclose(data.y, 5 + data.X @ data.beta)
    assert data.clean.all()


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        ({"x": {"constant": 9}}, lambda before, X: before),
        ({"y": {"constant": -1}}, lambda before, X: -1),
        (
            {"x": {"normal": {}}, "beta": [0, 0, 4], "error": {"constant": 1}},
            lambda before, X: 4 * X[:, 2] + 1,
        ),
    ],
)
def test_outliers_spoil_exactly_their_rows(spoil, expected):
    before, after = draw(), draw(outliers={"count": 7, **spoil})
    spoiled = ~after.clean
    assert spoiled.sum() == 7
    assert np.array_equal((before.X != after.X).any(axis=1), spoiled & ("x" in spoil))
    assert np.array_equal(after.y[~spoiled], before.y[~spoiled])
    np.testing.assert_allclose(after.y[spoiled], expected(before.y[spoiled], after.X[spoiled]))
    assert np.array_equal(after.second_moment, np.eye(3))


def test_a_row_is_clean_only_if_its_covariates_and_its_error_are():
    law = {"mixture": [{"weight": 0.7, "constant": 0}, {"weight": 0.3, "constant": 1, "contaminant": True}]}
    data = draw(x=law, error=law)
    assert np.array_equal(data.clean, data.y == 5)


def test_each_key_and_replication_has_its_own_stream():
    firsts = {stream(key, replication).random() for key in ("a", "a1") for replication in range(200)}
    assert len(firsts) == 400
    assert stream("a", 3).random() == stream("a", 3).random()


def test_keys_tell_values_apart_but_not_spellings():
    assert content_key({"a": 100, "b": [0.2]}) == content_key({"b": [0.20], "a": 1e2})
    assert len({content_key(value) for value in (1, True, "1", [1], 1 + 1e-15)}) == 5
