import numpy as np
import pytest

from simstudy.analysis.precision import cautious_error
from simstudy.analysis.statistics import Measurement
from simstudy.study.model import Replications

RIGHT, WRONG = {"coef": [1, 0]}, {"coef": [1, 1]}
ERRORS = np.random.default_rng(0).chisquare(4, 1500).tolist()


def planned(results):
    return results.analysis.planned


def test_a_rate_of_exactly_one_does_not_stop_early(dictated):
    (count,) = planned(dictated({"A": [RIGHT] * 1000}, replications=Replications(20, 1000, {"csr": 0.003})))
    # Wilson's interval for `count` successes in a row must be no longer than z times the target.
    assert 1.96 / (count + 1.96**2) <= 0.003
    assert count < 750


def test_each_scenario_runs_until_its_least_precise_method_meets_the_target(dictated):
    def noisy(levels):
        return [error * int(levels["spread"]) for error in ERRORS]

    methods = {"steady": [1] * 1500, "noisy": noisy}
    results = dictated(
        methods, factors={"spread": [1, 2]}, replications=Replications(50, 1500, {"me_mean": 0.2})
    )
    frame = results.summary()
    low, high = planned(results)
    assert 50 < low < high < 1500
    assert frame.groupby("spread").used.unique().map(list).tolist() == [[low], [high]]
    assert len(results.replications()) == 2 * (low + high)
    for scenario in results.study.scenarios:
        assert 0.15 < results.analysis.measurement(scenario, "noisy", "me_mean").mcse <= 0.2


def test_rounds_end_at_the_same_place_however_many_fits_are_stored(dictated):
    replications = Replications(30, 1500, {"me_median": 0.15})
    stored, rounds = 0, []
    while (wanted := planned(dictated({"A": ERRORS[:stored]}, replications=replications))[0]) > stored:
        rounds.append(stored := wanted)
    assert len(rounds) > 2
    assert planned(dictated({"A": ERRORS}, replications=replications)) == [stored]
    assert planned(dictated({"A": ERRORS[: rounds[1] - 1]}, replications=replications)) == [rounds[1]]


@pytest.mark.parametrize(("target", "missed"), [(0.001, True), (0.2, False)])
def test_a_target_that_is_out_of_reach_is_reported(dictated, target, missed):
    results = dictated({"A": [RIGHT, WRONG] * 20}, replications=Replications(10, 40, {"csr": target}))
    assert ("not reached within 40 replications" in results.table("markdown")) == missed


def test_a_method_that_always_fails_does_not_keep_the_others_running(dictated):
    methods = {"A": ERRORS[:200], "broken": ["error"] * 200}
    assert planned(dictated(methods, replications=Replications(20, 200, {"me_median": 5}))) == [20]


def test_an_infinite_measure_does_not_keep_a_run_going():
    assert cautious_error(Measurement(float("inf"), used=100), is_rate=False) == 0
