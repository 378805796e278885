"""Whatever value stands anywhere in a study, it is refused clearly or gives data that can be drawn."""

import copy
import json

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy.errors import InputError
from simstudy.kinds.regression.context import RegressionData
from simstudy.store.manifest import study_json, study_of
from simstudy.study.load import load_study

STUDY = {
    "name": "any",
    "seed": 1,
    "replications": {"min": 2, "max": 4, "mcse": {"csr": 0.1}},
    "grid": {"size": {"a": {"n": 5}, "b": {"n": 6}}, "r": [0.1]},
    "exclude": [{"size": "b"}],
    "data": {
        "n": "$size.n",
        "beta": [1, 2],
        "x": {
            "mixture": [{"weight": 0.5, "t": {"df": 3, "scatter": [[1, "$r"], ["$r", 1]]}}, {"normal": {}}]
        },
        "error": {"laplace": {"scale": 2}},
        "outliers": {"fraction": 0.4, "x": {"normal": {"mean": [1, 2], "cov": {"ar1": 0.5}}}, "beta": [0]},
    },
    "methods": {"A": {"use": "mte", "t": 0.1}},
    "measures": ["tpr"],
    "figures": {"f": {"kind": "line", "x": "size.n", "where": {"r": 0.1}}},
}
WIDER = {
    "replications": 2,
    "grid": {"snr": {"logspace": [0.5, 2, 2]}, "k": [1]},
    "same_draws": ["k"],
    "data": {
        "n": 6,
        "d": {"formula": "n / 2"},
        "beta": {"random": 2, "value": {"normal": {}}},
        "x": {"blocks": [{"size": 2, "normal": {}}, {"bernoulli": {"p": 0.3}}]},
        "error_scale": 2,
        "snr": "$snr",
        "outliers": {"count": 1, "shift": "$k"},
        "validation": "$k",
        "test": 4,
    },
    "estimands": [1],
    "methods": {"A": {"use": "mte", "t": {"tune": [0.1], "by": {"cv": 2}, "loss": "mape"}}},
    "measures": [
        {"name": "q", "of": "coverage", "level": 0.9, "relative_to": "A", "statistic": {"quantile": 0.5}}
    ],
    "tables": {"t": {"over": {"k": "max"}, "brackets": "sd"}},
    "published": {"source": "s", "replications": 2, "values": [{"snr": 2, "csr": "0.5 (0.1)"}]},
}
SCALARS = st.sampled_from(
    [None, True, 0, -1, 3, 0.5, 10**400, float("inf"), float("nan"), "", "x", "1:2", "$", "$r", "$size", "t"]
)
KEYS = st.sampled_from(
    ["", "use", "normal", "mixture", "constant", "weight", "n", "r", "rows", "cauchy", "formula"]
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=3,
)


def places(value):
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield (step,)
            yield from ((step, *rest) for rest in places(value[step]))


@settings(derandomize=True, deadline=None, max_examples=900, database=None)
@given(st.sampled_from([(study, place) for study in (STUDY, WIDER) for place in places(study)]), VALUES)
def test_one_value_replaced(where, value):
    content = parent = copy.deepcopy(where[0])
    for step in where[1][:-1]:
        parent = parent[step]
    parent[where[1][-1]] = value
    try:
        study = load_study(content)
    except InputError as error:
        assert str(error).startswith("the study: ")
        return
    section = study_of(json.loads(json.dumps(study_json(study))), ".").sections[0]
    assert section.key == study.sections[0].key
    data = RegressionData(section, None, {}, [])(1).training()
    assert np.isfinite([*data.y, data.second_moment.quadratic_form(data.X[0])]).all()
