"""Runs a study: fits what is missing, in rounds where it has precision targets, and writes the outputs."""

import logging
import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from simstudy.analysis.summary import Summary
from simstudy.engine.executor import Executor, local_executor
from simstudy.engine.filling import begin, fill, missing_work
from simstudy.engine.measuring import compute_measures
from simstudy.engine.planning import Plan
from simstudy.errors import InputError
from simstudy.plugins.inspection import finish_inspecting
from simstudy.reporting.outputs import write_outputs
from simstudy.results import Results
from simstudy.study.loading import load_study
from simstudy.study.model import Study

log = logging.getLogger("simstudy")

StrPath = str | os.PathLike[str]


def run_study(
    study: StrPath | Mapping[str, Any],
    out: StrPath | None = None,
    *,
    jobs: int | None = None,
    replications: int | None = None,
    fresh: bool = False,
    retry_failed: bool = False,
    scheduler: str | None = None,
) -> Results:
    """Run a study, given as a file, a bundled name or a dict, into `out` (by default results/<name>).

    Only what `out` lacks is fitted, unless `fresh` asks for everything or `retry_failed` for the failed fits
    too. `jobs` defaults to every core, and `scheduler` is the address of a Dask cluster; neither changes a
    result. Raises `InputError` for a study that cannot be run.
    """
    plan = plan_study(study, out, replications)
    with _executor(plan.study, jobs, scheduler) as executor:
        begin(plan, range(1, plan.study.replications.max + 1), executor, fresh)
        summary = _run_rounds(plan, executor, retry_failed)
    write_outputs(summary, plan.store.folder)
    return Results(summary)


def run_shard(
    plan: Plan,
    shard: tuple[int, int],
    jobs: int | None,
    fresh: bool,
    retry_failed: bool,
    scheduler: str | None,
) -> None:
    """Shard I of K stores replications I, I + K, I + 2K and so on, and writes no outputs."""
    if plan.study.replications.mcse:
        raise InputError("--shard cannot be combined with precision targets. Give --replications a number.")
    share = range(shard[0], plan.study.replications.max + 1, shard[1])
    with _executor(plan.study, jobs, scheduler) as executor:
        begin(plan, share, executor, fresh)
        works, sentence = missing_work(plan, dict.fromkeys(plan.targets, share), retry_failed)
        log.info(sentence)
        fill(plan, works, executor)


def plan_study(source: StrPath | Mapping[str, Any], out: StrPath | None, replications: int | None) -> Plan:
    try:
        study = load_study(source, replications)
        return Plan(study, Path("results", study.name) if out is None else Path(out).expanduser())
    finally:
        finish_inspecting()


def planned_counts(summary: Summary) -> list[int]:
    return [summary.planned(scenario) for scenario in summary.study.scenarios]


def wanted_replications(plan: Plan, counts: list[int]) -> dict[str, range]:
    """By cell, from a count for each scenario. Scenarios may share a cell and yet need different counts."""
    most: dict[str, int] = {}
    for scenario, count in zip(plan.study.scenarios, counts, strict=True):
        for method in scenario.methods:
            path = plan.store.manifest.cell_path(scenario, method)
            most[path] = max(most.get(path, 0), count)
    return {path: range(1, count + 1) for path, count in most.items()}


def _run_rounds(plan: Plan, executor: Executor, retry_failed: bool) -> Summary:
    """Which rounds there are depends on the fits alone, so a resumed study has the same as a fresh one."""
    if plan.study.replications.mcse:
        compute_measures(plan, executor)  # a target may be set on a measure that is new
    first = True
    while True:
        summary = Summary(plan.store)
        wanted = wanted_replications(plan, planned_counts(summary))
        works, sentence = missing_work(plan, wanted, retry_failed and first)
        if not works and not first:
            return summary
        log.info(sentence if first else f"Next round. {sentence}")
        fill(plan, works, executor)
        compute_measures(plan, executor)
        first = False


def _executor(study: Study, jobs: int | None, scheduler: str | None) -> AbstractContextManager[Executor]:
    if scheduler is None:
        return local_executor(study, jobs)
    from simstudy.engine.cluster import cluster_executor

    return cluster_executor(scheduler)
