"""From a study file, a bundled name or a dict to a resolved `Study`."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from simstudy.errors import InputError, suggestion, unknown
from simstudy.plugins.dependencies import digest_now, relative
from simstudy.plugins.describe import Plugins
from simstudy.records.keys import content_key
from simstudy.study.bundled import find_study
from simstudy.study.calls import Calls, identity
from simstudy.study.document import Document, document_of, read_document
from simstudy.study.figures import lay_out_figure
from simstudy.study.grid import EXCLUDE, Combination, FilledIn, Grid, listed
from simstudy.study.kinds import DEFAULT_KIND, find_kind
from simstudy.study.measures import (
    builtin_measure,
    find_measure,
    is_own,
    quantities,
    with_measures,
)
from simstudy.study.model import (
    MEASURE,
    METHOD,
    DataRequest,
    DataSection,
    Method,
    Replications,
    Scenario,
    Study,
)
from simstudy.study.problems import Place, Problem, UnknownKey, check_label, under
from simstudy.study.published import read_published
from simstudy.study.schema import MeasureSpec, Precision, StudyFile
from simstudy.study.tables import lay_out_table
from simstudy.study.trial import outline_generator
from simstudy.study.validation import validate

Resolved = TypeVar("Resolved")
StudySource = str | os.PathLike[str] | Mapping[str, Any]

STUDY_FILE = "study"
"""Among a study's `inputs`: the parts of its file that decide its numbers."""


def load_study(source: StudySource, replications: int | None = None) -> Study:
    return load_with_plugins(source, replications)[0]


def load_with_plugins(source: StudySource, replications: int | None = None) -> tuple[Study, Plugins]:
    """Read and check a study, or raise an `InputError` that names the file, the line and the likely fix.

    `replications` replaces what the study says. The plug-ins of a dict are relative to the working directory.
    """
    if isinstance(source, Mapping):
        document, folder, file = document_of(source), Path.cwd(), ""
    else:
        path = find_study(source)
        document, folder, file = read_document(path), path.absolute().parent.resolve(), path.name
    content = document.content
    if not isinstance(content, dict):
        raise InputError(f"{document.source}: this is not a study, which has data, methods and replications.")
    name = Path(file).stem if file else "study"
    content["name"] = (
        name if content.get("name") is None else document.unquoted.get(("name",), content["name"])
    )
    if replications is not None:
        content["replications"] = replications
        document.lines.pop(("replications",), None)
    plugins = Plugins(str(folder), document.objects)
    try:
        return _Resolver(document, plugins).study(file), plugins
    except Problem as problem:
        raise document.error(problem) from None
    finally:
        plugins.close()


def digest_content(content: Any) -> str:
    keys = ("seed", "grid", "exclude", "same_draws", "data", "estimands", "methods", "measures")
    return content_key([content.get(key) for key in keys] if isinstance(content, dict) else None)


class _Resolver:
    def __init__(self, document: Document, plugins: Plugins) -> None:
        self._document, self._folder = document, plugins.folder
        self._file = validate(StudyFile, document.content)
        self._grid, self._calls = Grid(document, self._file.grid, self._file.data), Calls(document, plugins)
        self._kind: str | None = None
        self._outlines: dict[tuple[str, str], tuple[str, dict[str, Any]]] = {}

    def study(self, file_name: str) -> Study:
        file, scenarios = self._file, self._scenarios()
        given = file.replications
        study = Study(
            name=file.name,
            kind=self._kind or DEFAULT_KIND,
            seed=file.seed,
            replications=Replications(given.min, given.max, given.mcse)
            if isinstance(given, Precision)
            else Replications(given, given),
            factors=self._grid.values,
            spaced=tuple(self._grid.spaced),
            scenarios=scenarios,
            folder=self._folder,
            file=file_name,
            content=None if file_name else self._document.content,
            measure_entries=[self._measure_entry(entry, index) for index, entry in enumerate(file.measures)],
            timeout=file.timeout,
            aims=file.aims.strip(),
            defaults=self._calls.defaults,
            asks=self._calls.asks,
            **file.model_dump(mode="json", include={"tables", "labels", "figures"}, exclude_defaults=True),
        )
        study = with_measures(study)
        _check_targets(study)
        _check_outputs(file, study)
        published = read_published(file.published, study, self._document) if file.published else {}
        return replace(study, inputs=self._inputs(study), published=published)

    def _inputs(self, study: Study) -> dict[str, str]:
        paths = {options["file"] for section in study.sections for options in section.files.values()}
        names = [
            f"file {relative(str(Path(self._folder, Path(path).expanduser())), self._folder)}"
            for path in sorted(paths)
        ]
        return {name: digest_now(name, self._folder, {}) for name in names} | {
            STUDY_FILE: digest_content(self._document.content)
        }

    def _scenarios(self) -> tuple[Scenario, ...]:
        file, grid = self._file, self._grid
        self._check_factors()
        exclusions = listed(file.exclude or [], (EXCLUDE,)) + listed(
            file.grid.get(EXCLUDE) or [], ("grid", EXCLUDE)
        )
        combinations = grid.combinations(exclusions)
        sections = self._for_each(combinations, file.data, ("data",), self._section)
        kind, columns = find_kind(self._kind or DEFAULT_KIND), list[list[Method]]()
        for label, given in file.methods.items():
            check_label(label, ("methods", label))
            resolve = partial(self._method, label)
            methods, adapted = self._for_each(combinations, given, ("methods", label), resolve), {}
            columns.append([])
            for method, data in zip(methods, sections, strict=True):
                key = id(method), data.features, *data.parts, method.tuning and data.size
                if key not in adapted:
                    adapted[key] = self._calls.with_data(method, data, kind)
                columns[-1].append(adapted[key])
        rows = zip(combinations, sections, zip(*columns, strict=True), strict=True)
        return tuple(Scenario(number, *row) for number, row in enumerate(rows))

    def _method(self, label: str, given: Any, _: FilledIn) -> Method:
        try:
            return self._calls.method(label, given, find_kind(self._kind or DEFAULT_KIND))
        except Problem:  # perhaps only because the kind of study is not known
            for (use, _key), (_kind, outline) in self._outlines.items():
                if "failure" in outline:
                    raise Problem(
                        ("data", "use"), f"{use} failed in every trial draw: {outline['failure']}"
                    ) from None
            raise

    def _section(self, given: Any, filling: FilledIn) -> DataSection:
        shared = filling.keys_holding(set(self._file.same_draws), self._file.data)
        request = DataRequest(given, self._file.seed, self._folder, shared, self._file.estimands)
        kind = DEFAULT_KIND
        if isinstance(given, dict) and "use" in given:
            call, beside = self._calls.generator(given)
            # Keys beside a generator are checked against a draw with its own parameters.
            trial = call.use, call.key if beside else ""
            if trial not in self._outlines:
                self._outlines[trial] = outline_generator(self._calls.plugins, call)
            kind, outline = self._outlines[trial]
            deciding = {name: value for name, value in call.parameters.items() if name not in shared}
            drawn_by = identity(call.use, deciding, self._calls.plugins[call.use].signature.defaults)
            request = replace(request, given=beside, generator=call, identity=drawn_by, outline=outline)
        if self._kind not in (None, kind):
            raise Problem(
                ("data",), "some scenarios are regressions and some are not. Make them two studies."
            )
        self._kind = kind
        return find_kind(kind).read_data(request)

    def _check_factors(self) -> None:
        file, grid = self._file, self._grid
        used = grid.factors_in(file.data, ("data",)) | grid.factors_in(file.methods, ("methods",))
        for name in grid.levels:
            if name not in used:
                raise Problem(
                    ("grid", name),
                    f"nothing uses this factor. Write ${name} under data or methods, or remove it.",
                )
        for name in file.same_draws:
            if name not in grid.levels:
                raise Problem(("same_draws",), unknown("factor", name, grid.levels))

    def _for_each(
        self,
        combinations: list[Combination],
        given: Any,
        place: Place,
        resolve: Callable[[Any, FilledIn], Resolved],
    ) -> list[Resolved]:
        """Resolve a part of the file for every combination, but only once for those that fill it in alike."""
        used = self._grid.factors_in(given, place)
        relevant = [tuple(item for item in levels.items() if item[0] in used) for levels in combinations]
        resolved = {}
        for levels in dict.fromkeys(relevant):
            filling = FilledIn(self._grid, dict(levels))
            try:
                resolved[levels] = resolve(filling.fill(given, place), filling)
            except Problem as problem:
                where = f" (Where {', '.join(' = '.join(level) for level in levels)}.)" if levels else ""
                typed = filling.origin(problem.place)
                if isinstance(problem, UnknownKey):
                    typed = (*filling.origin(problem.place[:-1]), problem.place[-1])
                raise Problem(typed, problem.message + where) from None
        return [resolved[levels] for levels in relevant]

    def _measure_entry(self, spec: MeasureSpec, index: int) -> dict[str, Any]:
        place, typed = ("measures", index), spec.model_extra or {}
        if (spec.of is None) == (spec.use is None):
            raise Problem(place, "say what is measured, as in {name: worst, of: me, statistic: max}.")
        of = spec.of or spec.use or ""
        if is_own(of):
            of, typed = self._calls.measure(of, typed, place)
        return {"of": of} | spec.model_dump(exclude={"of", "use", *typed}, exclude_none=True) | typed


def _check_targets(study: Study) -> None:
    names = [measure.name for measure in study.measures]
    for name in study.replications.mcse:
        place = ("replications", "mcse", name)
        if name not in names and name.partition("[")[0] not in names:
            raise Problem(
                place, f"{unknown('measure', name, names)} Any other must be listed under measures too."
            )
        try:
            if find_measure(study, name).statistic == "max":
                raise InputError("a maximum has no Monte Carlo error, so it cannot have a target.")
        except InputError as error:
            raise Problem(place, str(error)) from None


def _check_outputs(file: StudyFile, study: Study) -> None:
    for name, table in file.tables.items():
        with under("tables", name):
            lay_out_table(study, table)
    for name, figure in file.figures.items():
        with under("figures", name):
            lay_out_figure(study, figure)
    known = [study.name, METHOD, MEASURE, *study.method_labels, *(measure.name for measure in study.measures)]
    known += [name for factor, levels in study.factors.items() for name in (factor, *levels)]
    known += [name for name, quantity in quantities(study).items() for name in (name, quantity.heading)]
    known += [measure.group for measure in study.measures] + [
        *study.sections[0].estimands,
        *study.sections[0].names,
    ]
    for name in study.labels:
        if name not in known and name.partition("[")[0] not in known and not builtin_measure(study, name):
            message = f"no factor, level, method or measure is called '{name}'.{suggestion(name, known)}"
            raise Problem(("labels", name), message)
