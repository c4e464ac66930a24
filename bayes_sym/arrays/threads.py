"""How many threads a large batch may use. Importing this does not import NumPy."""

from bayes_sym.errors import ModelError

limit: int | None = None


def set_threads(count: int | None) -> None:
    """Let compiled evaluators use at most `count` threads. None, the default, is one a core.

    >>> set_threads(1)
    >>> set_threads(None)
    """
    global limit
    if count is not None and not (isinstance(count, int) and count >= 1):
        raise ModelError(f"the number of threads must be 1 or more, or None, but is {count!r}.")
    limit = count
