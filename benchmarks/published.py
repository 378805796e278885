"""Sets the computed Table 1 beside the published one: `python -m benchmarks.published results/table1`.

table1_published.csv is a transcription of Table 1 in the abstract "Robust Estimation and Variable Selection
for High-Dimensional Linear Regression" by S. Li, Y. Qin, Y. Li and Y. Yu.
"""

import csv
import math
import sys
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from tabulate import tabulate

from simstudy.analysis.monte_carlo import Estimate
from simstudy.analysis.summary import Summary
from simstudy.errors import InputError
from simstudy.measure_names import BUILTIN_MEASURES, STANDARD_MEASURES
from simstudy.results import load_results

PUBLISHED = Path(__file__).with_name("table1_published.csv")
PUBLISHED_REPLICATIONS = 1000  # Not stated; inferred from rates such as 0.989.
ROUNDING = 0.0005
BORDERLINE, DIFFERS = 2, 3
MARKS = {"agrees": " ", "borderline": "?", "differs": "!"}
LEGEND = (
    "z is the gap, less the published rounding, over the Monte Carlo error of both studies.\n"
    f"A cell agrees where |z| <= {BORDERLINE}, is borderline (?) up to {DIFFERS}, and differs (!) beyond."
)


@dataclass(frozen=True)
class Comparison:
    n: str
    method: str
    measure: str
    computed: Estimate
    published: float

    @property
    def error(self) -> float:
        """The standard error of the gap, if both studies estimate the same thing."""
        ours, used = self.computed, self.computed.used
        if BUILTIN_MEASURES[self.measure].statistic != "rate":
            # The abstract gives no errors. Its estimate is taken to be as precise, in proportion, as ours.
            theirs = ours.mcse * self.published / ours.value * math.sqrt(used / PUBLISHED_REPLICATIONS)
            return math.hypot(ours.mcse, theirs)
        pooled = (ours.value * used + self.published * PUBLISHED_REPLICATIONS) / (
            used + PUBLISHED_REPLICATIONS
        )
        return math.sqrt(pooled * (1 - pooled) * (1 / used + 1 / PUBLISHED_REPLICATIONS))

    @property
    def z(self) -> float:
        gap = self.computed.value - self.published
        return math.copysign(abs(gap) - ROUNDING, gap) / self.error if abs(gap) > ROUNDING else 0.0

    @property
    def verdict(self) -> str:
        return (
            "agrees" if abs(self.z) <= BORDERLINE else "borderline" if abs(self.z) <= DIFFERS else "differs"
        )


def compare(summary: Summary) -> list[Comparison]:
    scenarios = {scenario.levels.get("n"): scenario for scenario in summary.study.scenarios}
    cells = []
    for row in csv.DictReader(PUBLISHED.read_text().splitlines()):
        n, method = row["n"], row["method"]
        if n not in scenarios or method not in summary.study.method_labels:
            raise InputError(f"this study is not Table 1: it has no {method} at n = {n}.")
        tally = summary.tally(scenarios[n], method)
        if tally.stored < tally.planned or tally.used < 2:
            raise InputError(
                f"{method} at n = {n} has {tally.used} of its {tally.planned} fits. Run the study."
            )
        cells += [
            Comparison(n, method, name, summary.estimate(scenarios[n], method, name), float(row[name]))
            for name in STANDARD_MEASURES
        ]
    return cells


def side_by_side(cells: list[Comparison], style: str) -> str:
    rows = []
    for (n, method), run in groupby(cells, key=lambda cell: (cell.n, cell.method)):
        own = list(run)
        rows.append([n, method, "computed", *(f"{c.computed.value:.3f}{MARKS[c.verdict]}" for c in own)])
        rows.append(["", "", "published", *(f"{cell.published:.3f}" for cell in own)])
    headings = [BUILTIN_MEASURES[name].heading for name in STANDARD_MEASURES]
    return tabulate(rows, ["n", "Method", "Source", *headings], style, disable_numparse=True)


def conclusion(cells: list[Comparison]) -> str:
    others = [cell for cell in cells if cell.verdict != "agrees"]
    lines = [
        f"- {c.method}, n = {c.n}, {c.measure}: {c.computed.value:.4f} against {c.published:.3f}, "
        f"z = {c.z:+.1f}, {c.verdict}"
        for c in others
    ]
    return "\n".join([f"{len(cells) - len(others)} of {len(cells)} cells agree.", "", *lines]).strip()


def report(cells: list[Comparison], style: str) -> str:
    title = "Table 1, computed and published. Median and MAD are those of the model error."
    return "\n\n".join([title, side_by_side(cells, style), LEGEND, conclusion(cells)]) + "\n"


def write_comparison(cells: list[Comparison], folder: Path) -> None:
    with (folder / "comparison.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["n", "method", "measure", "computed", "mcse", "published", "gap_se", "z", "verdict"])
        for c in cells:
            numbers = (c.computed.value, c.computed.mcse, c.published, c.error)
            writer.writerow(
                [c.n, c.method, c.measure, *(f"{x:.5f}" for x in numbers), f"{c.z:.2f}", c.verdict]
            )
    (folder / "comparison.md").write_text(report(cells, "github"))


def main(folder: str = "results/table1") -> None:
    try:
        cells = compare(load_results(folder).analysis)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    write_comparison(cells, Path(folder))
    print("\n" + report(cells, "simple"), end="")


if __name__ == "__main__":
    main(*sys.argv[1:2])
