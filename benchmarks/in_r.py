"""Studies that are written wholly in R, beside a bare R loop and SimDesign.

    python -m benchmarks.in_r [STUDY ...]

All three use the first Rscript on the PATH. conda-forge has r-simdesign.
"""

import shutil
import statistics
import sys
from typing import NamedTuple

from tabulate import tabulate

from benchmarks.commands import has_simdesign, one_core, scratch_folder, simstudy, timed, write_study
from benchmarks.timing import duration, publish, verdict


class Race(NamedTuple):
    """A study, whose generator and methods are functions in in_r.R."""

    title: str
    replications: int
    generator: str
    methods: tuple[str, ...]
    truth: dict[str, float]


RACES = {
    "tests": Race("two t tests, 30 rows to a group", 40_000, "groups", ("student", "welch"), {"effect": 0.5}),
    "survival": Race("Cox and Weibull models, 300 rows", 2_000, "trial", ("cox", "weibull"), {"trt": -0.5}),
}
ROUNDS = 3
MOST_OVER_THE_LOOP = 1.3
HEADINGS = [
    "study",
    "replications",
    "simstudy",
    "bare loop",
    "ours over the loop",
    f"at most {MOST_OVER_THE_LOOP}",
    "SimDesign",
    "SimDesign over ours",
    "ahead of SimDesign",
]
METHOD = (
    f"Times are wall-clock on one core, start-up included, and the median of {ROUNDS} rounds in which the "
    "contenders take turns. The others keep three numbers of each fit in memory. simstudy also seeds each "
    "call, stores each fit and writes its tables."
)


def race(name: str, peers: list[str]) -> list[str]:
    """A row of the table."""
    study = RACES[name]
    file = write_study(
        name,
        study.replications,
        data={"use": f"in_r.R:{study.generator}", "truth": study.truth},
        methods={method: f"in_r.R:{method}" for method in study.methods},
    )
    times: dict[str, list[float]] = {contender: [] for contender in ("simstudy", *peers)}
    for _ in range(ROUNDS):
        shutil.rmtree("out", ignore_errors=True)
        times["simstudy"].append(simstudy("run", file, "--jobs", 1, "--out", "out").seconds)
        for peer in peers:
            times[peer].append(
                timed(["Rscript", "in_r_peers.R", peer, name, str(study.replications)]).seconds
            )

    ours, loop, *others = map(statistics.median, times.values())
    row = [study.title, f"{study.replications:,}", duration(ours), duration(loop), f"{ours / loop:.2f}"]
    row.append(verdict(ours <= MOST_OVER_THE_LOOP * loop))
    for theirs in others:
        row += [duration(theirs), f"{theirs / ours:.2f}", verdict(ours < theirs)]
    return row


def main(names: list[str]) -> None:
    peers = ["loop"]
    if has_simdesign():
        peers.append("SimDesign")
    with scratch_folder(), one_core():  # or Python would work on one core while R works on another
        rows = [race(name, peers) for name in names or RACES]
    table = tabulate(rows, HEADINGS[: len(rows[0])], "github", disable_numparse=True)
    page = f"# Studies in R\n\nFrom `python -m benchmarks.in_r`. {METHOD}\n\n{table}\n"
    publish("in_r", page, whole="SimDesign" in peers and not names)


if __name__ == "__main__":
    main(sys.argv[1:])
