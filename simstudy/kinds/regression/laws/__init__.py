"""The laws of covariates and errors. Each is one class, with its schema, sampler, moments and formula."""

from simstudy.kinds.regression.laws import compound, simple  # their classes enter `LAWS`
from simstudy.kinds.regression.laws.law import (
    LAWS,
    Law,
    LawOptions,
    NumberLaw,
    RowLaw,
    Spec,
    build_law,
    read_law,
    without_marks,
)

__all__ = [
    "LAWS",
    "Law",
    "LawOptions",
    "NumberLaw",
    "RowLaw",
    "Spec",
    "build_law",
    "compound",
    "read_law",
    "simple",
    "without_marks",
]
