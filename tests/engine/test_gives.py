"""One call that gives several methods' results."""

import numpy as np
import pytest

CODE = """
    def ridge(X, y, alpha):
        return np.linalg.solve(X.T @ X + alpha * np.eye(3), X.T @ y)

    def halved(X, y, alpha):
        return ridge(X, y, alpha) / 2

    def both(X, y, alpha=1):
        note()
        return {"Ridge": ridge(X, y, alpha), "Halved": halved(X, y, alpha), "Unasked": None}

    def noisy(X, y, rng):
        note()
        return {"Ridge": rng.normal(size=3), "Halved": np.random.normal(size=3)}
"""
LABELS = ["Ridge", "Halved"]
DATA = {"n": 20, "beta": [1, 2, 0], "validation": 20, "error": {"normal": {"sd": 3}}}


def results(project, out="out"):
    fits = project.fits(out)
    return fits["method"].tolist(), np.stack(fits["coef"]).tolist(), fits["extras"].tolist()


@pytest.mark.parametrize("tuning", [None, {"by": "validation"}, {"by": "oracle"}, {"by": {"cv": 4}}], ids=str)
def test_each_label_is_what_a_method_of_its_own_would_be_and_no_call_is_repeated(project, tuning):
    project.code(CODE)
    alpha = {"tune": [0, 3, 10], **tuning} if tuning else 2
    apart = {label: {"use": f"own.py:{label.lower()}", "alpha": alpha} for label in LABELS}
    project.study(data=DATA, methods=apart)
    project.run("apart")
    project.study(data=DATA, methods={"Both": {"use": "own.py:both", "alpha": alpha, "gives": LABELS}})
    project.run()
    assert results(project) == results(project, "apart")

    expected = 10
    if tuning:
        chosen = np.reshape([extras["alpha"] for extras in project.fits()["extras"]], (2, 10))
        different = np.count_nonzero(chosen[0] != chosen[1])
        assert 0 < different < 10
        expected = 10 * 3 * 4 + 10 + different if "cv" in tuning["by"] else 10 * 3
    assert len(project.calls()) == expected


@pytest.mark.parametrize("by", ["validation", "oracle", {"cv": 4}], ids=str)
def test_tuning_is_the_same_if_every_call_returns_the_same_objects(project, by):
    project.code(CODE + """
    import simstudy
    from sklearn.linear_model import Ridge

    def fresh(X, y, alpha):
        model = Ridge(alpha=alpha).fit(X, y)
        return {"Ridge": model, "Halved": simstudy.Fit(model.coef_ / 2, extras={"used": alpha})}

    MODEL, SLOPES, EXTRAS = Ridge(), np.zeros(3), {}

    def reusing(X, y, alpha):
        SLOPES[:] = MODEL.set_params(alpha=alpha).fit(X, y).coef_ / 2
        EXTRAS["used"] = alpha
        return {"Ridge": MODEL, "Halved": simstudy.Fit(SLOPES, extras=EXTRAS)}
    """)  # fmt: skip
    for name in ("fresh", "reusing"):
        method = {"use": f"own.py:{name}", "alpha": {"tune": [0.1, 3, 1000], "by": by}, "gives": LABELS}
        project.study(data=DATA, methods={"Both": method})
        project.run(name)
    assert results(project, "reusing") == results(project, "fresh")


@pytest.mark.parametrize("alpha", [1, {"tune": [0, 3], "by": {"cv": 2}}], ids=["plain", "tuned"])
def test_a_label_that_is_missing_or_bad_fails_alone(project, alpha):
    project.code("""
        def patchy(X, y, alpha):
            return {"Good": [1, 2, 0], "Short": [1, 2]}
    """)
    entry = {"use": "own.py:patchy", "alpha": alpha, "gives": ["Short", "Absent", "Good"]}
    project.study(methods={"Patchy": entry}, replications=1)
    short, absent, good = project.run().replications().itertuples()
    assert (short.status, absent.status, good.status) == ("error", "error", "ok")
    assert "2 coefficients, not 3" in short.message
    assert "no entry for 'Absent', but only for: Good, Short" in absent.message


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ("raise ValueError('no')", "error", "ValueError: no"),
        ("return [1, 2, 0]", "error", "a list, not a mapping"),
        ("os._exit(3)", "crash", "status 3"),
    ],
)
def test_a_call_that_fails_fails_every_label(project, body, status, message):
    project.code(f"def broken(X, y):\n    note()\n    {body}")
    project.study(methods={"Broken": {"use": "own.py:broken", "gives": LABELS}}, replications=1)
    fits = project.run().replications()
    assert fits["status"].tolist() == [status, status]
    assert fits["message"].str.contains(message).all()
    assert len(project.calls()) == 1


def test_a_label_added_later_is_all_that_is_computed_and_each_can_be_replayed(project):
    project.code(CODE)
    project.study(methods={"Noisy": {"use": "own.py:noisy", "gives": ["Halved"]}})
    project.run()
    project.study(methods={"Noisy": {"use": "own.py:noisy", "gives": LABELS}})
    project.calls()
    assert "10 reused, 10 to compute" in project.cli_run().err
    assert len(project.calls()) == 10
    assert project.equals_fresh()

    for label in LABELS:
        assert "It agrees" in project.cli("replay", "out", "--method", label, "--replication", 3).out
    project.calls()
    verified = project.cli("verify", "out", "--sample", 4, "--jobs", 1)
    assert (verified.status, "all 8 refitted" in verified.out) == (0, True)
    assert len(project.calls()) == 4
