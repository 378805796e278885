"""Brings a store up to what a study asks for."""

import logging
import time

from simstudy.engine.backlog import perform
from simstudy.engine.executor import Executor
from simstudy.engine.planning import Plan, compile_for
from simstudy.engine.probing import check_draws
from simstudy.engine.progress import progress
from simstudy.engine.staleness import explain_stale, note_upgrades
from simstudy.engine.work import Work

log = logging.getLogger("simstudy")


def begin(plan: Plan, replications: range, executor: Executor, fresh: bool) -> None:
    """Claim the folder for this study, unless what it holds of these replications could not be drawn now."""
    store = plan.store
    stale = list(explain_stale(plan))
    if fresh:
        stamp = _new_stamp(plan)
        for cell in store.cells():
            cell.void(replications, stamp)
    else:
        check_draws(plan, replications, executor)
        for line in (*stale, *note_upgrades(plan)):
            log.warning(line)
    store.set_aside_damaged()
    store.manifest.write(store.folder)


def missing_work(plan: Plan, wanted: dict[str, range], retry_failed: bool = False) -> tuple[list[Work], str]:
    """What the store lacks of the replications wanted of each cell, and a sentence that says how much."""
    works = plan.works(
        lambda target: target.cell.missing(wanted.get(target.path, range(1, 1)), or_failed=retry_failed)
    )
    fits, total = sum(map(len, works)), sum(map(len, wanted.values()))
    retried = sum(
        plan.targets[method.cell].cell.timed_out_sooner(work.replications)
        for work in works
        for method in work.methods
    )
    note = f", of which {retried:,} timed out before" if retried else ""
    return works, f"{total:,} fits: {total - fits:,} reused, {fits:,} to compute{note}."


def fill(plan: Plan, works: list[Work], executor: Executor) -> None:
    if not executor.remote:
        compile_for(works)
    stamp = _new_stamp(plan)
    with progress(sum(map(len, works))) as advance:
        for fitted in perform(works, executor):
            for method, rows in zip(fitted.work.methods, fitted.rows, strict=True):
                if rows:
                    plan.targets[method.cell].cell.add(rows, stamp, fitted.versions)
            advance(len(fitted))


def _new_stamp(plan: Plan) -> int:
    """Later than all that is stored, even if another machine's clock runs ahead of this one."""
    return max(time.time_ns(), *(cell.latest_stamp() + 1 for cell in plan.store.cells()))
