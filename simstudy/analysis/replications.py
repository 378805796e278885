"""The columns of `Results.replications`: one entry for each stored fit."""

from dataclasses import replace
from typing import Any

import numpy as np

from simstudy.analysis.summary import Summary
from simstudy.records import Floats, Integers
from simstudy.records.batch import OK, STATUSES, Batch, decode_extras
from simstudy.records.measure import Derived, Measure
from simstudy.study.measures import builtin_measure, find_builtin, for_scenarios
from simstudy.study.model import Study
from simstudy.study.quantities import offer_for, refusal

FIT_COLUMNS = ("replication", "status", "message", "warnings", "converged", "seconds")


def replication_columns(summary: Summary, with_vectors: bool) -> dict[str, Any]:
    """The factors and `method`, what happened in each fit, and its value of each measure.

    Args:
        summary: The stored fits.
        with_vectors: Whether to add columns that hold a vector for each fit, such as its slopes.
    """
    study = summary.study
    fits = summary.fits
    of_cells = [
        summary.lines(scenario, method) for scenario in study.scenarios for method in study.method_labels
    ]
    lines = np.concatenate(of_cells)
    columns = {}
    for factor in study.factors:
        levels = [study.level_value(factor, scenario.levels[factor]) for scenario in study.scenarios]
        columns[factor] = np.array(levels, object)[fits.scenario[lines]]
    columns["method"] = np.array(study.method_labels, object)[fits.method[lines]]
    if not len(lines):
        return {name: [] for name in (*columns, *FIT_COLUMNS)}
    of_fits = _fit_columns(summary, lines, with_vectors)
    for name, measure in _per_fit_measures(summary).items():
        if name in of_fits:
            name += "_measure"
        of_fits[name] = _values(summary, measure, of_cells)
    for name, values in of_fits.items():
        if name in columns:
            name += "_fit"
        columns[name] = values
    return columns


def _fit_columns(summary: Summary, lines: Integers, with_vectors: bool) -> dict[str, Any]:
    fits = summary.fits
    columns = {
        "replication": fits.replication[lines].astype(np.int64),
        "status": np.array(STATUSES, object)[fits.status[lines]],
    }
    for places, whole in fits.batches(lines):
        for rows, batch in whole.by_width():
            of_batch = _of_every_fit(batch) | offer_for(summary.study).fit_columns(batch, with_vectors)
            for name, values in of_batch.items():
                dtype = values.dtype if isinstance(values, np.ndarray) else object
                if name not in columns:
                    columns[name] = np.empty(len(lines), dtype)
                columns[name][places[rows]] = np.fromiter(values, dtype)
    if summary.study.is_imported:  # the file tells nothing of these
        columns = {name: own for name, own in columns.items() if name not in ("converged", "seconds")}
    if summary.study.discard:
        columns["discarded"] = summary.quantities.discarded[lines]
    return columns


def _of_every_fit(batch: Batch) -> dict[str, Any]:
    return {
        "message": batch.texts("message"),
        "warnings": batch.texts("warnings"),
        "converged": (batch.numbers("converged") > 0) & (batch.numbers("status") == OK),
        "seconds": batch.numbers("seconds"),
        "extras": [decode_extras(text) for text in batch.texts("extras")],
    }


def _per_fit_measures(summary: Summary) -> dict[str, Measure]:
    """By the names of their columns. Measures that differ only in their statistic share one column."""
    study = summary.study
    estimates = [find_builtin(study, name) for name in offer_for(study).per_fit]
    estimates = [measure for measure in estimates if not refusal(study, measure.quantity)]
    of_estimands = [measure for measure in summary.expand(estimates) if measure.component]
    builtin_names = {measure.of for measure in [*of_estimands, *study.measures]}
    named: dict[str, Measure] = {}
    for each in of_estimands + summary.expand(study.measures):
        measure = _numerator(study, each) if each.is_ratio else each
        if measure is None:
            continue
        if measure.is_own or measure.has_own_name:
            name = measure.family
            if name in builtin_names:
                name += "_measure"
        elif measure.of in FIT_COLUMNS:
            continue
        else:
            name = measure.of
        if measure.component is not None:
            name += f"[{measure.component}]"
        named.setdefault(name, measure)
    return named


def _numerator(study: Study, ratio: Measure) -> Measure | None:
    """No fit has a value of a ratio of measures. This is the built-in measure that it divides, if any."""
    if ratio.is_own or ratio.quantity.divisor or ratio.quantity.needs_reference:
        return None
    builtin = builtin_measure(study, ratio.of)
    if builtin is None:
        return None
    builtin = replace(for_scenarios(study, builtin), component=ratio.component)
    return builtin if builtin.source == ratio.source else None


def _values(summary: Summary, measure: Measure, of_cells: list[Integers]) -> Floats:
    """A discarded fit keeps its own numbers, so that one can see why it was discarded."""
    fits = summary.fits
    is_as_stored = measure.relative_to is None and not isinstance(measure.quantity.compute, Derived)
    if is_as_stored:
        lines = np.concatenate(of_cells)
        times = np.array([measure.at(scenario.number).times for scenario in summary.study.scenarios])
        quantities = summary.quantities
        rests_on_another = quantities.left_out(measure) & ~quantities.discarded
        stored = np.where(rests_on_another, np.nan, quantities.column(measure))[lines]
        return stored.astype(np.float64) * times[fits.scenario[lines]]
    values = []
    for lines in filter(len, of_cells):
        scenario = summary.study.scenarios[fits.scenario[lines[0]]]
        method = summary.study.method_labels[fits.method[lines[0]]]
        values.append(summary.values(scenario, method, measure)[fits.replication[lines] - 1])
    return np.concatenate(values)
