"""The child processes of one machine, lent to the threads that run tasks."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from time import monotonic

from simstudy.errors import InputError
from simstudy.plugins.process import Child, Died, new_child

WarmUp = Callable[[Child], None]

_MOST_IDLE_IN_OTHER_GROUPS = 4
_POLL_SECONDS = 0.05


class Closed(Exception):
    """The run is over, and whatever a task was doing no longer counts."""


class Pool:
    """Children, each of which serves one group of works for life.

    They start in the background, and a thread takes whichever is ready first, so that a slow start holds up
    no work.

    Args:
        patience: A group gets a second child only after its first has been ready for so many seconds.
    """

    def __init__(self, patience: float = 0.0) -> None:
        self._patience = patience
        self._changed = threading.Condition()
        self._group_of: dict[Child, str] = {}
        self._idle: list[Child] = []
        self._waiting: Counter[str] = Counter()
        self._starting: Counter[str] = Counter()
        self._first_ready: dict[str, float] = {}
        self._is_closed = False

    @contextmanager
    def borrow(self, group: str, warm_up: WarmUp) -> Iterator[Child]:
        """A child of this group. A new one is first given to `warm_up`, and a dead one is not lent again."""
        child = self._acquire(group, warm_up)
        try:
            yield child
        except BaseException:
            child.kill()  # it may be in the middle of a call
            raise
        finally:
            with self._changed:
                if child.is_killed:
                    self._discard(child)
                else:
                    self._release(child)

    def check_open(self) -> None:
        """Raise `Closed` if the pool is."""
        if self._is_closed:
            raise Closed

    def close(self) -> None:
        """Kill every child, whatever it is doing."""
        with self._changed:
            self._is_closed = True
            for child in self._group_of:
                child.kill()
            self.close_idle()
            # Their threads tidy up after the others.
            self._changed.wait_for(lambda: not self._group_of, timeout=1)

    def close_idle(self) -> None:
        with self._changed:
            while self._idle:
                self._discard(self._idle.pop())

    def _acquire(self, group: str, warm_up: WarmUp) -> Child:
        with self._changed:
            self._waiting[group] += 1
            try:
                while True:
                    self.check_open()
                    for child in self._idle:
                        if self._group_of[child] == group:
                            self._idle.remove(child)
                            return child
                    if self._starting[group] < self._waiting[group] and self._may_grow(group):
                        self._start(group, warm_up)
                    self._changed.wait(_POLL_SECONDS)
            finally:
                self._waiting[group] -= 1

    def _may_grow(self, group: str) -> bool:
        if group not in self._group_of.values():
            return True
        now = monotonic()
        return now - self._first_ready.get(group, now) >= self._patience

    def _start(self, group: str, warm_up: WarmUp) -> None:
        if len(self._idle) > _MOST_IDLE_IN_OTHER_GROUPS:
            self._discard(self._idle.pop(0))
        child = new_child()
        self._group_of[child] = group
        self._starting[group] += 1
        threading.Thread(target=self._warm, args=(child, group, warm_up), daemon=True).start()

    def _warm(self, child: Child, group: str, warm_up: WarmUp) -> None:
        with suppress(InputError, Died):  # the borrower meets the same fault, and knows what to do about it
            warm_up(child)
        with self._changed:
            self._starting[group] -= 1
            self._first_ready.setdefault(group, monotonic())
            self._release(child)

    def _release(self, child: Child) -> None:
        if self._is_closed:
            self._discard(child)
        else:
            self._idle.append(child)
            self._changed.notify_all()

    def _discard(self, child: Child) -> None:
        del self._group_of[child]
        child.close()
        self._changed.notify_all()
