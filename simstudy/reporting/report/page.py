"""The report and the figures of a stored study."""

import base64
import math

import jinja2
from markupsafe import Markup

from simstudy.analysis.selection import study_selections
from simstudy.analysis.summary import Summary
from simstudy.errors import counted
from simstudy.reporting.figures.drawing import DrawnFigure, draw_figures
from simstudy.reporting.formats import render
from simstudy.reporting.published import comparison_table
from simstudy.reporting.report.design import data_parts, factor_words, method_parts
from simstudy.reporting.tables import build_table
from simstudy.reporting.troubles import find_troubles
from simstudy.reporting.words import Glossary, has_or_have, is_or_are
from simstudy.store.manifest import library_versions
from simstudy.study.kinds import find_kind


def report_files(summary: Summary) -> dict[str, bytes]:
    """The content of each figure and of the page, by their paths in the results folder. The page is last."""
    figures = draw_figures(summary)
    files = {}
    for figure in figures:
        files[f"figures/{figure.name}.pdf"] = figure.pdf
        files[f"figures/{figure.name}.png"] = figure.png
    return files | {"report.html": _render(summary, figures).encode()}


def _render(summary: Summary, figures: list[DrawnFigure]) -> str:
    study = summary.study
    tables = [build_table(selection, name) for name, selection in study_selections(summary).items()]
    if study.published:
        tables.append(comparison_table(summary))
    description = find_kind(study.kind).describe(study.sections)
    one_of_each_family = {measure.family: measure for measure in summary.expand(study.measures)}
    combinations = math.prod(map(len, study.factors.values()))
    return _template().render(
        study=study,
        words=Glossary(study),
        factors=factor_words(study),
        excluded=combinations - len(study.scenarios),
        progress=_progress(summary),
        data_parts=data_parts(study, description),
        method_parts=method_parts(study),
        tables=[Markup(render(table, "html")) for table in tables],
        figures=figures,
        model=description.model,
        estimands=description.estimands,
        outdated=summary.outdated,
        measures=one_of_each_family.values(),
        troubles=find_troubles(summary),
        versions=summary.store.versions(summary.store.current.counted) or library_versions(),
    )


def _progress(summary: Summary) -> dict[str, int]:
    tallies = summary.tallies
    stored = [tally.stored for tally in tallies]
    return {
        "planned": sum(tally.planned for tally in tallies),
        "finished": sum(tally.planned - tally.to_do for tally in tallies),
        "discarded": sum(tally.discarded for tally in tallies),
        "failed": sum(tally.failed for tally in tallies),
        "stored": sum(stored),
        "fewest": min(stored),
        "most": max(stored),
    }


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["thousands"] = "{:,}".format
    environment.filters["counted"] = counted
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.globals.update(is_or_are=is_or_are, has_or_have=has_or_have)
    return environment.get_template("page.html")
