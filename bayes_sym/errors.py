"""The errors of bayes_sym. Each names the variable, the condition and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class BayesSymError(Exception):
    """The base of every error that bayes_sym raises."""


class ModelError(BayesSymError):
    """Bad notation, a bad parameter or an unknown name."""

    def __init__(self, message: str, line: int | None = None, column: int | None = None) -> None:
        super().__init__(f"line {line}, column {column}: {message}" if line else message)
        self.line, self.column = line, column


class ImpossibleObservation(BayesSymError):
    """The model gives the data no probability."""


class ImproperPosterior(BayesSymError):
    """Prior times likelihood has no finite integral."""


class ImproperPrior(BayesSymError):
    """The question needs a prior that integrates to 1."""


class UndefinedMoment(BayesSymError):
    """An expectation diverges both ways, or is asked of labels."""


class AmbiguousMode(BayesSymError):
    """The density is highest at more than one point."""


class TooComplex(BayesSymError):
    """The question is past a stated limit."""


class UnusedDataWarning(UserWarning):
    """Data have no path to the target, which is the mark of a mistyped name."""


class SamplingWarning(UserWarning):
    """The chains of an MCMC run disagree, or it had divergences."""


def near_match(name: str, known: Iterable[str]) -> str:
    """A sentence offering the known name closest to `name`, or nothing."""
    by_case = {other.lower(): other for other in known if other != name}
    close = get_close_matches(name.lower(), by_case, n=1)
    return f" Did you mean {by_case[close[0]]}?" if close else ""
