"""A data frame as a matrix: text and categorical columns become dummies, alike in fit and predict."""

import difflib
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from simstudy.records import Floats

MAX_DUMMY_CELLS = 200_000_000


def as_frame(X: Any) -> pd.DataFrame | None:
    """A data frame of any library as one of pandas, with its categories still labels. None for an array."""
    if isinstance(X, pd.DataFrame):
        return X
    return pa.table(X).to_pandas() if hasattr(X, "__arrow_c_stream__") else None


def names_rows(levels: int, rows: int) -> bool:
    """Whether labels repeat too seldom to be groups."""
    return levels > max(2, rows / 2)


@dataclass(frozen=True)
class Factor:
    """A column of labels: one dummy for each of `levels`, and none for `baseline`."""

    levels: tuple[Any, ...]
    baseline: Any = None

    @classmethod
    def learn(cls, column: pd.Series, *, with_baseline: bool) -> Self:
        labels = column.astype("category").cat.remove_unused_categories()
        levels = list(labels.cat.categories)
        if not with_baseline:
            return cls(tuple(levels))
        # Every dummy is measured against the baseline, so a rare first level would blur them all.
        counts = np.bincount(labels.cat.codes)
        is_first_rare = counts[0] < counts.mean() / 2
        baseline = levels.pop(int(counts.argmax()) if is_first_rare else 0)
        return cls(tuple(levels), baseline)

    def fill(self, dummies: Floats, column: pd.Series) -> None:
        if not self.levels:
            return
        codes = pd.Index(self.levels).get_indexer(column)
        rows = np.flatnonzero(codes >= 0)
        dummies[rows, codes[rows]] = 1.0
        unseen = [label for label in column[codes < 0].unique() if label != self.baseline]
        if unseen:
            warnings.warn(
                f"Column {column.name!r} has levels that the fit never saw, such as {unseen[0]!r}. "
                "They are predicted with every dummy of that column at 0.",
                stacklevel=2,
            )


@dataclass(frozen=True)
class Encoding:
    """How the columns of a frame map to those of a matrix. `factors` is keyed by position."""

    columns: list[str]
    factors: dict[int, Factor]

    @classmethod
    def learn(cls, frame: pd.DataFrame, *, fit_intercept: bool) -> Self:
        _refuse_empty_cells(frame)
        factors: dict[int, Factor] = {}
        spans_constant = fit_intercept
        for position, dtype in enumerate(frame.dtypes):
            if dtype.kind in "biuf":
                continue
            column = frame.iloc[:, position]
            if not _holds_labels(column):
                continue
            if dtype != "category" and names_rows(column.nunique(), len(column)):
                factors[position] = Factor(())
            else:
                factors[position] = Factor.learn(column, with_baseline=spans_constant)
                spans_constant = True
        return cls([str(name) for name in frame.columns], factors)

    def names(self) -> list[str]:
        """The name of each column of the matrix."""
        names = []
        for position, name in enumerate(self.columns):
            factor = self.factors.get(position)
            names += [name] if factor is None else [f"{name}[{level}]" for level in factor.levels]
        return names

    def sources(self) -> np.ndarray:
        """The position in the frame of each column of the matrix."""
        return np.repeat(np.arange(len(self.columns)), self._widths())

    def gaps(self) -> dict[str, int]:
        """Where in the matrix the columns that give no dummy would stand."""
        widths = self._widths()
        return {
            self.columns[position]: int(widths[:position].sum()) for position in np.flatnonzero(widths == 0)
        }

    def options(
        self, force: Sequence[int | str] | None, group_dummies: bool, groups: Sequence[object] | None = None
    ) -> dict[str, Any]:
        """An estimator's `force` and `groups`, which count the columns of the matrix.

        Args:
            force: Columns of the frame by name or position, or single dummies by name.
            group_dummies: Whether the dummies of a column form a group.
            groups: A label for each column of the frame. A column's dummies all take its label.
        """
        options: dict[str, Any] = {}
        if groups is not None:
            if np.ndim(groups) != 1 or len(groups) != len(self.columns):  # type: ignore[arg-type]
                raise ValueError(f"groups must have a label for each of the {len(self.columns)} columns of X")
            labels = list(groups)
            options["groups"] = [labels[source] for source in self.sources()]
        elif group_dummies and self.factors:
            options["groups"] = self.sources().tolist()
        if force is not None:
            is_single = isinstance(force, str) or not np.iterable(force)
            wanted = [force] if is_single else force
            options["force"] = [column for each in wanted for column in self._matrix_columns(each)]
        return options

    def _matrix_columns(self, column: Any) -> list[int]:
        """Those of a column of the frame, given by name or position, or that of one dummy."""
        if isinstance(column, str) and column in self.columns:
            column = self.columns.index(column)
        elif isinstance(column, str) and column in self.names():
            return [self.names().index(column)]
        is_position = isinstance(column, int | np.integer) and not isinstance(column, bool)
        if is_position and 0 <= column < len(self.columns):
            return np.flatnonzero(self.sources() == column).tolist()
        hint = f"Positions run from 0 to {len(self.columns) - 1}."
        for close in difflib.get_close_matches(str(column), self.columns, 1):
            hint = f"Did you mean {close!r}?"
        raise ValueError(f"force names {column!r}, which is not a predictor. {hint}")

    def _widths(self) -> np.ndarray:
        widths = np.ones(len(self.columns), dtype=int)
        widths[list(self.factors)] = [len(factor.levels) for factor in self.factors.values()]
        return widths

    def baselines(self) -> dict[str, str]:
        return {
            self.columns[position]: str(factor.baseline)
            for position, factor in self.factors.items()
            if factor.levels and factor.baseline is not None
        }

    def left_out(self) -> dict[str, str]:
        """The columns of labels that give no dummy, with the reason."""
        return {
            self.columns[position]: "names the rows" if factor.baseline is None else "is constant"
            for position, factor in self.factors.items()
            if not factor.levels
        }

    def matrix(self, frame: pd.DataFrame) -> Floats:
        if frame.shape[1] != len(self.columns):
            raise ValueError(f"X has {frame.shape[1]} columns, but the fit had {len(self.columns)}.")
        _refuse_empty_cells(frame)
        if not self.factors:
            return frame.to_numpy(dtype=np.float64)
        widths = self._widths()
        if len(frame) * widths.sum() > MAX_DUMMY_CELLS:
            raise ValueError(
                f"Column {self.columns[widths.argmax()]!r} has too many levels: with its dummies the data "
                f"would have {len(frame) * widths.sum():,} cells, and the limit is {MAX_DUMMY_CELLS:,}."
            )
        X = np.zeros((len(frame), widths.sum()))
        starts = np.cumsum(widths) - widths
        numeric = [position for position in range(len(widths)) if position not in self.factors]
        X[:, starts[numeric]] = frame.iloc[:, numeric].to_numpy(dtype=np.float64)
        for position, factor in self.factors.items():
            start = starts[position]
            factor.fill(X[:, start : start + widths[position]], frame.iloc[:, position])
        return X


def _refuse_empty_cells(frame: pd.DataFrame) -> None:
    empty = frame.isna().to_numpy()
    if empty.any():
        row, column = np.argwhere(empty)[0]
        raise ValueError(
            f"X has empty cells (NaN) in {empty.any(axis=1).sum()} of its rows, the first in column "
            f"{frame.columns[column]!r} at index {frame.index[row]}. Drop those rows or fill them in."
        )


def _holds_labels(column: pd.Series) -> bool:
    """Whether a column of no numeric type holds labels rather than numbers. Refuses what is neither."""
    if column.dtype == "category":
        return True
    kind = pd.api.types.infer_dtype(column)
    if kind in ("integer", "floating", "mixed-integer-float", "decimal", "boolean"):
        return False
    if kind not in ("string", "mixed", "mixed-integer"):
        raise ValueError(f"Column {column.name!r} holds {kind} values. Convert them to numbers, or drop it.")
    counts = column.value_counts(sort=False)
    is_number = np.asarray(pd.to_numeric(counts.index, errors="coerce").notna())
    if counts[is_number].sum() * 2 < len(column):
        return True
    odd = "" if is_number.all() else f", and {counts.index[~is_number][0]!r}"
    raise ValueError(
        f"Column {column.name!r} holds numbers stored as text{odd}. Convert it with pandas.to_numeric, "
        'or with .astype("category") if these are the labels of groups.'
    )
