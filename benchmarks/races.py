"""One job on one problem, against each of its peers."""

import math
from collections.abc import Iterator

import numpy as np

from benchmarks.jobs import Job, PythonPeer, RPeer, absolute_loss
from benchmarks.problems import Problem
from benchmarks.r_peers import RSession, r_version
from benchmarks.timing import Timing, time_fits, verdict

LEAST_CAP = 2.0
CAP_MARGIN = 1.2
OBJECTIVE_TOLERANCE = 1e-9
METHOD = (
    f"A peer is stopped after {LEAST_CAP:g} s, or once it has taken {CAP_MARGIN:g} times what the target "
    "asks if that is later; its ratio is then a lower bound. For plain LAD, accuracy is the excess of the "
    "objective over the better of the two, and a target is met only where ours has none. Otherwise it is "
    "model error as a multiple of the oracle's, then in how many data sets exactly the true variables were "
    "selected."
)


def race(job: Job, problem: Problem, r: RSession) -> Iterator[dict[str, str]]:
    ours = time_fits(job.fitter(problem), problem)
    for peer in job.peers:
        target = peer.target(problem.n)
        cap = max(LEAST_CAP / len(problem.samples), CAP_MARGIN * target * ours.seconds if ours.fits else 0)
        name, theirs = _time_peer(peer, problem, cap, r)
        ratio = theirs.seconds / ours.seconds
        our_accuracy, their_accuracy, accurate = _accuracies(job, problem, ours, theirs)
        judged = not (theirs.failure or ours.failure)
        undecided = accurate and not theirs.fits and ratio < target
        yield {
            "n x d": problem.size,
            "data": problem.kind,
            "ours": str(ours),
            "peer": name,
            "its time": str(theirs),
            "ratio": f"{'' if theirs.fits else '> '}{math.floor(ratio * 10) / 10}x" if judged else "",
            "target": f"{target:g}x",
            "result": verdict(accurate and ratio >= target) if judged and not undecided else "not judged",
            "our accuracy": our_accuracy,
            "its accuracy": their_accuracy,
        }


def _time_peer(peer: RPeer | PythonPeer, problem: Problem, cap: float, r: RSession) -> tuple[str, Timing]:
    if isinstance(peer, PythonPeer):
        return peer.name, time_fits(peer.fitter, problem, cap)
    if not r_version(peer.package):
        return peer.name, Timing(math.inf, failure="skipped")
    timings = {}
    for fitter in peer.fitters:
        timings[fitter] = timing = r.time_fits(fitter, problem, cap)
        if timing.fits:  # only the fastest counts, so a slower one need not finish
            cap = min(cap, max(0.1, 1.5 * timing.seconds))
    best = min(timings, key=lambda fitter: (not timings[fitter].fits, timings[fitter].seconds))
    named = len(timings) > 1 and timings[best].fits
    return f"{peer.name} {best.rpartition('_')[2]}" if named else peer.name, timings[best]


def _accuracies(job: Job, problem: Problem, ours: Timing, theirs: Timing) -> tuple[str, str, bool]:
    """Ours and theirs in words, and whether ours is good enough for its time to count."""
    sound = bool(ours.fits) and all(fit.converged for fit in ours.fits)
    if job.same_objective:
        losses = [absolute_loss(problem.samples, t.fits) if t.fits else math.inf for t in (ours, theirs)]
        excess = [loss / min(losses) - 1 for loss in losses]
        mine, other = (f"+{value:.0e}" if value > 1e-12 else "+0" for value in excess)
        mine, other = (mine, other) if theirs.fits else ("", "")
        sound = sound and excess[0] <= OBJECTIVE_TOLERANCE
    else:
        mine, other = accuracy(problem, ours), accuracy(problem, theirs)
    return mine if all(fit.converged for fit in ours.fits) else f"{mine} not converged", other, sound


def accuracy(problem: Problem, timing: Timing) -> str:
    if not timing.fits:
        return ""
    pairs = list(zip(problem.samples, timing.fits, strict=True))
    error = sum(sample.error(fit.coef) for sample, fit in pairs) / sum(s.oracle_error() for s, _ in pairs)
    exact = sum(np.array_equal(fit.coef != 0, sample.beta != 0) for sample, fit in pairs)
    return f"{error:,.2f}, {exact}/{len(pairs)}"
