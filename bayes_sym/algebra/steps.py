"""The record that a rule leaves when it fires."""

from dataclasses import dataclass
from typing import Any

from sympy import Expr

from bayes_sym.algebra.constraints import Region
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.terms import Terms


@dataclass(frozen=True)
class Step:
    """`before`, summed or integrated over `over` if that is set, equals `after`.

    `reason` is a phrase whose slots {0}, {1}, ... take the expressions in `slots`. `over` is
    (variable, low, high). `facts` hold the side conditions under which the step is valid.
    """

    rule: str
    reason: str
    before: Terms
    after: Terms
    slots: tuple[Expr, ...] = ()
    over: tuple[Expr, Expr, Expr] | None = None
    facts: Facts | None = None
    conditions: Region = ()
    substeps: tuple["Step", ...] = ()
    law: Any = None  # the law whose kernel was recognised
    in_doubt: bool = False  # it leaves a node that is not known to be finite


@dataclass(frozen=True, eq=False)
class Piece:
    """One factor of the joint density, and where in the model it came from.

    `role` is prior, likelihood, equation, event or correction. `source` is the distribution,
    formula or condition. For a plate, `each` is the density of one element, which `steps` led to
    from the pieces in `parts`.
    """

    role: str
    name: str
    variables: tuple[Expr, ...]
    terms: Terms
    length: Expr | None
    source: Any
    each: Terms | None = None
    steps: tuple[Step, ...] = ()
    parts: tuple["Piece", ...] = ()
