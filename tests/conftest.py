"""Results whose fits a test dictates, written to a real store with no worker and no estimator."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from simstudy.kinds.regression.context import model_error
from simstudy.kinds.regression.matrices import FullMoment
from simstudy.records.batch import STATUSES, Batch, encode_extras
from simstudy.results import load_results
from simstudy.store.manifest import Manifest
from simstudy.store.store import Block, Store
from simstudy.study.load import load_study
from simstudy.study.measure_entries import with_measures
from simstudy.study.model import Call, DataSection, Method, Replications, Scenario

ROWS = 4


def _row(replication, fit, beta, moment):
    """`fit` is a model error, a failure's status, or a mapping of the row's fields."""
    if isinstance(fit, str):
        return {"replication": replication, "status": STATUSES.index(fit), "message": "it broke"}
    if not isinstance(fit, dict):
        fit = {"coef": np.add(beta, np.eye(len(beta))[0] * np.sqrt(fit))}
    row = {"converged": True, "seconds": 0.5, "intercept": 0.0, "beta": beta} | fit
    row |= {name: np.array(row[name], float) for name in row.keys() & {"coef", "stderr", "beta"}}
    row |= {
        name: np.packbits(np.array(fit[name], bool)).tobytes() for name in fit.keys() & {"outliers", "clean"}
    }
    matrix = FullMoment(np.eye(len(row["beta"])) if moment is None else np.array(moment, float))
    with np.errstate(all="ignore"):
        row["model_error"] = model_error(matrix, row["coef"] - row["beta"])
    row |= {"null_error": matrix.quadratic_form(row["beta"]), "extras": encode_extras(fit.get("extras", {}))}
    return row | {"replication": replication, "n": len(fit.get("clean", range(ROWS)))}


@pytest.fixture
def dictated(tmp_path_factory):
    """`methods` maps a label to its fits, or to a function from a scenario's levels to them.

    None among the fits is one that is not stored. Each method's fits are dealt into so many `files`.
    """

    def make(
        methods, *, factors=(), replications=None, measures=(), beta=(1, 0), moment=None, files=1, **more
    ):
        factors = {name: {str(level): level for level in levels} for name, levels in dict(factors).items()}
        excluded, estimands = more.pop("exclude", []), more.pop("estimands", ())
        grid = [dict(zip(factors, labels, strict=True)) for labels in itertools.product(*factors.values())]
        specs = tuple(
            Method(label, Call("own", {}, label, label), ("truth",) * (label == "Oracle"))
            for label in methods
        )
        scenarios = [
            Scenario(
                n, at, DataSection({}, str(at), str(at), features=("truth",), estimands=estimands), specs
            )
            for n, at in enumerate(at for at in grid if at not in excluded)
        ]
        fits = [
            list(given(scenario.levels) if callable(given) else given)
            for scenario in scenarios
            for given in methods.values()
        ]
        count = replications or max(map(len, fits))
        study = replace(
            load_study({"replications": 1, "data": {"n": 1, "beta": [1]}, "methods": {"A": "oracle"}}),
            name="trial",
            replications=count if isinstance(count, Replications) else Replications(count, count),
            factors=factors,
            scenarios=tuple(scenarios),
            measure_entries=[{"of": each} if isinstance(each, str) else each for each in measures],
            **more,
        )
        store = Store(tmp_path_factory.mktemp("results"), with_measures(study), {})
        Manifest(store.study, {}, 1).write(store.folder)
        for cell, own in zip(store.cells.all, fits, strict=False):
            rows = [_row(r, fit, beta, moment) for r, fit in enumerate(own, 1) if fit is not None]
            for share in filter(None, (rows[start::files] for start in range(files))):
                store.add([Block(cell.key, Batch.of(share), {})], 1, {})
        return load_results(store.folder)

    return make
