"""From a study file, a bundled name or a dict to a resolved `Study`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from simstudy.errors import InputError, suggestion
from simstudy.plugins.dependencies import digest_now, relative
from simstudy.plugins.describe import Plugins
from simstudy.plugins.packages import imported_packages
from simstudy.records.keys import content_key
from simstudy.records.measure import OwnStatistic
from simstudy.study.bundled import find_study
from simstudy.study.calls import Calls
from simstudy.study.discard import check_discard
from simstudy.study.document import Document, document_of, read_document
from simstudy.study.estimates import ESTIMATES, EstimatesReader, refuse_keys_beside_estimates
from simstudy.study.figures import lay_out_figure
from simstudy.study.formulas import formula_text
from simstudy.study.grid import FilledIn, Grid
from simstudy.study.measure_entries import BY_SCENARIO, TYPED, is_own, with_measures
from simstudy.study.measures import find_measure
from simstudy.study.model import MEASURE, METHOD, Replications, Scenario, Study
from simstudy.study.problems import Place, Problem, under
from simstudy.study.published import read_published
from simstudy.study.quantities import named_quantities
from simstudy.study.scalars import spelling
from simstudy.study.scenarios import Combinations, ScenarioReader
from simstudy.study.schema import MeasureSpec, Precision, Scaling, StudyFile
from simstudy.study.tables import find_shown_measure, lay_out_table
from simstudy.study.validation import validate

StudySource = str | os.PathLike[str] | Mapping[str, Any]

STUDY_FILE = "study"
"""Among a study's `inputs`: the parts of its file that decide its numbers."""

_DECIDING_KEYS = ("seed", "grid", "exclude", "same_draws", "data", "estimands", "methods", "measures")


def load_study(source: StudySource, replications: int | None = None) -> Study:
    """The study alone. See `load_with_plugins`."""
    return load_with_plugins(source, replications)[0]


def load_with_plugins(source: StudySource, replications: int | None = None) -> tuple[Study, Plugins]:
    """Read and check a study, or raise an `InputError` that names the file, the line and the likely fix.

    Args:
        source: A study file, the name of a bundled study, or a dict. The plug-ins of a dict are relative to
            the working directory.
        replications: Replaces what the study says.
    """
    if isinstance(source, Mapping):
        document = document_of(source)
        folder = Path.cwd()
        file_name = ""
    else:
        path = find_study(source)
        document = read_document(path)
        folder = path.absolute().parent.resolve()
        file_name = path.name
    _complete(document, file_name, replications)
    plugins = Plugins(str(folder), document.objects)
    try:
        return _read_study(document, plugins, file_name), plugins
    except Problem as problem:
        raise document.error(problem) from None
    finally:
        plugins.close()


def digest_content(content: Any) -> str:
    """A digest of the parts of a study file that decide its numbers."""
    if not isinstance(content, dict):
        return content_key(None)
    deciding = [content.get(key) for key in _DECIDING_KEYS]
    deciding += [content[key] for key in ("discard", ESTIMATES) if content.get(key)]
    return content_key(deciding)


def _complete(document: Document, file_name: str, replications: int | None) -> None:
    """Give the document its name, and the number of replications that was asked for."""
    content = document.content
    if not isinstance(content, dict):
        raise InputError(f"{document.source}: this is not a study, which has data, methods and replications.")
    if content.get("name") is None:
        content["name"] = Path(file_name).stem or "study"
    else:
        content["name"] = document.unquoted.get(("name",), content["name"])
    if replications is not None:
        content["replications"] = replications
        document.lines.pop(("replications",), None)


def _read_study(document: Document, plugins: Plugins, file_name: str) -> Study:
    if document.content.get(ESTIMATES) is not None:
        refuse_keys_beside_estimates(document.content)
    file = validate(StudyFile, document.content)
    calls = Calls(document, plugins)
    reader: EstimatesReader | ScenarioReader
    if file.estimates:
        reader = EstimatesReader(file.estimates, document, plugins.folder)
    else:
        reader = ScenarioReader(file, Grid(document, file.grid, file.data), calls)
    scenarios = reader.scenarios()
    entries = [_measure_entry(spec, ("measures", at), reader, calls) for at, spec in enumerate(file.measures)]
    study = Study(
        name=file.name,
        kind=reader.kind,
        seed=file.seed,
        replications=_replications(file.replications, scenarios),
        factors=reader.grid.values,
        spaced=tuple(reader.grid.spaced),
        scenarios=scenarios,
        folder=plugins.folder,
        file=file_name,
        content=None if file_name else document.content,
        measure_entries=entries,
        discard=file.discard or "",
        timeout=file.timeout,
        aims=file.aims.strip(),
        defaults=calls.defaults,
        asks=calls.asks,
        **file.model_dump(mode="json", include={"tables", "labels", "figures"}, exclude_defaults=True),
    )
    study = with_measures(study)
    check_discard(study)
    _check_targets(study)
    _check_outputs(file, study)
    _check_labels(study)
    published = read_published(file.published, study, document) if file.published else {}
    return replace(study, inputs=_inputs(study, document, plugins), published=published)


def _replications(given: int | Precision, scenarios: tuple[Scenario, ...]) -> Replications:
    in_file = [scenario.data.replications for scenario in scenarios]
    if any(in_file):
        return Replications(min(in_file), max(in_file))
    if isinstance(given, Precision):
        return Replications(given.min, given.max, given.mcse)
    return Replications(given, given)


def _measure_entry(spec: MeasureSpec, place: Place, reader: Combinations, calls: Calls) -> dict[str, Any]:
    """The entry as plain data, with its factors and formulas filled in."""
    if (spec.of is None) == (spec.use is None):
        raise Problem(place, "say what is measured, as in {name: worst, of: me, statistic: max}.")
    of = spec.of or spec.use or ""
    entry = spec.model_dump(include={"name", "statistic", "better", "relative_to"}, exclude_none=True)
    entry["of"] = calls.measure(of, place) if is_own(of) else of
    if isinstance(spec.statistic, str) and is_own(spec.statistic):
        entry["statistic"] = calls.statistic(spec.statistic, (*place, "statistic"))
    by_scenario = reader.for_each(spec.settings, place, partial(_settings, entry["of"], place, calls))
    first = by_scenario[0]
    varying = [key for key, value in first.items() if any(own[key] != value for own in by_scenario)]
    if varying:
        entry[BY_SCENARIO] = [{key: own[key] for key in varying} for own in by_scenario]
        entry[TYPED] = {key: _as_typed(spec.settings[key]) for key in varying}
    return entry | first


def _settings(of: str, place: Place, calls: Calls, given: dict[str, Any], _: FilledIn) -> dict[str, Any]:
    """A measure's parameters and its `times`, in one scenario."""
    parameters = {key: value for key, value in given.items() if key != "times"}
    if is_own(of):
        parameters = calls.measure_parameters(of, parameters, place)
    if "times" not in given:
        return parameters
    return parameters | {"times": validate(Scaling, {"times": given["times"]}, place).times}


def _as_typed(value: Any) -> str:
    return formula_text(value) or spelling(value).removeprefix("$")


def _inputs(study: Study, document: Document, plugins: Plugins) -> dict[str, str]:
    """What the numbers depend on, besides all that the stored fits do."""
    names = set()
    for typed in {options["file"] for section in study.sections for options in section.files.values()}:
        path = Path(study.folder, Path(typed).expanduser())
        names.add(f"file {relative(str(path), study.folder)}")
    for measure in study.measures:
        if isinstance(measure.statistic, OwnStatistic):
            plugin = plugins[measure.statistic.use]
            names |= {f"code {path}" for path in plugin.snapshot}
            if plugin.language == "python":
                names |= imported_packages(plugin).keys()
    inputs = {name: digest_now(name, study.folder, {}) for name in sorted(names)}
    return inputs | {STUDY_FILE: digest_content(document.content)}


def _check_targets(study: Study) -> None:
    for name in study.replications.mcse:
        place = ("replications", "mcse", name)
        try:
            measure = find_shown_measure(study, name)
        except InputError as error:
            raise Problem(place, str(error)) from None
        if measure.statistic == "max":
            raise Problem(place, "a maximum has no Monte Carlo error, so it cannot have a target.")


def _check_outputs(file: StudyFile, study: Study) -> None:
    for name, table in file.tables.items():
        with under("tables", name):
            lay_out_table(study, table)
    for name, figure in file.figures.items():
        with under("figures", name):
            lay_out_figure(study, figure)


def _check_labels(study: Study) -> None:
    known = [study.name, METHOD, MEASURE, *study.method_labels]
    for factor, levels in study.factors.items():
        known += [factor, *levels]
    for measure in study.measures:
        known += [measure.name, measure.quantity.heading]
    for name, quantity in named_quantities(study).items():
        known += [name, quantity.heading]
    known += [*study.sections[0].estimands, *study.sections[0].names]
    for name in study.labels:
        if name not in known and not _is_measure(study, name.partition("[")[0]):
            message = f"no factor, level, method or measure is called '{name}'.{suggestion(name, known)}"
            raise Problem(("labels", name), message)


def _is_measure(study: Study, name: str) -> bool:
    try:
        find_measure(study, name)
    except InputError:
        return False
    return True
