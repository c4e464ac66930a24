"""A time limit that needs neither signals nor fork, and so works in any thread.

A timer raises an exception in the working thread, just as Ctrl-C does in the main one.
"""

import ctypes
import sys
import threading
import time
from collections.abc import Callable
from typing import TypeVar

R = TypeVar("R")
_AGAIN = 0.05  # seconds; Python ignores an exception that lands in a finaliser, so it is repeated


class OutOfTime(BaseException):
    """Not an Exception, so that no library's catch-all handler swallows it."""


def _raise_in(thread: int, error: type[BaseException] | None) -> None:
    """Have a thread raise an error at its next instruction. None withdraws one that is pending."""
    pending = None if error is None else ctypes.py_object(error)
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), pending)


def _is_importing(thread: int) -> bool:
    """A module such as NumPy cannot be imported again once its import has been cut short."""
    frame = sys._current_frames().get(thread)
    while frame and frame.f_code is not Deadline.run.__code__:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return True
        frame = frame.f_back
    return False


class Deadline:
    """A stock of time that the stages of one job draw on in turn. Calls to `run` must not nest."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self._end = seconds, time.monotonic() + seconds

    @property
    def left(self) -> float:
        return self._end - time.monotonic()

    def run(self, work: Callable[[], R], share: float = 1.0) -> R:
        """`work()`, or OutOfTime once it has used its share of the limit, or all that is left."""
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
                    if not _is_importing(thread):
                        _raise_in(thread, OutOfTime)
                wait = _AGAIN

        try:
            threading.Thread(target=watch, daemon=True).start()
            return work()
        finally:
            working = False
            with lock:
                _raise_in(thread, None)
            finished.set()

    def attempt(self, work: Callable[[], R], share: float) -> R | None:
        """The same, but None if the time runs out."""
        try:
            return self.run(work, share)
        except OutOfTime:
            return None
