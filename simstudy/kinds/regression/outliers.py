"""Rows or cells that are spoiled after y is formed."""

from collections.abc import Callable
from typing import Any

import numpy as np
from markupsafe import Markup
from numpy.random import Generator
from pydantic import Field

from simstudy.kinds.regression.files import Files
from simstudy.kinds.regression.laws import NumberLaw, RowLaw, Spec, build_law, read_law
from simstudy.kinds.regression.notation import number
from simstudy.kinds.regression.slopes import Slopes, SlopesForm, read_slopes
from simstudy.records import Dataset, Floats
from simstudy.study.problems import Problem
from simstudy.study.validation import Count, Number, Section, Share

_PLACE = ("data", "outliers")
_RIVAL = ("beta", "intercept", "error")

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
    beta: SlopesForm = Field(default=None, description="Forms their response again, from a rival model.")
    intercept: Number | None = Field(default=None, description="The rival model's intercept.")
    error: NumberLaw = Field(default=None, description="The rival model's errors.")


def read_outliers(given: OutliersSpec | None, n: int | None, d: int, files: Files) -> Spec:
    """The canonical form, which is empty if nothing is spoiled. `n` is None where it may vary."""
    if given is None:
        return {}
    amounts = {
        name: amount
        for name in ("fraction", "count", "cells")
        if (amount := getattr(given, name)) is not None
    }
    if len(amounts) != 1:
        raise Problem(_PLACE, "give either fraction or count, or else cells.")
    if n is not None and amounts.get("count", 0) > n:
        raise Problem((*_PLACE, "count"), f"there are only n = {n} rows to spoil.")
    spec: Spec = (
        {"count": round(amounts["fraction"] * n)} if n is not None and "fraction" in amounts else amounts
    )
    is_spoiled, spec = any(spec.values()), dict(spec)
    for name in ("x", "y", "shift", "error"):
        if (law := getattr(given, name)) is not None:
            law = {"constant": law} if name == "shift" and type(law) in (int, float) else law
            spec[name] = read_law(
                law, d if name == "x" and given.cells is None else None, (*_PLACE, name), files
            )
    if given.beta is not None:
        spec["beta"] = read_slopes(given.beta, d, (*_PLACE, "beta"), files)
    if given.intercept is not None:
        spec["intercept"] = given.intercept
    if len(spec) == 1:
        raise Problem(_PLACE, "say what is spoiled: give x, y, shift, or a rival model's beta and error.")
    if "cells" in spec and spec.keys() != {"cells", "x"}:
        raise Problem(_PLACE, "cells goes with x alone, which is then the law of one number.")
    if "y" in spec and spec.keys() & {*_RIVAL, "shift"}:
        raise Problem(_PLACE, "give y, or a shift or a rival model's beta and error, but not both.")
    return spec if is_spoiled else {}


def has_rival(spec: Spec) -> bool:
    return bool(spec.keys() & _RIVAL)


class Outliers:
    """A rival model takes what it leaves out from the data. Without `own_errors`, each row keeps its error.

    If `nested`, the rows spoiled at a smaller fraction are among those spoiled at a larger one.
    """

    def __init__(self, spec: Spec, d: int, files: Files, nested: bool = False) -> None:
        self.spec, self.nested = spec, nested
        self.laws = {
            name: build_law(spec[name], d if name == "x" and "cells" not in spec else None, files)
            for name in ("x", "y", "shift", "error")
            if name in spec
        }
        self.slopes = Slopes(spec["beta"], d, files) if "beta" in spec else None
        self.has_rival = has_rival(spec)

    def spoil(self, rng: Generator, data: Dataset, training_rows: int, own_errors: OwnErrors | None) -> None:
        """In place. Further rows are spoiled in the same proportion as the training rows."""
        X, y, laws, spec = data.X, data.y, self.laws, self.spec
        data.clean = np.ones(len(y), bool) if data.clean is None else data.clean
        if "cells" in spec:
            rows, columns = np.divmod(self._choose(rng, X.size, round(spec["cells"] * X.size)), X.shape[1])
            X[rows, columns], data.clean[rows] = laws["x"].draw(rng, len(rows))[0], False
            return
        count = round(
            spec["fraction"] * len(y) if "fraction" in spec else spec["count"] * len(y) / training_rows
        )
        rows = self._choose(rng, len(y), count)
        data.clean[rows] = False
        errors = y[rows] - X[rows] @ data.beta - data.intercept if self.has_rival and not own_errors else None
        if "x" in laws:
            X[rows] = laws["x"].draw(rng, count)[0]
        if "y" in laws:
            y[rows] = laws["y"].draw(rng, count)[0]
        if self.has_rival:
            # A design writes its own intercept into the rival model, so there an absent one is 0.
            intercept = spec.get("intercept", 0 if own_errors else data.intercept)
            y[rows] = self._rival_response(rng, data, X[rows], own_errors or (lambda *_: errors), intercept)
        if "shift" in laws:
            y[rows] += laws["shift"].draw(rng, count)[0]

    def _choose(self, rng: Generator, size: int, count: int) -> Any:
        if count > size:
            raise ValueError(f"there are only {size} rows, and {count} are to be spoiled")
        return rng.permutation(size)[:count] if self.nested else rng.choice(size, count, replace=False)

    def _rival_response(
        self, rng: Generator, data: Dataset, X: Floats, own_errors: Callable[..., Any], intercept: float
    ) -> Floats:
        errors = self.laws["error"].draw(rng, len(X))[0] if "error" in self.laws else own_errors(rng, X)
        signal = self.slopes.times(X, self.slopes.draw(rng)) if self.slopes else X @ data.beta
        return errors + signal + intercept

    def describe(self) -> dict[str, str]:
        spec, laws = self.spec, self.laws
        if "cells" in spec:
            return {
                "Outliers": Markup("{:.4g}% of the cells of <i>X</i> &sim; {}").format(
                    100 * spec["cells"], laws["x"].formula()
                )
            }
        changes = [
            Markup("<i>{}</i> &sim; {}").format(name, laws[name].formula()) for name in "xy" if name in laws
        ]
        if self.has_rival:
            intercept = f"{number(spec['intercept'])} + " if spec.get("intercept") else ""
            slopes = self.slopes.formula() if self.slopes else "\N{GREEK SMALL LETTER BETA}"
            errors = (
                Markup("&sim; {}").format(laws["error"].formula())
                if "error" in laws
                else "as in the other rows"
            )
            changes.append(
                Markup("<i>y</i> = {}<i>x</i>&prime;{} + <i>e</i>, with <i>e</i> {}").format(
                    intercept, slopes, errors
                )
            )
        if "shift" in laws:
            changes.append(Markup("<i>y</i> is shifted by {}").format(laws["shift"].formula()))
        elif not self.has_rival and "y" not in laws:
            changes.append(Markup("<i>y</i> is kept"))
        amount = number(spec["count"]) if "count" in spec else f"{100 * spec['fraction']:.4g}%"
        return {"Outlying rows": amount, "Outliers": Markup(" and ").join(changes)}
