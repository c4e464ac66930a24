"""Stop a working thread from another, just as Ctrl-C stops the main one.

This needs neither signals nor fork, and so works in any thread and on any system.
"""

import ctypes
import sys
import threading
from types import CodeType

AGAIN = 0.05  # seconds; Python ignores an exception that lands in a finaliser, so it is repeated


def _send(thread: int, error: object) -> None:
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), error)


def interrupt(thread: int, error: type[BaseException], caller: CodeType) -> None:
    """Have a thread that works inside `caller` raise an error at its next instruction.

    An import is spared: a module such as NumPy cannot be imported again once it is cut short. So
    is the start of a thread, which has its parent's number at first, and would take the error.
    """
    frame = sys._current_frames().get(thread)
    while frame and frame.f_code is not caller:
        code = frame.f_code
        if code is threading.Thread.start.__code__ or code.co_filename.startswith("<frozen import"):
            return
        frame = frame.f_back
    if frame:
        _send(thread, ctypes.py_object(error))


def withdraw(thread: int) -> None:
    """Take back an error that the thread has not met yet."""
    _send(thread, None)
