"""Time a job that has not been met before, so that no cache helps it."""

import multiprocessing
import time
from collections.abc import Callable
from typing import Any

from sympy.core.cache import clear_cache

import bayes_sym as bs


def warm_up() -> None:
    """Pay for the imports once, on a model that no benchmark uses."""
    post = bs.Model("s ~ InverseGamma(a, b); x ~ Exponential(scale=s)").posterior("s", "x")
    post.derivation().latex()
    post.compile()(a=[3], b=1, x=1).interval()


def _run(job: Callable[[], Any], pipe: Any) -> None:
    clear_cache()
    start = time.perf_counter()
    job()
    pipe.send(time.perf_counter() - start)


def first_time(job: Callable[[], Any], tries: int = 3) -> float:
    """The least of a few runs, each in its own fork of this process."""
    times = []
    while len(times) < tries and sum(times) < 4:
        reader, writer = multiprocessing.Pipe(duplex=False)
        child = multiprocessing.get_context("fork").Process(target=_run, args=(job, writer))
        child.start()
        child.join()
        times.append(reader.recv() if reader.poll() else float("inf"))
    return min(times)


def shown(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"
