"""Draws the data sets of a work."""

from typing import Any, NamedTuple

from simstudy.errors import InputError
from simstudy.plugins import process
from simstudy.plugins.calling import LoadedPython, own_copy
from simstudy.plugins.generators import new_generator
from simstudy.records.batch import NO_DATA, OK, Values
from simstudy.records.digests import same_data
from simstudy.study.kinds import Context, find_kind
from simstudy.study.model import TRUTH
from simstudy.workers.failures import failure
from simstudy.workers.loading import load_generator
from simstudy.workers.work import DRAWING, Work

_DOES_NOT_REPEAT = (
    "gave two different data sets for one replication, so no result could be reproduced. Draw everything "
    "from the `rng` that it is given."
)
_KEEPS_A_DRAW = (
    "gives other data when its file is loaded again, so no result could be reproduced. If it keeps a random "
    "draw between calls, take that from a generator with a fixed seed, such as np.random.default_rng(1)."
)

_repeatable_sections: set[str] = set()
_keeping_no_draw: set[LoadedPython] = set()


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
        self._draw_count = 0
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
        try:
            values |= context.record()
            fault = self.generator and self._fault_of_generator(replication, values)
        except BaseException as error:
            return Drawn(None, values | failure(error, NO_DATA))
        if fault:
            assert self.work.generator
            raise InputError(f"{self.work.generator.use} {fault}")
        return Drawn(context, values)

    def _fault_of_generator(self, replication: int, drawn: Values) -> str:
        """Why its data could not be reproduced, or nothing. Only a process's first draws are checked."""
        self._draw_count += 1
        if self.work.data.key not in _repeatable_sections:
            if not self._draws_again(replication, drawn):
                return _DOES_NOT_REPEAT
            _repeatable_sections.add(self.work.data.key)
        if self._draw_count == 2 and self._keeps_a_draw(replication, drawn):
            return _KEEPS_A_DRAW
        return ""

    def _draws_again(self, replication: int, first: Values) -> bool:
        """Whether the generator gives the same data set again."""
        assert self.generator
        if same_data(first, self.contexts(replication).record()):
            return True
        # It may have used a random generator that is only now found. Then the worker repeats this step.
        if self.generator.generators_found() == self._generators_at_first:
            return False
        return same_data(self.contexts(replication).record(), self.contexts(replication).record())

    def _keeps_a_draw(self, replication: int, drawn: Values) -> bool:
        """Whether a new copy of the generator gives other data.

        In R no copy is needed: a draw that is kept shifts the later ones, which `_draws_again` notices.
        """
        used = self.generator
        if not isinstance(used, LoadedPython) or used in _keeping_no_draw:
            return False
        self.generator = new_generator(used.plugin, TRUTH in self.work.data.spec)
        try:
            of_new_copy = self.contexts(replication).record()
            if not same_data(drawn, of_new_copy):
                of_new_copy = self._fully_seeded(replication)
        finally:
            self.generator = used
        if same_data(drawn, of_new_copy) or same_data(self._fully_seeded(replication), of_new_copy):
            _keeping_no_draw.add(used)
        return used not in _keeping_no_draw

    def _fully_seeded(self, replication: int) -> Values:
        """The record of a second draw, for which any random generator that the first one made is seeded."""
        assert self.generator
        self.contexts(replication).record()
        self.generator.generators_found()
        return self.contexts(replication).record()

    def _generate(self, rng: Any, replication: int) -> Any:
        assert self.generator and self.work.data.generator
        self.generator.seed(self.work.data.draw_key, replication)
        return self.generator.call((rng,), own_copy(self.work.data.generator.parameters))
