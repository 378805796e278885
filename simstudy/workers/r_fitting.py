"""Does a work whose generator or methods are in R, with many replications to each round trip."""

from collections.abc import Sequence
from typing import Any

from simstudy.plugins import process
from simstudy.plugins.process import Died
from simstudy.plugins.r import Answer, LoadedR, RGenerator
from simstudy.plugins.returns import BadReturn
from simstudy.records.foreign import in_python
from simstudy.study.kinds import Context
from simstudy.workers.drawing import Drawn
from simstudy.workers.fitting import Fitter
from simstudy.workers.work import SEVERAL, Job, Work


class RFitter(Fitter):
    """Has R make a block's draws and fits in one round trip each, which takes as long as several t tests."""

    block_seconds = 0.2

    def __init__(self, work: Work) -> None:
        super().__init__(work)
        self._places_ahead = [place for place, job in enumerate(work.jobs) if _can_run_ahead(job)]
        self._draws: dict[int, Answer] = {}
        self._fits: dict[tuple[int, int], Answer] = {}
        # One at a time, a failure falls on the fit that causes it.
        self._singly = set(work.replications.tolist() if work.one_at_a_time or work.failures else ())

    def _draw_block(self, replications: Sequence[int]) -> dict[int, Drawn]:
        if len(replications) > 1 and replications[0] not in self._singly:
            try:
                return self._run_in_r(replications)
            except (Died, BadReturn):
                self._fits.clear()
                self._singly = set(replications)
        return super()._draw_block(replications[:1])

    def _run_in_r(self, replications: Sequence[int]) -> dict[int, Drawn]:
        """Draw a block, and keep the answers of the methods that can run ahead."""
        if isinstance(self.generator, RGenerator):
            self._draw_ahead(self.generator, replications)
        block = super()._draw_block(replications)
        contexts = {replication: drawn.context for replication, drawn in block.items() if drawn.context}
        if contexts and self._places_ahead:
            arguments = {replication: context.arguments() for replication, context in contexts.items()}
            for place in self._places_ahead:
                self._call_ahead(place, arguments)
        return block

    def _draw_ahead(self, generator: RGenerator, block: Sequence[int]) -> None:
        assert self.work.data.generator
        process.position.begin(block[0], SEVERAL)
        seeds = generator.seeds(self.work.data.draw_key, block)
        answers = generator.call_many(seeds, [], self.work.data.generator.parameters)
        self._draws = dict(zip(block, answers, strict=True))

    def _call_ahead(self, place: int, arguments: dict[int, tuple[Any, ...]]) -> None:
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
