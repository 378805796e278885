import pytest

from simstudy.kinds.regression.context import RegressionData
from simstudy.study.load import load_study


@pytest.fixture(scope="session")
def contexts():
    """For each scenario of a study with this data section, a function from a replication to its context."""

    def make(data, **more):
        study = load_study({"replications": 1, "data": data, "methods": {"A": "oracle"}} | more)
        return [RegressionData(each.data, None, {}, []) for each in study.scenarios]

    return make


@pytest.fixture(scope="session")
def draw(contexts):
    return lambda data, replication=1: contexts(data)[0](replication).training()
