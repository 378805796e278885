"""Results whose fits a test dictates, written to a real store with no engine and no estimator."""

import itertools
import json

import numpy as np
import pytest

from simstudy.measure_names import STANDARD_MEASURES, builtin_measure
from simstudy.results import load_results
from simstudy.store.manifest import Manifest
from simstudy.store.reading import Store
from simstudy.store.rows import Draw, Outcome
from simstudy.study.model import Method, Replications, Scenario, Study

ROWS = 4


def _vector(values):
    return b"" if values is None else np.asarray(values, float).tobytes()


def _bits(flags):
    return b"" if flags is None else np.packbits(np.asarray(flags, bool)).tobytes()


def _row(replication, fit, beta, moment):
    """`fit` is a model error, a failure's status, or a mapping of the row's fields."""
    if isinstance(fit, str):
        fit = {"status": fit, "message": "it broke"}
    elif not isinstance(fit, dict):
        fit = {"coef": np.add(beta, np.eye(len(beta))[0] * np.sqrt(fit))}
    fit = {"status": "ok", "converged": True, "seconds": 0.5, "clean": [True] * ROWS, "beta": beta} | fit
    encoded = {name: _vector(fit.get(name)) for name in ("coef", "stderr", "beta")}
    encoded |= {name: _bits(fit.get(name)) for name in ("outliers", "clean")}
    d = len(fit["beta"])
    encoded |= {
        "extras": json.dumps(fit.get("extras", {})),
        "second_moment": _vector(np.eye(d) if moment is None else moment),
    }
    fields = fit | encoded | {"replication": replication, "n": len(fit["clean"]), "d": d}
    draw, outcome = (part(**{k: fields[k] for k in part._fields if k in fields}) for part in (Draw, Outcome))
    return (*draw, *outcome)


@pytest.fixture
def dictated(tmp_path_factory):
    """`methods` maps a label to its fits, or to a function from a scenario's levels to them.

    None among the fits is one that is not stored. Each method's fits are dealt into so many `files`.
    """

    def make(
        methods, *, factors=(), replications=None, measures=(), beta=(1, 0), moment=None, files=1, **more
    ):
        factors = {name: {str(level): level for level in levels} for name, levels in dict(factors).items()}
        excluded = more.pop("exclude", [])
        grid = [dict(zip(factors, labels, strict=True)) for labels in itertools.product(*factors.values())]
        specs = tuple(Method(label, "oracle" if label == "Oracle" else "own", {}, label) for label in methods)
        scenarios = [
            Scenario(at, {"use": "own"}, str(at), str(at), specs) for at in grid if at not in excluded
        ]
        fits = [
            (scenario, method, list(given(scenario.levels) if callable(given) else given))
            for scenario in scenarios
            for method, given in zip(specs, methods.values(), strict=True)
        ]
        count = replications or max(len(own) for *_, own in fits)
        study = Study(
            name="trial",
            seed=1,
            replications=count if isinstance(count, Replications) else Replications(count, count),
            factors=factors,
            scenarios=tuple(scenarios),
            measures=tuple(
                builtin_measure(m) if isinstance(m, str) else m for m in (*STANDARD_MEASURES, *measures)
            ),
            folder=".",
            **more,
        )
        folder = tmp_path_factory.mktemp("results")
        manifest = Manifest(study, {use: {} for use in ("own", "oracle", *study.own_measures.values())}, {})
        manifest.write(folder)
        for scenario, method, own in fits:
            rows = [_row(r, fit, beta, moment) for r, fit in enumerate(own, 1) if fit is not None]
            for share in filter(None, (rows[start::files] for start in range(files))):
                Store(folder, manifest).cell(scenario, method).add(share, 1, {})
        return load_results(folder)

    return make
