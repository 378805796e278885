"""What a worker is asked to do, and what it gives back. These records travel, so they hold all it needs."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from simstudy.plugins.dependencies import Dependencies
from simstudy.plugins.plugin import Plugin
from simstudy.records import Integers
from simstudy.records.batch import Batch, Values
from simstudy.study.kinds import Context
from simstudy.study.model import DataSection, Tuning

# Where a worker can be, besides in one of its jobs.
DRAWING = -1
BETWEEN_STEPS = -2
MEASURING = -3  # the fits that it has just made
SEVERAL = -4  # many steps in one call to another program


@dataclass(frozen=True, eq=False)
class Job:
    """One call of a method or a measure in each replication.

    Attributes:
        cells: Where its values go. There is one cell, or one for each label in `gives`.
        plugin: What is called. A job without one only draws the data.
        owner: The method's label or the measure's name. Two owners share no global variable.
        parameters: Those that the study gives it.
        stream_key: Decides its random numbers.
        asks: The names of the parameters that the context fills.
        tuning: How a method's parameters are chosen.
        gives: The labels of the results that are taken from the mapping which the method returns.
        terms: A method's key `terms`, for the fitted models that it returns.
        fits: A measure's input: the cell of the fit to measure, and then the cell of each of `others`.
        takes_truth: True if a measure takes the truth as its second argument.
        others: The labels of the fits that a measure is given beside its own.
    """

    cells: tuple[int, ...]
    plugin: Plugin | None
    owner: str = ""
    parameters: dict[str, Any] = field(default_factory=dict)
    stream_key: str = ""
    asks: tuple[str, ...] = ()
    tuning: Tuning | None = None
    gives: tuple[str, ...] = ()
    terms: dict[str, str | None] = field(default_factory=dict)
    fits: tuple[int, ...] = ()
    takes_truth: bool = False
    others: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Work:
    """Jobs on the data sets of one data section. A step is one job in one replication.

    Attributes:
        group: Work shares a process only with work of the same group.
        kind: The name of the study's kind.
        data: How the data are drawn.
        generator: The user's generator, if there is one.
        files: The content of the data files, by digest.
        jobs: Methods, or else measures of stored fits. Each replication goes through all of them in turn.
        replications: Their numbers.
        measures: Measures to compute straight after the fits, while the data are at hand. They are no steps,
            and any that is missed is computed later from the stored fits.
        inputs: For measures of stored fits, by replication and job: their inputs digest, and then the rows of
            the job's `fits`.
        done: How many steps of the first replication are done already.
        failures: The outcome of each step that is known to kill the process, by replication and job.
        interrupted: The steps in which the process was killed from outside once.
        one_at_a_time: True once a call of `SEVERAL` steps has failed, so that the guilty one is found.
    """

    group: str
    kind: str
    data: DataSection
    generator: Plugin | None
    files: dict[str, Any]
    jobs: tuple[Job, ...]
    replications: Integers
    measures: tuple[Job, ...] = ()
    inputs: Integers | None = None
    done: int = 0
    failures: dict[tuple[int, int], Values] = field(default_factory=dict)
    interrupted: frozenset[tuple[int, int]] = frozenset()
    one_at_a_time: bool = False

    def __len__(self) -> int:
        """The number of steps to do."""
        return len(self.jobs) * len(self.replications) - self.done

    @property
    def plugins(self) -> list[Plugin]:
        found = [self.generator, *(job.plugin for job in (*self.jobs, *self.measures))]
        return [plugin for plugin in dict.fromkeys(found) if plugin]

    def first(self, replications: int) -> "Work":
        """The work of the first so many replications."""
        return self._only(slice(replications), self.done)

    def after(self, steps: int) -> "Work":
        """What is left once so many more steps are done."""
        whole_replications, done = divmod(self.done + steps, len(self.jobs))
        return self._only(slice(whole_replications, None), done)

    def _only(self, kept: slice, done: int) -> "Work":
        inputs = None if self.inputs is None else self.inputs[kept]
        return replace(self, replications=self.replications[kept], inputs=inputs, done=done)


class CellRow(NamedTuple):
    """What is stored in one cell for one replication. If it `used_test`, other test rows make it stale."""

    cell: int
    used_test: bool
    values: Values


class Step(NamedTuple):
    """What came of the job at this `place` in its work. There is no `context` if the draw failed.

    It `is_ahead` if later replications are computed already, so that stopping here would waste them.
    """

    replication: int
    place: int
    context: Context | None
    rows: list[CellRow]
    is_ahead: bool = False


@dataclass(frozen=True)
class Produced:
    """Rows for one cell, with what they depend on. If they `used_test`, other test rows make them stale."""

    cell: int
    used_test: bool
    batch: Batch
    dependencies: Dependencies


class Report(NamedTuple):
    """What a worker sends every so often: so many more `steps` of the work at this `place` in its task."""

    place: int
    steps: int
    produced: list[Produced]
