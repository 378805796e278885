"""Streams and stored fits follow what a study says, not how it says it."""

import numpy as np
import pytest

from simstudy.kinds.regression.context import RegressionData
from simstudy.records.keys import content_key
from simstudy.records.streams import Streams, seed_words, stream
from simstudy.study.load import load_study

CLEAN = "      - {weight: 0.8, normal: {mean: 0, sd: 1}}\n"
MARK = ", contaminant: true"


def keys(study):
    return {
        (s.data.key, s.data.draw_key, method.call.stream_key) for s in study.scenarios for method in s.methods
    }


def first_data(study):
    return RegressionData(study.sections[0], None, {}, [])(1).training()


@pytest.mark.parametrize(
    "changes",
    [
        {"name: small": "name: other", "replications: 10": "replications: 99"},
        {"[100, 200]": "[2e2, 100.0]"},
        {"  n: [100, 200]": "  size: {large: 200, small: 100}", "$n": "$size"},
        {"weight: 0.2": "weight: 0.20", "sd: 6": "sd: 6.0"},
        {"weight: 0.2, ": ""},
        {"seed: 1": "seed: '1'", "sd: 6": 'sd: "6"'},
        {"seed: 1": "seed:\xa01", "  beta": "\xa0\xa0beta"},
        {"{mean: 0, sd: 1}": "{}"},
        {CLEAN: "", "methods:": CLEAN + "methods:"},
        {CLEAN: CLEAN + "      - {weight: 0, cauchy: {}}\n"},
        {"[1, 2, 0]": "[1.0, 2]\n  d: 3\n  intercept: 0"},
        {"  error:": "  test: 10\n  validation: $n\n  error:"},
        {"[1, 2, 0]": "{at: {2: 2, 1: 1}}\n  d: {formula: 1 + 2}"},
        {"{cov:": "{mean: [0, 0, 0], cov:"},
        {"  error:": "  outliers: {fraction: 0, y: cauchy}\n  error:"},
        {"A: {use: mte, t: 0.03}": "Renamed: {t: 3e-2, order: 2, fit_intercept: true, use: mte}"},
        {"own.py:fit, alpha: 1": "./own.py:fit, alpha: 1.0, steps: 1e2"},
    ],
    ids=lambda changes: next(iter(changes.values())).strip()[:30],
)
def test_another_spelling_has_the_same_keys(load, changes):
    assert keys(load(changes)) == keys(load())


@pytest.mark.parametrize(
    "changes",
    [
        {"seed: 1": "seed: 2"},
        {"weight: 0.8": "weight: 0.7", "weight: 0.2": "weight: 0.3"},
        {"[1, 2, 0]": "[1, 2, 0, 0]"},
        {"[1, 2, 0]": "[2, 1, 0]"},
        {"ar1": "equicorrelated"},
        {"t: 0.03": "t: 0.031", "alpha: 1": "alpha: true"},
    ],
)
def test_another_meaning_has_other_keys(load, changes):
    assert not keys(load(changes)) & keys(load())


@pytest.mark.parametrize("weights", [{}, {"weight: 0.8": "weight: 0", "weight: 0.2": "weight: 1"}])
def test_the_contaminant_mark_changes_the_truth_but_not_the_draws(load, weights):
    marked, unmarked = load(weights), load(weights | {MARK: ""})
    assert marked.scenarios[0].data.key != unmarked.scenarios[0].data.key
    assert np.array_equal(first_data(marked).y, first_data(unmarked).y)
    assert first_data(unmarked).clean is None
    assert not first_data(marked).clean.all()


def test_a_methods_factor_leaves_the_data_alone(load):
    study = load({"grid:": "grid:\n  t: [0, 0.1]", "t: 0.03": "t: $t"})
    assert len({scenario.data.key for scenario in study.scenarios}) == 2
    assert len({scenario.methods[0].call.key for scenario in study.scenarios}) == 2
    assert len({scenario.methods[1].call.key for scenario in study.scenarios}) == 1


def test_table1s_keys_never_change():
    # Every stored study depends on these: a new option must leave them as they are.
    assert load_study("table1").scenarios[0].data.draw_key == "4d934b9e96a5e1f4a054b3f938ff936e"


def test_keys_tell_values_apart_but_not_spellings():
    assert content_key({"a": 100, "b": [0.2]}) == content_key({"b": [0.20], "a": 1e2})
    assert len({content_key(value) for value in (1, True, "1", [1], 1 + 1e-15)}) == 5


def test_each_key_and_replication_has_its_own_stream():
    assert (
        len({stream(key, replication).random() for key in ("a", "a1") for replication in range(200)}) == 400
    )


def test_streams_seeded_together_are_numpys_own():
    streams = Streams("a", range(1, 500))
    for replication in range(1, 500):
        ours, theirs = streams(replication), np.random.default_rng(seed_words("a", replication))
        assert ours.bit_generator.state == theirs.bit_generator.state
    assert ours.spawn(2)[1].random() == theirs.spawn(2)[1].random()
