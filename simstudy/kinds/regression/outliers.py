"""Rows or cells that are spoiled after y is formed."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import Field

from simstudy.estimators.families import BINOMIAL, FAMILIES, GAUSSIAN
from simstudy.kinds.regression.files import Files
from simstudy.kinds.regression.laws import Law, NumberLaw, RowLaw, Spec, build_law, read_law
from simstudy.kinds.regression.notation import BETA, PRIME, number, percent
from simstudy.kinds.regression.slopes import SlopesForm, build_slopes, read_slopes
from simstudy.records import Dataset, Floats, Integers
from simstudy.records.streams import stream
from simstudy.study.decimals import share_of
from simstudy.study.problems import Problem
from simstudy.study.validation import Count, Number, Section, Share

_PLACE = ("data", "outliers")
_AMOUNTS = ("fraction", "count", "cells")
_LAWS = ("x", "y", "shift", "error")
_RIVAL = ("beta", "intercept", "error")
_TRIAL_DRAWS = 1000

OwnErrors = Callable[[Generator, Floats], Floats]
"""Draws a design's errors for these covariates."""


class OutliersSpec(Section):
    """Rows that are spoiled after y is formed."""

    fraction: Share | None = Field(default=None, description="Spoil round(fraction * n) rows.")
    count: Count | None = Field(default=None, description="Spoil this many rows.")
    cells: Share | None = Field(default=None, description="Replace this share of the single cells of X.")
    x: RowLaw = Field(default=None, description="Replaces their covariates.")
    y: NumberLaw = Field(default=None, description="Replaces their response.")
    shift: NumberLaw = Field(default=None, description="Is added to their response: a number or a law.")
    flip: Annotated[bool, Field(strict=True)] | None = Field(
        default=None, description="Turns their binary response from 0 to 1, or from 1 to 0."
    )
    beta: SlopesForm = Field(default=None, description="Forms their response again, from a rival model.")
    intercept: Number | None = Field(default=None, description="The rival model's intercept.")
    error: NumberLaw = Field(default=None, description="The rival model's errors.")


def read_outliers(given: OutliersSpec | None, n: int | None, d: int, family: str, files: Files) -> Spec:
    """Check the outliers, and return their canonical form, which is empty if nothing is spoiled.

    Args:
        given: The key `outliers`, if the data section has it.
        n: The number of training rows, or None where it may vary.
        d: The number of columns.
        family: The family of the response.
        files: The data section's files.
    """
    if given is None:
        return {}
    amount = _read_amount(given, n)
    changes = _read_changes(given, d, files)
    if not changes and given.flip is False:
        return {}
    if not changes:
        raise Problem(
            _PLACE, "say what is spoiled: give x, y, shift, flip, or a rival model's beta and error."
        )
    if "cells" in amount and changes.keys() != {"x"}:
        raise Problem(_PLACE, "cells goes with x alone, which is then the law of one number.")
    if "y" in changes and changes.keys() & {*_RIVAL, "shift"}:
        raise Problem(_PLACE, "give y, or a shift or a rival model's beta and error, but not both.")
    if "flip" in changes and changes.keys() - {"flip", "x"}:
        raise Problem(_PLACE, "flip decides the response, so only x can go with it.")
    _check_family(changes, family, files)
    if not any(amount.values()):
        return {}
    return amount | changes


def _read_amount(given: OutliersSpec, n: int | None) -> Spec:
    amount = {name: value for name, value in given if name in _AMOUNTS and value is not None}
    if len(amount) != 1:
        raise Problem(_PLACE, "give either fraction or count, or else cells.")
    if n is None:
        return amount
    if amount.get("count", 0) > n:
        raise Problem((*_PLACE, "count"), f"there are only n = {n} rows to spoil.")
    if "fraction" in amount:
        return {"count": share_of(amount["fraction"], n)}
    return amount


def _read_changes(given: OutliersSpec, d: int, files: Files) -> Spec:
    changes: Spec = {}
    for name in _LAWS:
        law = getattr(given, name)
        if name == "shift" and type(law) in (int, float):
            law = {"constant": law}
        if law is not None:
            is_row = name == "x" and given.cells is None
            changes[name] = read_law(law, d if is_row else None, (*_PLACE, name), files)
    if given.beta is not None:
        changes["beta"] = read_slopes(given.beta, d, (*_PLACE, "beta"), files)
    if given.intercept is not None:
        changes["intercept"] = given.intercept
    if given.flip:
        changes["flip"] = True
    return changes


def _check_family(changes: Spec, family: str, files: Files) -> None:
    """A spoiled response must still be one that its family allows."""
    if "flip" in changes and family != BINOMIAL:
        raise Problem(
            (*_PLACE, "flip"), "only a binary response can be flipped. It needs the family binomial."
        )
    if family == GAUSSIAN:
        return
    if "error" in changes:
        fix = "Give the rival model's beta or intercept."
        raise Problem((*_PLACE, "error"), f"a {family} response has no added error. {fix}")
    if "shift" in changes and family == BINOMIAL:
        raise Problem((*_PLACE, "shift"), "a binary response cannot be shifted. Write flip: true.")
    for name in changes.keys() & {"y", "shift"}:
        trial = build_law(changes[name], None, files).draw(stream("trial", 0), _TRIAL_DRAWS).values
        wrong = trial[~FAMILIES[family].allows(trial)]
        if wrong.size:
            rule = f"a {family} response must stay {FAMILIES[family].responses}"
            raise Problem((*_PLACE, name), f"this can be {wrong[0]:.4g}, and {rule}.")


def has_rival(spec: Spec) -> bool:
    """Whether the outliers' response is formed again, from a rival model."""
    return bool(spec.keys() & _RIVAL)


class Outliers:
    """Spoils data sets of `d` columns.

    Args:
        spec: The outliers' canonical form.
        d: The number of columns.
        files: The data section's files.
        nested: Whether the rows spoiled at a smaller fraction are among those spoiled at a larger one.
    """

    def __init__(self, spec: Spec, d: int, files: Files, nested: bool = False) -> None:
        self._spec = spec
        self._nested = nested
        self._laws: dict[str, Law] = {}
        for name in spec.keys() & _LAWS:
            is_row = name == "x" and "cells" not in spec
            self._laws[name] = build_law(spec[name], d if is_row else None, files)
        self._slopes = build_slopes(spec["beta"], d, files) if "beta" in spec else None
        self._has_rival = has_rival(spec)

    def spoil(self, rng: Generator, data: Dataset, training_rows: int, own_errors: OwnErrors | None) -> None:
        """Spoil a data set in place, and flag its spoiled rows as not clean.

        Args:
            rng: The random stream.
            data: The training or the validation rows.
            training_rows: The count of training rows. Validation rows are spoiled in the same proportion.
            own_errors: Draws a built-in design's errors. Without it, each row keeps the error that it has.
        """
        if "cells" in self._spec:
            rows = self._spoil_cells(rng, data.X)
        else:
            share = self._spec.get("fraction") or self._spec["count"] / training_rows
            rows = self._choose(rng, len(data.y), share_of(share, len(data.y)))
            self._spoil_rows(rng, data, rows, own_errors)
        if data.clean is None:
            data.clean = np.ones(len(data.y), dtype=bool)
        data.clean[rows] = False

    def _choose(self, rng: Generator, size: int, count: int) -> Integers:
        if count > size:
            raise ValueError(f"there are only {size} rows, and {count} are to be spoiled")
        if self._nested:
            return rng.permutation(size)[:count]
        return rng.choice(size, count, replace=False)

    def _spoil_cells(self, rng: Generator, X: Floats) -> Integers:
        """Returns the row of each spoiled cell."""
        cells = self._choose(rng, X.size, share_of(self._spec["cells"], X.size))
        rows, columns = np.divmod(cells, X.shape[1])
        X[rows, columns] = self._laws["x"].draw(rng, len(cells)).values
        return rows

    def _spoil_rows(
        self, rng: Generator, data: Dataset, rows: Integers, own_errors: OwnErrors | None
    ) -> None:
        def draw(name: str) -> Floats:
            return self._laws[name].draw(rng, len(rows)).values

        X = draw("x") if "x" in self._laws else data.X[rows]
        if "y" in self._laws:
            data.y[rows] = draw("y")
        if self._has_rival:
            data.y[rows] = self._rival_response(rng, data, rows, X, own_errors)
        if "shift" in self._laws:
            data.y[rows] += draw("shift")
        if "flip" in self._spec:
            data.y[rows] = 1 - data.y[rows]
        data.X[rows] = X
        if data.family != GAUSSIAN and not FAMILIES[data.family].allows(data.y).all():
            raise ValueError(f"an outlier's response is not {FAMILIES[data.family].responses}")

    def _rival_response(
        self, rng: Generator, data: Dataset, rows: Integers, X: Floats, own_errors: OwnErrors | None
    ) -> Floats:
        """The response of these rows, whose covariates are about to become X."""
        # A built-in design has written its own intercept into the rival model, unless that is 0.
        intercept = self._spec.get("intercept", 0 if own_errors else data.intercept)
        if data.family != GAUSSIAN:
            return FAMILIES[data.family].draw(rng, self._rival_signal(rng, data, X) + intercept)
        if "error" in self._laws:
            errors = self._laws["error"].draw(rng, len(X)).values
        elif own_errors:
            errors = own_errors(rng, X)
        else:
            errors = data.y[rows] - data.X[rows] @ data.beta - data.intercept
        return errors + self._rival_signal(rng, data, X) + intercept

    def _rival_signal(self, rng: Generator, data: Dataset, X: Floats) -> Floats:
        if self._slopes is None:
            return X @ data.beta
        return self._slopes.times(X, self._slopes.draw(rng))

    def describe(self, own: Spec) -> dict[str, str]:
        """The outliers in plain text, by their headings in the report. `own` is the data section's form."""
        if "cells" in self._spec:
            share = percent(self._spec["cells"])
            return {
                "Outliers": f"{share} of the cells of X ~ {self._laws['x'].describe()}",
                "Kind of outlier": "cellwise outliers: y was formed from the unspoiled x",
            }
        changes = [f"{name} ~ {self._laws[name].describe()}" for name in ("x", "y") if name in self._laws]
        if self._has_rival:
            changes.append(self._describe_rival(own.get("family", GAUSSIAN)))
        if "shift" in self._laws:
            changes.append(f"y is shifted by {self._laws['shift'].describe()}")
        if "flip" in self._spec:
            changes.append("y is flipped")
        if self._spec.keys() <= {*_AMOUNTS, "x"}:
            changes.append("y is kept")
        amount = number(self._spec["count"]) if "count" in self._spec else percent(self._spec["fraction"])
        return {
            "Outlying rows": amount,
            "Outliers": " and ".join(changes),
            "Kind of outlier": self._kind(own),
        }

    def _describe_rival(self, family: str) -> str:
        slopes = self._slopes.describe() if self._slopes else BETA
        predictor = f"x{PRIME}{slopes}"
        if self._spec.get("intercept"):
            predictor = f"{number(self._spec['intercept'])} + {predictor}"
        if family != GAUSSIAN:
            return f"y is drawn again, with the linear predictor {predictor}"
        if "error" in self._laws:
            return f"y = {predictor} + e, with e ~ {self._laws['error'].describe()}"
        return f"y = {predictor} + e, with e as in the other rows"

    def _kind(self, own: Spec) -> str:
        """What the literature calls these outliers, and why."""
        if "x" not in self._spec:
            if "flip" in self._spec:
                return "mislabelled rows: x is as in the other rows"
            return "vertical outliers: x is as in the other rows"
        if not self._has_rival:
            return "bad leverage points: y is not formed from the spoiled x"
        if not self._keeps_coefficients(own):
            return "bad leverage points: y is formed from the spoiled x, but with other coefficients"
        if "shift" in self._spec:
            return "bad leverage points: y is formed from the spoiled x, and then shifted"
        kind = "good leverage points: y is formed from the spoiled x, with the true coefficients"
        if self._spec.get("error") not in (None, own.get("error")):
            kind += ", so they leave the true plane only by their own errors"
        return kind

    def _keeps_coefficients(self, own: Spec) -> bool:
        if "beta" not in own:  # a generator's coefficients are not known here
            return not self._spec.keys() & {"beta", "intercept"}
        if self._spec.get("intercept", 0) != own.get("intercept", 0):
            return False
        if "beta" not in self._spec:
            return True
        return isinstance(own["beta"], list) and self._spec["beta"] == own["beta"]
