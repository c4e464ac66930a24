"""A time limit for one job inside a call, such as a claim, after which the call goes on."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from bayes_sym.numeric.interrupts import AGAIN, interrupt, withdraw
from bayes_sym.numeric.precision import check_time

R = TypeVar("R")


class OutOfTime(BaseException):
    """Not an Exception, so that no library's catch-all handler swallows it."""


class Deadline:
    """A stock of time that the stages of one job draw on in turn. Calls to `run` must not nest."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self._end = seconds, time.monotonic() + seconds

    @property
    def left(self) -> float:
        return self._end - time.monotonic()

    def run(self, work: Callable[[], R], share: float = 1.0) -> R:
        """`work()`, or OutOfTime once it has used its share of the limit, or all that is left."""
        check_time()
        allowed = min(self.left, share * self.seconds, threading.TIMEOUT_MAX)
        if allowed <= 0:
            raise OutOfTime
        thread, lock, finished = threading.get_ident(), threading.Lock(), threading.Event()
        working = True

        def watch() -> None:
            wait = allowed
            while not finished.wait(wait):
                with lock:
                    if not working:
                        return
                    interrupt(thread, OutOfTime, Deadline.run.__code__)
                wait = AGAIN

        try:
            threading.Thread(target=watch, daemon=True).start()
            return work()
        finally:
            working = False
            with lock:
                withdraw(thread)
            finished.set()

    def attempt(self, work: Callable[[], R], share: float) -> R | None:
        """The same, but None if the time runs out."""
        try:
            return self.run(work, share)
        except OutOfTime:
            return None
