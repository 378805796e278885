"""A fit as a table to read: estimates, standard errors, intervals, scale and outliers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit
from tabulate import tabulate

from simstudy.estimators.estimate import LinearFit, RejectedEnd
from simstudy.records import Floats

TITLES = {"mte": "Penalised maximum tangent likelihood", "lad_lasso": "Penalised least absolute deviations"}
MOST_LISTED = 30
WIDTH = 88
_MANY_OUTLIERS = 0.25  # of the rows
_MOST_ENDS = 5
_FORMATS = {"coef": "#.5g", "stderr": "#.4g", "z": ".2f", "p": ".3f", "lower": "#.5g", "upper": "#.5g"}
_SELECTIONS = {
    "clear-cut": "Variables were selected stepwise under a robust loss. They stand well clear of the rest.",
    "stepwise": "Variables were selected stepwise under a robust loss. Other models fit nearly as well.",
    "projection": (
        "Rows were weighted by their out-of-fold residuals. Variables were selected by projection: this is "
        "the smallest model that reproduces a cross-validated average of {methods}. Its coefficients are "
        "shrunken as that average's are."
    ),
}


def printable(text: object) -> str:
    """Text with its control characters spelled out, so that it cannot steer a terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def listing(items: Iterable[object], count: int, most: int = MOST_LISTED) -> str:
    """The first few of `count` items, separated by commas."""
    shown = ", ".join(printable(item) for item in islice(items, most))
    return shown if count <= most else f"{shown} and {count - most:,} more"


def explain(reasons: Mapping[str, str]) -> str:
    return listing((f"{name} ({reason})" for name, reason in reasons.items()), len(reasons))


def set_aside_reasons(estimate: LinearFit, names: Sequence[str]) -> dict[str, str]:
    """Why the estimator gave no coefficient to each column that it set aside."""
    return {
        names[column]: "is constant, or a combination of others" if twin is None else f"repeats {names[twin]}"
        for column, twin in estimate.set_aside.items()
    }


def _outliers_and_rows(estimate: LinearFit) -> tuple[int, int]:
    """How many there are of each. A row counts as often as it was seen."""
    flags = np.asarray(estimate.outliers)
    if estimate.frequencies is not None:
        flags = flags.repeat(estimate.frequencies)
    return int(flags.sum()), len(flags)


def outlier_warnings(estimate: LinearFit, names: Sequence[str]) -> list[str]:
    """Where the rows that are flagged are so many, or so placed, that they may not be outliers at all."""
    warnings = []
    count, rows = _outliers_and_rows(estimate)
    if count > _MANY_OUTLIERS * rows:
        advice = "Look for groups, curvature or unequal variances."
        if estimate.extras["scale"] == 0:
            advice = "Those lie exactly on the fit. If y is binary, use a logistic model instead."
        warnings.append(
            f"The fit flags {count:,} of {rows:,} rows ({count / rows:.0%}) as outliers, and describes only "
            f"the others. {advice}"
        )
    if estimate.rejected_ends:
        ends = [_describe_end(end, names[end.column]) for end in estimate.rejected_ends]
        warnings.append(
            f"The fit flags {listing(ends, len(ends), _MOST_ENDS)}. It does not describe the data there. "
            "Unless those rows are wrong, look for curvature or a separate group."
        )
    return warnings


def _describe_end(end: RejectedEnd, name: str) -> str:
    relation = ">=" if end.is_upper else "<="
    return f"{end.flagged:,} of the {end.rows:,} rows with {name} {relation} {end.border:.4g}"


def _critical_value(alpha: float, estimate: LinearFit) -> float:
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1, not {alpha!r}.")
    return float(-stdtrit(estimate.df, alpha / 2))


def prediction_intervals(estimate: LinearFit, X: Floats, alpha: float) -> Floats:
    """The lower and the upper end for each row."""
    variance = estimate.uncertainty.variance_at(X) if estimate.uncertainty else 0.0
    margin = _critical_value(alpha, estimate) * np.sqrt(estimate.extras["scale"] ** 2 + variance)
    centre = X @ estimate.coef + estimate.intercept
    return np.column_stack([centre - margin, centre + margin])


@dataclass(frozen=True, repr=False)
class FitSummary:
    """Print it, or take `to_frame()`. Its p-values allow for the search among the columns.

    Attributes:
        method: mte or lad_lasso.
        estimate: The fit.
        response: The name of y.
        names: Of the columns.
        fit_intercept: Whether the model has one.
        rows: An array with a label for each fitted row.
        rows_are: What those labels are, in words.
        alpha: One minus the level of the intervals.
        baselines: The level of each factor that has no dummy.
        left_out: The columns that were not used, each with the reason.
        notes: Further remarks.
    """

    method: str
    estimate: LinearFit
    response: str
    names: Sequence[str]
    fit_intercept: bool
    rows: Any
    rows_are: str
    alpha: float = 0.05
    baselines: Mapping[str, str] = field(default_factory=dict)
    left_out: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        _critical_value(self.alpha, self.estimate)

    def to_frame(self) -> pd.DataFrame:
        """The intercept and the selected variables, with `coef`, `stderr`, `z`, `p`, `lower` and `upper`."""
        fit = self.estimate
        assert fit.stderr is not None
        shown = np.flatnonzero(fit.coef).tolist()
        if self.fit_intercept:
            shown.insert(0, -1)
        coef = np.append(fit.coef, fit.intercept)[shown]
        stderr = np.append(fit.stderr, fit.intercept_stderr)[shown]
        z = coef / np.where(stderr > 0, stderr, np.nan)
        tests = np.where(np.isin(shown, fit.searched), len(fit.searched), 1)
        p = np.minimum(2 * stdtr(fit.df, -np.abs(z)) * tests, 1.0)
        margin = _critical_value(self.alpha, fit) * stderr
        names = [*self.names, "(intercept)"]
        terms = pd.Index([names[j] for j in shown], name="term")
        columns = [coef, stderr, z, p, coef - margin, coef + margin]
        return pd.DataFrame(dict(zip(_FORMATS, columns, strict=True)), terms)

    def established(self) -> list[str]:
        """The variables that are significant at alpha, allowing for the search."""
        slopes = self.to_frame().iloc[int(self.fit_intercept) :]
        is_exact = self.estimate.extras["scale"] == 0
        return slopes.index[(slopes["p"] < self.alpha) | is_exact].tolist()

    def kind(self) -> str:
        """sparse, shrunken, or full where nothing was selected or penalised."""
        if self.estimate.extras["shrunken"]:
            return "shrunken"
        return "sparse" if len(self.estimate.searched) else "full"

    def outliers(self) -> list[Any]:
        """The labels of the rows that the fit flags."""
        return self.rows[self.estimate.outliers].tolist()

    def warnings(self) -> list[str]:
        """Reasons to doubt that the flagged rows are outliers."""
        return outlier_warnings(self.estimate, self.names)

    def cautions(self) -> list[str]:
        """What the fit did not use, and any other reason to doubt it."""
        unused = {
            "Set aside": explain(set_aside_reasons(self.estimate, self.names)),
            "Left out": explain(self.left_out),
        }
        cautions = [*_titled(unused), *map(printable, self.notes)]
        if self.estimate.extras["scale"] == 0 and self.outliers():
            cautions.append(
                "Most rows lie exactly on the fit, so the scale is 0 and all other rows are outliers. "
                "A count or a rating with one dominant value needs another kind of model."
            )
        if self.estimate.far_group:
            cautions.append(
                f"{self.estimate.far_group:,} of the outliers form a group that lies far from the other rows "
                "in several columns. The fit does not describe that group."
            )
        if not self.estimate.converged:
            cautions.append("The fit did not converge.")
        return cautions

    def __repr__(self) -> str:
        table = self._coefficients()
        header = table.partition("\n")[0]
        rule = "=" * max(len(header), 60)
        warnings = [fill(f"WARNING: {warning}", len(rule)) for warning in self.warnings()]
        remarks = [fill(remark, WIDTH, subsequent_indent="  ") for remark in self._remarks()]
        return "\n".join([TITLES[self.method], *warnings, rule, self._facts(), rule, table, rule, *remarks])

    def _facts(self) -> str:
        fit = self.estimate
        tuning = [f"{name} = {fit.extras[name]:.4g}" for name in ("t", "lam") if name in fit.extras]
        selected = f"{np.count_nonzero(fit.coef):,} of {fit.coef.size:,}"
        outliers, rows = _outliers_and_rows(fit)
        facts = [
            ["Response:", printable(self.response), "Selected:", selected],
            ["Rows:", f"{rows:,}", "Outliers:", f"{outliers:,}"],
            ["Scale:", f"{fit.extras['scale']:.5g}", "Converged:", "yes" if fit.converged else "NO"],
            ["Tuning:", ", ".join(tuning), "Fit:", self.kind()],
        ]
        return tabulate(facts, tablefmt="plain", disable_numparse=True)

    @property
    def _is_table_cut(self) -> bool:
        return self.kind() == "shrunken" and int(np.count_nonzero(self.estimate.coef)) > MOST_LISTED

    def _coefficients(self) -> str:
        frame = self.to_frame()
        if frame.empty:
            return "No variable was selected."
        if self._is_table_cut:
            sizes = frame["z"].abs()
            sizes.iloc[: int(self.fit_intercept)] = np.inf
            ranks = sizes.rank(method="first", ascending=False, na_option="bottom")
            frame = frame[ranks <= MOST_LISTED + self.fit_intercept]
        body = [
            [printable(term), *map(_cell, numbers, _FORMATS.values())]
            for term, *numbers in frame.itertuples()
        ]
        headers = ["", "coef", "std err", "z", "P>|z|", f"[{self.alpha / 2:g}", f"{1 - self.alpha / 2:g}]"]
        return tabulate(body, headers, disable_numparse=True, colalign=["left", *["right"] * len(_FORMATS)])

    def _remarks(self) -> list[str]:
        fit = self.estimate
        lists = {}
        if len(fit.searched):
            established = self.established()
            lists["Firmly established"] = listing(established, len(established)) or "none"
        dropped = [self.names[j] for j in np.flatnonzero(fit.coef == 0).tolist() if j not in fit.set_aside]
        lists["Not selected"] = listing(dropped, len(dropped))
        lists["Baseline levels"] = listing(map(" = ".join, self.baselines.items()), len(self.baselines))
        outliers = self.outliers()
        lists[f"Outliers ({self.rows_are})"] = listing(outliers, len(outliers))
        return [*_titled(lists), *self.cautions(), *self._method()]

    def _method(self) -> list[str]:
        """What was done, and what the errors and tests allow for."""
        fit = self.estimate
        sentences = []
        if fit.frequencies is not None:
            sentences.append("Each row counts as often as its frequency says.")
        if self._is_table_cut:
            sentences.append(f"The table has the {MOST_LISTED} terms with the largest z.")
        if fit.selection and len(fit.searched):
            shares = ", ".join(f"{method} ({share:.0%})" for method, share in fit.blend.items())
            sentences.append(_SELECTIONS[fit.selection].format(methods=shares))
        if self.kind() == "shrunken":
            sentences.append("Standard errors and intervals allow for the selection and for the shrinking.")
        elif self.kind() == "sparse" and fit.selection:
            sentences.append("Standard errors and intervals allow for the selection.")
        elif self.kind() == "sparse":
            sentences.append("Standard errors and intervals take the selected model as given.")
        if len(fit.searched):
            sentences.append(
                f"P-values allow for the search among {len(fit.searched):,} columns, by Bonferroni's rule."
            )
            forced = [self.names[j] for j in np.setdiff1d(np.flatnonzero(fit.coef), fit.searched)]
            if forced:
                sentences.append(f"Forced in, with ordinary p-values: {listing(forced, len(forced))}")
        return sentences


def _cell(number: float, pattern: str) -> str:
    return "" if np.isnan(number) else format(number, pattern)


def _titled(lists: Mapping[str, str]) -> list[str]:
    return [f"{title}: {items}" for title, items in lists.items() if items]
