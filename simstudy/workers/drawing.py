"""Draws the data sets of a work."""

from typing import Any, NamedTuple

from simstudy.errors import InputError
from simstudy.plugins import process
from simstudy.plugins.calling import own_copy
from simstudy.records.batch import NO_DATA, OK, Values
from simstudy.records.digests import same_data
from simstudy.study.kinds import Context, find_kind
from simstudy.workers.failures import failure
from simstudy.workers.loading import load_generator
from simstudy.workers.work import DRAWING, Work

_repeatable_sections: set[str] = set()


class Drawn(NamedTuple):
    """A data set, and the `values` that each of its rows starts with. It has no `context` if it failed."""

    context: Context | None
    values: Values


class Drawer:
    """The base of what does the steps of a work.

    Attributes:
        work: What is to be done.
        generator: The user's generator, if there is one.
        contexts: A function from a replication to its context, which draws only when it is asked to.
    """

    def __init__(self, work: Work) -> None:
        self.work = work
        self.generator = load_generator(work)
        self._generators_at_first = self.generator.generators_found() if self.generator else 0
        generate = self._generate if self.generator else None
        self.contexts = find_kind(work.kind).contexts(
            work.data, generate, work.files, work.replications.tolist()
        )

    def draw(self, replication: int) -> Drawn:
        process.position.begin(replication, DRAWING)
        values: Values = {"replication": replication, "status": OK}
        if (replication, DRAWING) in self.work.failures:
            return Drawn(None, values | self.work.failures[replication, DRAWING])

        context = self.contexts(replication)
        must_check = self.generator is not None and self.work.data.key not in _repeatable_sections
        try:
            values |= context.record()
            if not must_check:
                return Drawn(context, values)
            is_repeatable = self._draws_again(replication, values)
        except BaseException as error:
            return Drawn(None, values | failure(error, NO_DATA))
        if not is_repeatable:
            assert self.work.generator
            raise InputError(
                f"{self.work.generator.use} gave two different data sets for one replication, so no result "
                "could be reproduced. Draw everything from the `rng` that it is given."
            )
        _repeatable_sections.add(self.work.data.key)
        return Drawn(context, values)

    def _draws_again(self, replication: int, first: Values) -> bool:
        """Whether the generator gives the same data set again."""
        assert self.generator
        if same_data(first, self.contexts(replication).record()):
            return True
        # It may have used a random generator that is only now found. Then the worker repeats this step.
        if self.generator.generators_found() == self._generators_at_first:
            return False
        return same_data(self.contexts(replication).record(), self.contexts(replication).record())

    def _generate(self, rng: Any, replication: int) -> Any:
        assert self.generator and self.work.data.generator
        self.generator.seed(self.work.data.draw_key, replication)
        return self.generator.call((rng,), own_copy(self.work.data.generator.parameters))
