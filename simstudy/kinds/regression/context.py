"""One replication of a regression: its training, validation and test rows, and the scoring of fits."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from simstudy.kinds.regression.design import SHARED, LinearModel
from simstudy.kinds.regression.files import Files
from simstudy.kinds.regression.fits import fit_values, predicted, restored_fit, unpacked
from simstudy.kinds.regression.generated import Generated
from simstudy.kinds.regression.origin import Origin
from simstudy.kinds.regression.outliers import Outliers
from simstudy.kinds.regression.prediction import residual_measures
from simstudy.kinds.regression.real import RealData
from simstudy.plugins.returns import BadReturn
from simstudy.records import Dataset, Floats, Rows, Truth
from simstudy.records.batch import Values
from simstudy.records.digests import digest_array
from simstudy.records.streams import Streams
from simstudy.study.kinds import Context, Generate
from simstudy.study.model import TEST, VALIDATION, DataSection, Tuning


def origin_class(spec: Any, has_generator: bool) -> type[Origin]:
    return (
        Generated if has_generator else RealData if isinstance(spec, dict) and "file" in spec else LinearModel
    )


class RegressionData:
    """A data section, ready to draw these replications. Each part of the data has a stream of its own."""

    def __init__(
        self,
        section: DataSection,
        generate: Generate | None,
        contents: dict[str, Any],
        replications: Sequence[int],
    ) -> None:
        self.section, self.files = section, Files(options=section.files, contents=contents)
        self.streams = Streams(section.draw_key, replications)
        self.parts = {name: self.streams.part(name) for name in (VALIDATION, TEST, "outliers", "cv")}
        self.origin = origin_class(section.spec, bool(section.generator))(
            section, generate, self.files, self.streams
        )
        self._outliers: dict[int, Outliers] = {}

    def outliers(self, d: int) -> Outliers:
        if d not in self._outliers:
            self._outliers[d] = Outliers(
                self.section.spec["outliers"], d, self.files, SHARED in self.section.spec
            )
        return self._outliers[d]

    def __call__(self, replication: int) -> "RegressionContext":
        return RegressionContext(self, replication)


class RegressionContext(Context):
    def __init__(self, source: RegressionData, replication: int) -> None:
        self._source, self._replication = source, replication
        self._training: Dataset | None = None
        self._further: dict[str, Dataset] = {}

    def training(self) -> Dataset:
        if self._training is None:
            source, spec = self._source, self._source.section.spec
            rng = source.streams(self._replication)
            data = source.origin.draw(rng, self._replication)
            if "outliers" in spec:
                self._spoil(
                    source.parts["outliers"](self._replication) if SHARED in spec else rng, data, len(data.y)
                )
            self._training = data
        return self._training

    def _spoil(self, rng: np.random.Generator, data: Dataset, training_rows: int) -> None:
        own_errors = self._source.origin.own_errors(self._replication)
        self._source.outliers(data.X.shape[1]).spoil(rng, data, training_rows, own_errors)

    def _rows(self, part: str) -> Rows | None:
        """A copy of the validation or the test rows."""
        source = self._source
        if part not in source.section.parts:
            return None
        if part not in self._further:
            rng = source.parts[part](self._replication)
            data = source.origin.draw_further(rng, self._replication, part, self.training)
            if part == VALIDATION and "outliers" in source.section.spec and data.beta is not None:
                self._spoil(rng, data, len(self.training().y))
            self._further[part] = data
        return Rows(self._further[part].X.copy(), self._further[part].y.copy())

    def _test_rows(self) -> Rows | None:
        self.used_test = True
        return self._rows(TEST)

    def record(self) -> Values:
        data = self.training()
        values = {
            "digest_x": digest_array(data.X),
            "digest_y": digest_array(data.y),
            "n": len(data.y),
            **self._source.origin.truth(data),
        }
        if data.clean is not None and not data.clean.all():
            values["clean"] = np.packbits(data.clean).tobytes()
        return values

    def arguments(self) -> tuple[Any, ...]:
        data = self.training()
        return data.X.copy(), data.y.copy()

    def supply(self, name: str, stored: Values | None = None) -> Any:
        if name != "truth":
            return Rows(*self.arguments()) if name == "data" else self._rows(name)
        if "beta" not in (stored := stored or self.record()):
            return None
        n = int(stored["n"])
        clean = unpacked(stored["clean"], n) if "clean" in stored else np.ones(n, bool)
        return Truth(
            stored["beta"].copy(),
            self._source.origin.second_moment(self.training),
            clean,
            stored["true_intercept"],
        )

    def score(self, result: Any) -> Values:
        data = self.training()
        values = fit_values(result, data.X, self._source.section.names, self._test_rows)
        if data.beta is not None and "coef" in values:
            values["model_error"] = model_error(data.second_moment, values["coef"] - data.beta)
        return values

    def restore(self, stored: Values) -> Any:
        return restored_fit(stored)

    def tuning_loss(self, fit: Callable[..., Any], tuning: Tuning) -> tuple[float, Any]:
        data, result = self.training(), None
        if tuning.by == "cv":
            residuals = self._out_of_fold_residuals(fit, tuning.folds)
        else:
            result = fit(*self.arguments())
            if (
                tuning.by == "oracle"
                and tuning.loss is None
                and data.beta is not None
                and (error := self.score(result).get("model_error")) is not None
            ):
                return error, result
            rows = self._test_rows() if tuning.by == "oracle" else self._rows(VALIDATION)
            assert rows is not None
            residuals = self._residuals(result, data.X, rows)
        return residual_measures(residuals)[tuning.loss or "rmspe"], result

    def _residuals(self, result: Any, X: Floats, rows: Rows) -> Floats:
        values = fit_values(result, X, self._source.section.names, lambda: rows)
        return rows.y - predicted(restored_fit(values | {"n": len(X)}), rows.X)

    def _out_of_fold_residuals(self, fit: Callable[..., Any], folds: int) -> Floats:
        """Every method has the same folds. The copies of a row in a bootstrap sample share one."""
        X, y = self.training().X, self.training().y
        is_new = np.append(True, (y[1:] != y[:-1]) | (X[1:] != X[:-1]).any(axis=1))
        if (count := int(is_new.sum())) < folds:
            raise BadReturn(f"has {count} rows for {folds} folds")
        fold = (self._source.parts["cv"](self._replication).permutation(count) % folds)[is_new.cumsum() - 1]
        held_out = (fold == number for number in range(folds))
        return np.concatenate(
            [self._residuals(fit(X[~out], y[~out]), X[~out], Rows(X[out], y[out])) for out in held_out]
        )

    def save(self, path: Path) -> None:
        """A .csv has y and then the covariates. A .npz has the truth and any further rows too."""
        data = self.training()
        with path.open("wb") as file:
            if path.suffix.lower() == ".csv":
                names = self._source.section.names or [f"x{column + 1}" for column in range(data.X.shape[1])]
                header = ",".join(_csv_field(name) for name in ["y", *names])
                np.savetxt(
                    file,
                    np.column_stack([data.y, data.X]),
                    "%.17g",
                    ",",
                    header=header,
                    comments="",
                    encoding="utf-8",
                )
                return
            arrays: dict[str, Any] = {
                "X": data.X,
                "y": data.y,
                "clean": np.ones(len(data.y), bool) if data.clean is None else data.clean,
            }
            arrays |= {} if data.beta is None else {"beta": data.beta, "intercept": data.intercept}
            for part in self._source.section.parts:
                arrays[f"X_{part}"], arrays[f"y_{part}"] = self.supply(part)
            np.savez(file, **arrays)


def _csv_field(name: str) -> str:
    name = f"'{name}" if name.startswith(("=", "+", "-", "@")) else name
    return '"' + name.replace('"', '""') + '"' if set(name) & set('",\n') else name


def model_error(second_moment: Any, error: Floats) -> float:
    found = second_moment.quadratic_form(error)
    if found >= 0:
        return found
    if math.isinf(size := float(error.dot(error))):  # a fit that diverged must count as the worst
        return math.inf
    if not found > -1e-9 * size:
        raise BadReturn("has no model error, since the second moment is not finite and positive semidefinite")
    return 0.0
