"""Quick replications are drawn in blocks, which must change no result."""

import numpy as np
import pytest

REFILLED_SAMPLES = """
    from types import SimpleNamespace
    values = np.empty(5)
    FORMS = {
        "array": lambda: values,
        "dict": lambda: {"x": values},
        "tuple": lambda: (values, 1),
        "object": lambda: SimpleNamespace(x=values),
        "function": lambda: lambda: values,
    }

    def draw(rng, form):
        values[:] = rng.normal(size=5)
        return Sample(FORMS[form](), {"first": values[0]})

    def first(data):
        for unwrap in (lambda: data(), lambda: data.x, lambda: data["x"], lambda: data[0][:], lambda: data):
            try:
                found = unwrap()
            except (TypeError, AttributeError, IndexError):
                continue
            estimate = found[0]
            found[:] = 0
            return estimate
"""

REFILLED_MOMENTS = """
    matrix = np.eye(70)

    class Operator:
        shape = (70, 70)

        def __matmul__(self, vectors):
            return matrix @ vectors

    def draw(rng, as_operator):
        matrix[0, 0] = rng.uniform(1, 2)
        moment = Operator() if as_operator else matrix
        return Dataset(rng.normal(size=(5, 70)), np.full(5, matrix[0, 0]), np.eye(70)[0], moment)

    def nothing(X, y):
        return Fit(np.zeros(70), extras={"variance": y[0]})
"""


def test_a_generator_may_fill_the_same_arrays_again(project):
    project.code(REFILLED_SAMPLES)
    project.study(
        replications=100,
        grid={"form": ["array", "dict", "tuple", "object", "function"]},
        data={"use": "own.py:draw", "form": "$form"},
        methods={"A": "own.py:first", "B": "own.py:first"},
    )
    fits = project.run().replications()
    assert fits["truth[first]"].nunique() == 500
    assert fits["estimate[first]"].tolist() == fits["truth[first]"].tolist()


@pytest.mark.parametrize("as_operator", [False, True])
def test_a_generator_may_fill_the_same_second_moment_again(project, as_operator):
    project.code(REFILLED_MOMENTS)
    project.methods(
        "nothing",
        replications=100,
        data={"use": "own.py:draw", "as_operator": as_operator},
        measures=["me", "extras.variance"],
    )
    fits = project.run().replications()
    np.testing.assert_allclose(fits["me"], fits["extras.variance"])


def test_a_crash_in_a_block_falls_on_the_fit_that_caused_it(project):
    project.code("""
        def fragile(X, y):
            if y[0] > 4.5:
                segfault()
            return ols(X, y)
    """)
    project.methods("ols", "fragile", replications=120)
    fits = project.run().replications()
    expected = [number for number in range(1, 121) if project.data(number).training().y[0] > 4.5]
    crashed = fits.query("status != 'ok'")
    assert expected
    assert crashed["replication"].tolist() == expected
    assert set(crashed["method"]) == {"fragile"}
