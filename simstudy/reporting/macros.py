"""LaTeX macros with which prose can quote any number of a study."""

import re
from collections.abc import Iterator
from functools import lru_cache

from simstudy.analysis.selection import Selection
from simstudy.reporting.digits import format_interval, format_number
from simstudy.reporting.formats import latex_bracket, latex_number
from simstudy.reporting.tables import Rounded, rounded_entries
from simstudy.study.schema import MAIN_TABLE, TableSpec

_PREAMBLE = r"""% Written by simstudy. \input this file, and quote a number by its key below:
% \simvalue{KEY}, \simmcse{KEY}, \siminterval{KEY} or \simused{KEY}. An unknown key is an error.
\providecommand{\simset}[3]{\expandafter\gdef\csname sim#1 \detokenize{#2}\endcsname{#3}}%
\providecommand{\simget}[2]{\ifcsname sim#1 \detokenize{#2}\endcsname\csname sim#1 \detokenize{#2}\endcsname
  \else\PackageError{simstudy}{No result has the key \detokenize{#2}}{See the keys in macros.tex.}\fi}%
\providecommand{\simdefine}[5]{%
  \simset{value}{#1}{#2}\simset{mcse}{#1}{#3}\simset{interval}{#1}{#4}\simset{used}{#1}{#5}}%
\providecommand{\simvalue}[1]{\simget{value}{#1}}%
\providecommand{\simmcse}[1]{\simget{mcse}{#1}}%
\providecommand{\siminterval}[1]{\simget{interval}{#1}}%
\providecommand{\simused}[1]{\simget{used}{#1}}%
"""

# What TeX would misread in a key, and what would let two keys look alike.
_AWKWARD = re.compile(r"[%#{}\\^/<]| (?= )|[^\S ]")


def render_macros(selections: dict[str, Selection]) -> str:
    """The text of macros.tex.

    The key `STUDY/LEVEL/.../METHOD/MEASURE` quotes a number of summary.csv, and `STUDY:TABLE/...` one of
    that table.

    Args:
        selections: The numbers of each of the study's tables, by its name.
    """
    main = selections[MAIN_TABLE]
    study = main.summary.study
    everything = main if main.spec == TableSpec() else _whole_summary(main)
    lines = [rf"\PackageWarning{{simstudy}}{{{warning}}}%" for warning in _warnings(everything)]
    lines += _definitions(study.name, everything)
    for name in study.tables:
        lines += _definitions(f"{study.name}:{name}", selections[name])
    return _PREAMBLE + "".join(f"{line}\n" for line in lines)


def _whole_summary(main: Selection) -> Selection:
    """Every number of summary.csv, with the decimals that the main table states."""
    summary = main.summary
    names = {measure.name for measure in summary.expand(summary.study.measures)}
    digits = {name: own for name, own in main.layout.digits.items() if name in names}
    return Selection(summary, TableSpec(digits=digits))


def _warnings(selection: Selection) -> Iterator[str]:
    if selection.summary.outdated:
        yield "These numbers are out of date"
    if any(tally.to_do for tally in selection.summary.tallies):
        yield "These numbers are of an unfinished run"
    if any(tally.has_one_data_set for tally in selection.summary.tallies):
        yield "Some of these numbers are of replications that all drew the same data set"
    if any(tally.unrepeatable for tally in selection.summary.tallies):
        yield "Some of these numbers are of a method that is not reproducible"


@lru_cache(maxsize=2**14)
def _key_part(label: str) -> str:
    return _AWKWARD.sub(lambda match: f"<{ord(match[0]):X}>", label)


def _definitions(prefix: str, selection: Selection) -> Iterator[str]:
    for rounded in rounded_entries(selection):
        entry = rounded.entry
        key = "/".join(map(_key_part, (prefix, *entry.group.levels.values(), entry.method, rounded.measure)))
        yield rf"\simdefine{{{key}}}{_arguments(rounded)}%"


def _arguments(rounded: Rounded) -> str:
    """The value, its error, its interval and the count of replications, each in braces."""
    found = rounded.entry.found
    mcse = format_number(found.mcse, rounded.decimals)
    interval = format_interval(found, rounded.decimals, rounded.full_rate)
    texts = [latex_number(rounded.text), latex_number(mcse), latex_bracket(interval) or "--", found.used]
    return "".join(f"{{{text}}}" for text in texts)
