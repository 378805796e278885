"""The laws of covariates and errors. Each is one class, with its schema, sampler, moments and description.

A study file writes a law as {name: parameters}. `read_law` checks that and gives its canonical form, from
which `build_law` makes a `Law`. The canonical form leaves out defaults and sorts a mixture's components, so
that neither changes a random stream.
"""

from simstudy.kinds.regression.laws import compound, simple  # importing them enters their classes in `LAWS`
from simstudy.kinds.regression.laws.law import LAWS, Law, LawOptions, NumberLaw, RowLaw, Spec
from simstudy.kinds.regression.laws.reading import build_law, read_law, without_marks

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
