"""Progress on standard error: a bar in a terminal, and otherwise a line now and then for the log."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

log = logging.getLogger("simstudy")

_SECONDS_BETWEEN_LINES = 30


@contextmanager
def progress(total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each number of fits that has been stored."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield _Lines(total).advance
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("Fitting", total=total)
        yield lambda fits: bar.advance(task, fits)


class _Lines:
    def __init__(self, total: int) -> None:
        self._total = total
        self._done = 0
        self._last_line = monotonic()

    def advance(self, fits: int) -> None:
        self._done += fits
        if monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = monotonic()
            log.info(f"{self._done:,} of {self._total:,} fits done.")
