"""Whatever value stands anywhere in a study, it is refused clearly or gives data that can be drawn."""

import copy
import json

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy.data.design import Design
from simstudy.data.streams import stream
from simstudy.errors import InputError
from simstudy.study.loading import load_study
from simstudy.study.model import Study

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
SCALARS = st.sampled_from(
    [None, True, 0, -1, 3, 0.5, 10**400, float("inf"), float("nan"), "", "x", "1:2", "$", "$r", "$size", "t"]
)
KEYS = st.sampled_from(["", "use", "normal", "mixture", "constant", "weight", "n", "r", "rows", "cauchy"])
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


@settings(derandomize=True, deadline=None, max_examples=500, database=None)
@given(st.sampled_from(list(places(STUDY))), VALUES)
def test_one_value_replaced(place, value):
    content = parent = copy.deepcopy(STUDY)
    for step in place[:-1]:
        parent = parent[step]
    parent[place[-1]] = value
    try:
        study = load_study(content)
    except InputError as error:
        assert str(error).startswith("the study: ")
        return
    assert Study.from_json(json.loads(json.dumps(study.to_json()))).scenarios[0].key == study.scenarios[0].key
    data = Design(study.scenarios[0].data).draw(stream("any", 1))
    assert np.isfinite([*data.y, *data.second_moment.quadratic_form(data.X)]).all()
