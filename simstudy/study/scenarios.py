"""From the grid, the data section and the methods of a study file to its scenarios."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from simstudy.errors import unknown
from simstudy.study.calls import Calls, identity
from simstudy.study.grid import EXCLUDE, Combination, FilledIn, Grid, listed
from simstudy.study.kinds import DEFAULT_KIND, KIND_WITH_TRUTH, find_kind
from simstudy.study.model import TRUTH, Call, DataRequest, DataSection, Method, Scenario
from simstudy.study.problems import Place, Problem, UnknownKey, check_label
from simstudy.study.schema import StudyFile
from simstudy.study.trial import Trials

Resolved = TypeVar("Resolved")


class Combinations:
    """A study's `grid`, and those combinations of its levels that are scenarios."""

    def __init__(self, grid: Grid, combinations: list[Combination]) -> None:
        self.grid = grid
        self._combinations = combinations

    def for_each(
        self, given: Any, place: Place, resolve: Callable[[Any, FilledIn], Resolved]
    ) -> list[Resolved]:
        """Resolve a part of the file for every scenario, but only once for those that fill it in alike.

        Args:
            given: That part, with its references and formulas.
            place: Where it stands.
            resolve: Takes it with those filled in, and may raise a `Problem`.
        """
        used = self.grid.factors_in(given, place)
        resolved: dict[tuple[tuple[str, str], ...], Resolved] = {}
        for_scenarios = []
        for combination in self._combinations:
            levels = tuple((factor, label) for factor, label in combination.items() if factor in used)
            if levels not in resolved:
                resolved[levels] = self._resolve_at(dict(levels), given, place, resolve)
            for_scenarios.append(resolved[levels])
        return for_scenarios

    def _resolve_at(
        self, levels: dict[str, str], given: Any, place: Place, resolve: Callable[[Any, FilledIn], Resolved]
    ) -> Resolved:
        """A problem is reported at the place where the value was typed, which may be in the grid."""
        filling = FilledIn(self.grid, levels)
        try:
            return resolve(filling.fill(given, place), filling)
        except Problem as problem:
            typed_at = filling.origin(problem.place)
            if isinstance(problem, UnknownKey):
                typed_at = (*filling.origin(problem.place[:-1]), problem.place[-1])
            scenario = ", ".join(f"{factor} = {label}" for factor, label in levels.items())
            where = f" (Where {scenario}.)" if levels else ""
            raise Problem(typed_at, problem.message + where) from None


class ScenarioReader(Combinations):
    """The scenarios of a study that draws its own data. Its `kind` is known once they have been read.

    Args:
        file: The study file's keys.
        grid: Its factors.
        calls: Checks its generator and methods.
    """

    def __init__(self, file: StudyFile, grid: Grid, calls: Calls) -> None:
        self._file = file
        self._calls = calls
        self._trials = Trials(calls.plugins, self._generator_calls)
        self._kinds: set[str] = set()
        self._check_factors(grid)
        exclusions = listed(file.exclude or [], (EXCLUDE,))
        exclusions += listed(file.grid.get(EXCLUDE) or [], ("grid", EXCLUDE))
        super().__init__(grid, grid.combinations(exclusions))

    @property
    def kind(self) -> str:
        return next(iter(self._kinds))

    def scenarios(self) -> tuple[Scenario, ...]:
        sections = self.for_each(self._file.data, ("data",), self._section)
        methods: list[list[Method]] = [[] for _ in sections]
        labels: list[str] = []
        for label, given in self._file.methods.items():
            place = ("methods", label)
            check_label(label, place)
            as_typed = self.for_each(given, place, partial(self._methods, label))
            of_entry = self._on_their_data(as_typed, sections, place)
            labels += _new_labels(of_entry, labels, place)
            for in_scenario, own in zip(methods, of_entry, strict=True):
                in_scenario += own
        scenarios = []
        for number, levels in enumerate(self._combinations):
            scenarios.append(Scenario(number, levels, sections[number], tuple(methods[number])))
        return tuple(scenarios)

    def _check_factors(self, grid: Grid) -> None:
        file = self._file
        used = grid.factors_in(file.data, ("data",))
        used |= grid.factors_in(file.methods, ("methods",))
        used |= grid.factors_in([entry.settings for entry in file.measures], ("measures",))
        for name in grid.levels:
            if name not in used:
                advice = (
                    f"Write ${name} under data, methods or measures, or remove it. "
                    "Arithmetic with it goes in {formula: ...}."
                )
                raise Problem(("grid", name), f"nothing uses this factor. {advice}")
        for name in file.same_draws:
            if name not in grid.levels:
                raise Problem(("same_draws",), unknown("factor", name, grid.levels))

    def _section(self, given: Any, filling: FilledIn) -> DataSection:
        file = self._file
        shared = filling.keys_holding(set(file.same_draws), file.data)
        request = DataRequest(given, file.seed, self._calls.plugins.folder, shared, file.estimands)
        kind = DEFAULT_KIND
        if _has_generator(given):
            kind, request = self._with_generator(request)
        self._kinds.add(kind)
        if len(self._kinds) > 1:
            raise Problem(
                ("data",), "some scenarios are regressions and some are not. Make them two studies."
            )
        return find_kind(kind).read_data(request)

    def _with_generator(self, request: DataRequest) -> tuple[str, DataRequest]:
        """The kind of study that the generator is for, and the request with its call."""
        call, beside = self._calls.generator(request.given)
        deciding = {name: value for name, value in call.parameters.items() if name not in request.shared}
        defaults = self._calls.plugins[call.use].signature.defaults
        request = replace(
            request, given=beside, generator=call, identity=identity(call.use, deciding, defaults)
        )
        if TRUTH in beside:
            return KIND_WITH_TRUTH, request
        trial = self._trials.of_generator(call)
        outline = trial.outline
        if beside:  # such keys are checked against this scenario's own data
            outline = outline._replace(details=self._trials.of_call(call, thorough=True).outline.details)
        return trial.kind or DEFAULT_KIND, replace(request, outline=outline)

    def _generator_calls(self) -> list[Call]:
        def call_of(given: Any, _: FilledIn) -> Call | None:
            return self._calls.generator(given)[0] if _has_generator(given) else None

        return [call for call in self.for_each(self._file.data, ("data",), call_of) if call]

    def _methods(self, label: str, given: Any, _: FilledIn) -> list[Method]:
        try:
            return self._calls.methods(label, given, find_kind(self.kind))
        except Problem:
            # The method may be right, and only the kind of study unknown.
            self._trials.check_none_failed()
            raise

    def _on_their_data(
        self, methods: list[list[Method]], sections: list[DataSection], place: Place
    ) -> list[list[Method]]:
        """One entry's methods as they are called in each scenario. Scenarios that are alike share them."""
        kind = find_kind(self.kind)
        adapted: dict[tuple[object, ...], list[Method]] = {}
        for_scenarios = []
        for own, data in zip(methods, sections, strict=True):
            size = data.size if own[0].tuning else 0
            key = id(own), data.features, tuple(data.parts), size
            if key not in adapted:
                adapted[key] = [self._calls.with_data(method, data, kind, place) for method in own]
            for_scenarios.append(adapted[key])
        return for_scenarios


def _has_generator(given: Any) -> bool:
    return isinstance(given, dict) and "use" in given


def _new_labels(of_entry: list[list[Method]], earlier: list[str], place: Place) -> list[str]:
    """The labels of one entry's methods, which must be the same in every scenario and be new."""
    spellings = {tuple(method.label for method in own) for own in of_entry}
    if len(spellings) > 1:
        raise Problem(
            (*place, "gives"), "every scenario must have the same methods, so this takes no factor."
        )
    labels = list(spellings.pop())
    for label in labels:
        if label in earlier or labels.count(label) > 1:
            raise Problem(place, f"two methods are called '{label}'. Rename one.")
    return labels
