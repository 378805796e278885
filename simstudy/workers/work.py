"""What a worker is asked to do. These records travel to it, so they hold all that it needs."""

from dataclasses import dataclass, field, replace
from typing import Any

from simstudy.plugins.dependencies import Dependencies
from simstudy.plugins.plugin import Plugin
from simstudy.records import Integers
from simstudy.records.batch import Batch, Values
from simstudy.study.model import DataSection, Tuning

DRAWING = -1
"""In place of a job's number: the draw that comes before the jobs."""

Step = tuple[int, int]
"""A replication, and a job's number or `DRAWING`."""


@dataclass(frozen=True, eq=False)
class Job:
    """A method or a measure, whose values go to the `cell` of this number. With no plug-in, it only draws.

    `asks` names the parameters that the context fills. A measure may take the truth by position, and
    `others` then has the labels of the fits that it is given beside its own.
    """

    cell: int
    plugin: Plugin | None
    parameters: dict[str, Any] = field(default_factory=dict)
    stream_key: str = ""
    asks: tuple[str, ...] = ()
    tuning: Tuning | None = None
    takes_truth: bool = False
    others: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Work:
    """Each of `jobs` on each of `replications`, in that order, less the first `done`.

    Work shares a process only with that of its `group`. Measures have `inputs`: by replication and job, the
    basis to store and then the rows of the fits to measure. `failures` holds the steps that are known to kill
    the process, and `interrupted` those in which it was killed from outside once.
    """

    group: str
    kind: str
    data: DataSection
    generator: Plugin | None
    files: dict[str, Any]
    jobs: tuple[Job, ...]
    replications: Integers
    inputs: Integers | None = None
    done: int = 0
    failures: dict[Step, Values] = field(default_factory=dict)
    interrupted: frozenset[Step] = frozenset()

    def __len__(self) -> int:
        return len(self.jobs) * len(self.replications) - self.done

    def first(self, replications: int) -> "Work":
        return self._only(slice(replications), self.done)

    def after(self, steps: int) -> "Work":
        """What is left once so many more are done."""
        whole, done = divmod(self.done + steps, len(self.jobs))
        return self._only(slice(whole, None), done)

    def _only(self, kept: slice, done: int) -> "Work":
        inputs = None if self.inputs is None else self.inputs[kept]
        return replace(self, replications=self.replications[kept], inputs=inputs, done=done)


@dataclass(frozen=True)
class Produced:
    """Rows for one cell. If they `used_test`, they hold only for these test rows."""

    cell: int
    used_test: bool
    batch: Batch
    dependencies: Dependencies
