"""One method applied to one data set."""

import inspect
from contextlib import suppress
from typing import Any, cast

import numpy as np

from simstudy.data.keys import content_key
from simstudy.data.streams import stream
from simstudy.engine.calling import Loaded, own_copy
from simstudy.engine.returns import BadReturn, checked_fit
from simstudy.engine.work import DataSpec, MethodSpec
from simstudy.records import Dataset, Fit, Floats, Mask, Truth
from simstudy.store.rows import OK, Outcome, encode_extras


class Fitter:
    def __init__(self, data: DataSpec, method: MethodSpec, loaded: Loaded) -> None:
        self.method = method
        self.loaded = loaded
        self._key = content_key(data.draw_key, method.key)
        self._function = self._fit_regressor if inspect.isclass(loaded.target) else loaded.target

    def fit(self, data: Dataset, replication: int) -> Fit:
        plugin, parameters = self.method.plugin, own_copy(self.method.parameters)
        if plugin.takes_rng:
            parameters["rng"] = stream(self._key, replication)
        if not plugin.is_builtin:
            self.loaded.seed(self._key, replication)
        elif plugin.code.use == "oracle":
            clean = cast(Mask, data.clean).copy()
            parameters["truth"] = Truth(data.beta.copy(), data.second_moment, clean, data.intercept)
        result = self.loaded.call(self._function, (data.X.copy(), data.y.copy()), parameters)
        return checked_fit(result, *data.X.shape)

    def outcome(self, fit: Fit) -> Outcome:
        """What is stored of the fit that was just made."""
        return Outcome(
            OK,
            "",
            "\n".join(self.loaded.warnings),
            self.loaded.seconds,
            fit.converged,
            fit.coef.tobytes(),
            fit.intercept,
            b"" if fit.stderr is None else fit.stderr.tobytes(),
            b"" if fit.outliers is None else np.packbits(fit.outliers).tobytes(),
            encode_extras(fit.extras) if fit.extras else "",
        )

    def warm_up(self) -> None:
        """Compiled kernels and libraries load at a first fit, which should not be timed or time out."""
        rng = np.random.default_rng(0)
        X, beta = rng.standard_normal((30, 2)), np.array([3.0, 0.0])
        with suppress(Exception):
            self.fit(Dataset(X, X @ beta + rng.standard_normal(30), beta, np.eye(2), np.ones(30, bool)), 0)

    def _fit_regressor(self, X: Floats, y: Floats, /, **parameters: Any) -> Fit:
        model = self.loaded.target(**parameters)
        model.fit(X, y)
        if not hasattr(model, "coef_"):
            raise BadReturn(f"{type(model).__name__} has no coef_ after fit, so it is not a linear model")
        warned = any(warning.startswith("ConvergenceWarning") for warning in self.loaded.warnings)
        return Fit(
            model.coef_,
            getattr(model, "intercept_", 0.0),
            getattr(model, "stderr_", None),
            getattr(model, "outliers_", None),
            getattr(model, "converged_", True) and not warned,
        )
