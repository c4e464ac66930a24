"""What is concluded about a claim or a derivation."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

Status: TypeAlias = Literal["proved", "agrees", "refuted", "undecided"]

_WORST_FIRST: tuple[Status, ...] = ("refuted", "undecided", "agrees", "proved")


@dataclass(frozen=True, eq=False, repr=False)
class Verdict:
    """The outcome of a check. It is truthy if the status is "proved" or "agrees".

    `read_as` is the claim as it was understood. A refuted claim has the right formula in `correct`,
    a `counterexample` from name to value, and both sides there in `values`. `holds_when` is a
    condition under which it is proved, and `slip` names a common mistake that explains it.
    `notes` say all this in words. A derivation's verdict has one of its own for each of `steps`.

    >>> from bayes_sym import Model
    >>> coin = Model("theta ~ Beta(a, b); k ~ Binomial(n, theta)")
    >>> verdict = coin.verify("E[theta | k] = (k + 1)/(n + 2)")
    >>> verdict.status, verdict.correct, verdict.holds_when
    ('refuted', (a + k)/(a + b + n), Eq(a, 1) & Eq(b, 1))
    """

    status: Status
    read_as: str
    correct: Any = None
    counterexample: Mapping[str, Any] | None = None
    values: tuple[Any, Any] | None = None
    holds_when: Any = None
    slip: str | None = None
    notes: tuple[str, ...] = ()
    steps: tuple["Verdict", ...] = field(default=())

    def __bool__(self) -> bool:
        return self.status in ("proved", "agrees")

    def __repr__(self) -> str:
        return "\n  ".join([f"{self.status}: {self.read_as}", *self.notes])


def weakest(verdicts: "list[Verdict]") -> Verdict:
    """The first verdict of the worst status: a chain is as strong as its weakest link."""
    return min(verdicts, key=lambda verdict: _WORST_FIRST.index(verdict.status))
