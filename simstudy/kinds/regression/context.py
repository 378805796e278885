"""One replication of a regression: its training, validation and test rows, and the scoring of fits."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from simstudy.estimators.families import GAUSSIAN
from simstudy.kinds.regression.files import Files
from simstudy.kinds.regression.fits import fit_values, restored_fit, unpacked
from simstudy.kinds.regression.matrices import FullMoment, OperatorMoment
from simstudy.kinds.regression.origin import SAME_DRAWS
from simstudy.kinds.regression.outliers import Outliers
from simstudy.kinds.regression.saving import save_csv, save_npz
from simstudy.kinds.regression.sections import origin_class
from simstudy.kinds.regression.tuning import held_out_errors, pooled_loss
from simstudy.plugins.returns import BadReturn
from simstudy.records import Dataset, Floats, Integers, Mask, Rows, Truth
from simstudy.records.batch import Values
from simstudy.records.digests import digest_array
from simstudy.records.streams import Streams
from simstudy.study.kinds import Context, Generate, Split, TuningLoss
from simstudy.study.model import TEST, VALIDATION, DataSection, Tuning


class RegressionData:
    """A data section, ready to draw. Call it with a replication's number to get that one's context.

    Args:
        section: The data section.
        generate: The user's generator, if the section has one.
        contents: What each of the section's files holds, by its digest.
        replications: Those that will be drawn.
    """

    def __init__(
        self,
        section: DataSection,
        generate: Generate | None,
        contents: dict[str, Any],
        replications: Sequence[int],
    ) -> None:
        self.section = section
        self.files = Files(options=section.files, contents=contents)
        self.streams = Streams(section.draw_key, replications)
        # Each further part has streams of its own, so that adding one leaves the others as they were.
        self.part_streams = {name: self.streams.part(name) for name in (VALIDATION, TEST, "outliers", "cv")}
        origin = origin_class(section.spec, section.generator)
        self.origin = origin(section, generate, self.files, self.streams)
        self._outliers: dict[int, Outliers] = {}

    def outliers(self, d: int) -> Outliers:
        """What spoils a data set of d columns. A generator's d may vary."""
        if d not in self._outliers:
            spec = self.section.spec
            self._outliers[d] = Outliers(spec["outliers"], d, self.files, nested=SAME_DRAWS in spec)
        return self._outliers[d]

    def __call__(self, replication: int) -> "RegressionContext":
        return RegressionContext(self, replication)


class RegressionContext(Context):
    """One replication of a regression."""

    def __init__(self, source: RegressionData, replication: int) -> None:
        self._source = source
        self._section = source.section
        self._origin = source.origin
        self._family = source.origin.family
        self._replication = replication
        self._training: Dataset | None = None
        self._further: dict[str, Dataset] = {}

    def _stream(self, part: str) -> np.random.Generator:
        return self._source.part_streams[part](self._replication)

    def training(self) -> Dataset:
        """The training rows with their outliers. They are shared, so nothing may change them."""
        if self._training is None:
            rng = self._source.streams(self._replication)
            data = self._origin.draw(rng, self._replication)
            if "outliers" in self._section.spec:
                if SAME_DRAWS in self._section.spec:
                    rng = self._stream("outliers")
                self._spoil(rng, data, len(data.y))
            self._training = data
        return self._training

    def _spoil(self, rng: np.random.Generator, data: Dataset, training_rows: int) -> None:
        outliers = self._source.outliers(data.X.shape[1])
        outliers.spoil(rng, data, training_rows, self._origin.own_errors(self._replication))

    def _rows(self, part: str) -> Rows | None:
        """A copy of the validation or the test rows."""
        if part not in self._section.parts:
            return None
        if part not in self._further:
            rng = self._stream(part)
            data = self._origin.draw_further(rng, self._replication, part, self.training)
            # Outliers spoil only the training rows of real data.
            is_simulated = self._origin.has_slopes or self._section.generator is not None
            if part == VALIDATION and "outliers" in self._section.spec and is_simulated:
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
            **self._origin.truth(data),
        }
        if data.clean is not None and not data.clean.all():
            values["clean"] = np.packbits(data.clean).tobytes()
        return values

    def detach(self) -> bool:
        data = self.training()  # of which only the second moment is still the generator's own
        if isinstance(data.second_moment, FullMoment):
            data.second_moment = FullMoment(np.array(data.second_moment))
        return not isinstance(data.second_moment, OperatorMoment)

    def arguments(self) -> tuple[Any, ...]:
        data = self.training()
        return data.X.copy(), data.y.copy()

    def supply(self, name: str, stored: Values | None = None) -> Any:
        if name == "data":
            return Rows(*self.arguments())
        if name == "names":
            return self._section.names
        if name != "truth":
            return self._rows(name)
        if stored:
            return self._truth(stored)
        truth = self._truth(self.record())
        if truth and "cells" in self._section.spec.get("outliers", {}):
            truth.unspoiled = self._origin.draw(self._source.streams(self._replication), self._replication)
        return truth

    def _truth(self, stored: Values) -> Truth | None:
        if "beta" not in stored:
            return None
        n = int(stored["n"])
        clean = unpacked(stored["clean"], n) if "clean" in stored else np.ones(n, bool)
        second_moment = self._origin.second_moment(self.training)
        return Truth(stored["beta"].copy(), second_moment, clean, stored["true_intercept"], self._family)

    def score(self, result: Any) -> Values:
        data = self.training()
        values = fit_values(result, data.X, self._section.names, self._test_rows, self._family)
        if self._has_model_error() and "coef" in values:
            values["model_error"] = model_error(data.second_moment, values["coef"] - data.beta)
        return values

    def _has_model_error(self) -> bool:
        return self._family == GAUSSIAN and self._origin.has_slopes

    def restore(self, stored: Values) -> Any:
        return restored_fit(stored, self._family)

    def tuning_splits(self, tuning: Tuning) -> Iterator[Split]:
        if tuning.by != "cv":
            yield Split(self.arguments(), partial(self._errors_of_whole_fit, tuning))
            return
        data = self.training()
        fold_of_row = self._fold_of_each_row(tuning.folds)
        for fold in range(tuning.folds):
            inside = fold_of_row == fold
            errors_of = partial(self._out_of_fold_errors, inside)
            yield Split((data.X[~inside], data.y[~inside]), errors_of)

    def tuning_loss(self, errors: list[Any], tuning: Tuning) -> TuningLoss:
        is_model_error = isinstance(errors[0], float)
        loss = errors[0] if is_model_error else pooled_loss(errors, tuning.loss, self._family)
        return TuningLoss(0, math.inf if math.isnan(loss) else loss)

    def _errors_of_whole_fit(self, tuning: Tuning, result: Any) -> float | Floats:
        """The model error of a fit to all the training rows, or its errors on the further rows."""
        if tuning.by == "oracle" and tuning.loss is None and self._has_model_error():
            values = self.score(result)
            if "model_error" in values:
                return float(values["model_error"])
        rows = self._test_rows() if tuning.by == "oracle" else self._rows(VALIDATION)
        if rows is None:
            raise BadReturn("has no coefficients, so the oracle needs test rows to tune it")
        return self._held_out_errors(result, self.training().X, rows)

    def _out_of_fold_errors(self, inside: Mask, result: Any) -> Floats:
        data = self.training()
        return self._held_out_errors(result, data.X[~inside], Rows(data.X[inside], data.y[inside]))

    def _held_out_errors(self, result: Any, X: Floats, held_out: Rows) -> Floats:
        """The errors on the `held_out` rows of a result that was fitted to X."""
        values = fit_values(result, X, self._section.names, lambda: held_out, self._family)
        return held_out_errors(self.restore(values | {"n": len(X)}), held_out)

    def _fold_of_each_row(self, folds: int) -> Integers:
        """Every method has the same folds. The copies of a row share one, even if outliers spoil a copy."""
        is_original = np.append(True, ~self._origin.copies(self._replication))
        originals = int(is_original.sum())
        if originals < folds:
            raise BadReturn(f"has {originals} rows for {folds} folds")
        fold_of_original = self._stream("cv").permutation(originals) % folds
        return fold_of_original[is_original.cumsum() - 1]

    def save(self, path: Path) -> None:
        if path.suffix.lower() == ".csv":
            save_csv(path, self.training(), self._section.names)
        else:
            save_npz(path, self.training(), {part: self.supply(part) for part in self._section.parts})


def model_error(second_moment: Any, error: Floats) -> float:
    """error' E[xx'] error, where `error` is the estimated slopes less the true ones."""
    found = second_moment.quadratic_form(error)
    if found >= 0:
        return found
    squared_length = float(error.dot(error))
    if math.isinf(squared_length):  # a fit that diverged must count as the worst
        return math.inf
    if found > -1e-9 * squared_length:  # it is negative only by rounding
        return 0.0
    raise BadReturn("has no model error, since the second moment is not finite and positive semidefinite")
