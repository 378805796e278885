"""Does a work whose generator or methods are in R, with many replications to each round trip."""

from collections.abc import Iterator, Sequence
from time import monotonic
from typing import Any

from simstudy.plugins import process
from simstudy.plugins.process import Died
from simstudy.plugins.r import Answer, LoadedR, RGenerator
from simstudy.plugins.returns import BadReturn
from simstudy.records.foreign import in_python
from simstudy.study.kinds import Context
from simstudy.workers.drawing import Drawn
from simstudy.workers.fitting import Fitter
from simstudy.workers.work import SEVERAL, Job, Step, Work

_BLOCK_SECONDS = 0.2
_MOST_GROWTH = 8


class RFitter(Fitter):
    """Has R make a block of draws and fits ahead of time, and then hands them to the ordinary steps.

    A round trip takes as long as several t tests. Seeds do not depend on the blocks, so no result does.
    """

    def __init__(self, work: Work) -> None:
        super().__init__(work)
        self._places_ahead = [place for place, job in enumerate(work.jobs) if _can_run_ahead(job)]
        self._draws: dict[int, Answer] = {}
        self._fits: dict[tuple[int, int], Answer] = {}

    def steps(self) -> Iterator[Step]:
        replications = self.work.replications.tolist()
        first_place = self.work.done
        start = 0
        size = 1
        singly_until = 0 if self._may_use_blocks() else len(replications)
        while start < len(replications):
            began = monotonic()
            block = replications[start : start + (1 if start < singly_until else size)]
            try:
                data_sets = self._run_ahead(block)
            except (Died, BadReturn):  # one at a time, the failure falls on the fit that causes it
                self._fits.clear()
                singly_until = start + len(block)
                continue

            for replication, drawn in zip(block, data_sets, strict=True):
                process.position.replication = replication
                is_ahead = replication != block[-1]
                for place in range(first_place, len(self.work.jobs)):
                    rows = self._rows(place, replication, drawn)
                    yield Step(replication, place, drawn.context, rows, is_ahead)
                first_place = 0
            start += len(block)
            size = _next_size(len(block), monotonic() - began)

    def _may_use_blocks(self) -> bool:
        work = self.work
        if work.one_at_a_time or work.failures:
            return False
        if self.generator is None or isinstance(self.generator, RGenerator):
            return True
        # A generator in Python may fill the same arrays each time, so no call may read its data later.
        measures_read_data = any("data" in job.asks for job in work.measures)
        return len(self._places_ahead) == len(work.jobs) and not measures_read_data

    def _run_ahead(self, block: Sequence[int]) -> list[Drawn]:
        """Draw the block's data sets, and fit to them the methods that can run ahead."""
        if len(block) == 1:
            return [self.draw(block[0])]
        if isinstance(self.generator, RGenerator):
            self._draw_ahead(self.generator, block)

        data_sets = []
        arguments = {}
        for replication in block:
            drawn = self.draw(replication)
            data_sets.append(drawn)
            if drawn.context and self._places_ahead:
                arguments[replication] = drawn.context.arguments()
        if arguments:
            for place in self._places_ahead:
                self._fit_ahead(place, arguments)
        return data_sets

    def _draw_ahead(self, generator: RGenerator, block: Sequence[int]) -> None:
        assert self.work.data.generator
        process.position.begin(block[0], SEVERAL)
        seeds = generator.seeds(self.work.data.draw_key, block)
        answers = generator.call_many(seeds, [], self.work.data.generator.parameters)
        self._draws = dict(zip(block, answers, strict=True))

    def _fit_ahead(self, place: int, arguments: dict[int, tuple[Any, ...]]) -> None:
        method = self.methods[place]
        replications = list(arguments)
        seeds = method.seeds(self.keys[place], replications)
        process.position.begin(replications[0], SEVERAL)
        method.begin()
        process.position.start_clock()
        try:
            answers = method.call_many(seeds, list(arguments.values()), self.work.jobs[place].parameters)
        finally:
            process.position.stop_clock()
        for replication, answer in zip(replications, answers, strict=True):
            self._fits[place, replication] = answer

    def _generate(self, rng: Any, replication: int) -> Any:
        if replication in self._draws:
            assert isinstance(self.generator, RGenerator)
            return self.generator.accept(self._draws.pop(replication))
        return super()._generate(rng, replication)

    def _call(
        self,
        place: int,
        context: Context,
        replication: int,
        arguments: tuple[Any, ...],
        parameters: dict[str, Any],
    ) -> Any:
        method = self.methods[place]
        if (place, replication) in self._fits:
            return method.accept(self._fits.pop((place, replication)))
        if not isinstance(method, LoadedR):
            arguments = tuple(map(in_python, arguments))
        return super()._call(place, context, replication, arguments, parameters)


def _can_run_ahead(job: Job) -> bool:
    """Whether it is one call in R, with the same parameters in every replication."""
    return bool(job.plugin and job.plugin.language == "r" and not job.tuning and not job.asks)


def _next_size(size: int, seconds: float) -> int:
    """The number of replications that should take `_BLOCK_SECONDS`, given the time of the last block."""
    if seconds * _MOST_GROWTH < _BLOCK_SECONDS:
        return size * _MOST_GROWTH
    return max(int(size * _BLOCK_SECONDS / seconds), 1)
