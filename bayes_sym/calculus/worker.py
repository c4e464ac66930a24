"""SymPy's integrator in a process of its own, which is killed when its time is up.

Signals fail off the main thread and on Windows, and interrupting SymPy in-process corrupts its
tables. Run as a script, this file is the worker.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from time import monotonic

import sympy as sp

TIME_LIMIT = 2.0  # seconds for one integral

_idle: list[subprocess.Popen[bytes]] = []


def _stop(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:
        process.kill()


def _reply(process: subprocess.Popen[bytes], seconds: float) -> object:
    assert process.stdout
    timer = threading.Timer(seconds, process.kill)
    timer.start()
    try:
        return pickle.load(process.stdout)
    finally:
        timer.cancel()


def integrate_in_time(
    expr: sp.Expr, limits: tuple[sp.Expr, sp.Expr, sp.Expr], seconds: float
) -> sp.Expr | None:
    """sympy.integrate(expr, limits), or None if it fails or runs out of time.

    Neither the worker's start nor the integral may go on past `seconds` from now.
    """
    end = monotonic() + seconds
    fresh = not _idle
    pipe = subprocess.PIPE
    command = [sys.executable, "-P", __file__]
    process = (
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        if fresh
        else _idle.pop()
    )
    try:
        assert process.stdin
        if fresh:
            _reply(process, seconds)
        pickle.dump((expr, limits), process.stdin)
        process.stdin.flush()
        answer = _reply(process, min(TIME_LIMIT, end - monotonic()))
        _idle.append(process)
        return answer
    except (EOFError, OSError, pickle.UnpicklingError):
        return None
    finally:
        if process not in _idle:
            _stop(process)


@atexit.register
def _stop_all() -> None:
    while _idle:
        _stop(_idle.pop())


def _disown() -> None:
    """A forked child cannot kill its parent's workers, and must not read their answers."""
    while _idle:
        process = _idle.pop()
        for pipe in filter(None, (process.stdin, process.stdout)):
            pipe.close()
        process.poll()  # finds that it is no child of this process, and so never waits for it


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_disown)


def _serve() -> None:
    answer = None
    while True:
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        request = pickle.load(sys.stdin.buffer)  # ends the worker when the parent has gone
        try:
            answer = sp.integrate(*request)
        except Exception:  # the integrator fails in many ways, and all mean "no answer"
            answer = None


if __name__ == "__main__":
    _serve()
