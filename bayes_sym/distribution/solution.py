"""What the engine hands to a Distribution, and what a Distribution may ask of its model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.constraints import Region, boolean
from bayes_sym.algebra.steps import Piece
from bayes_sym.calculus.joint import Joint
from bayes_sym.distribution.promises import is_made_up
from bayes_sym.families.compound import Spec
from bayes_sym.families.record import Family
from bayes_sym.numeric.guard import dependable
from bayes_sym.numeric.substitution import restricted


@dataclass(frozen=True, eq=False)
class Solution:
    """A joint with all that closes eliminated, and the target as a formula in what is left.

    `name` is the target as it was asked for. `provisos` make the posterior proper. `stated` is the
    target's own law, where no data bear on it.
    """

    joint: Joint
    target: Any
    name: Any
    pieces: tuple[Piece, ...] = ()
    conditioning: tuple[sp.Basic, ...] = ()
    proper: bool = True
    provisos: Region = ()
    prefer: Family | None = None
    stated: Any = None
    mode: Callable[[], Any] | None = None  # for a vector that is solved as a block
    block: Any = None  # the record of that block
    hidden: frozenset[Expr] = frozenset()  # every unknown, eliminated or not
    in_doubt: bool = False  # it is taken to be proper, but that was not shown
    weights: Region = ()  # constants that the model allows to be 0, and that are taken not to be

    def is_stray(self, symbol: Expr) -> bool:
        """Is it a name that no answer may hold?"""
        if symbol in self.hidden or not is_made_up(symbol):
            return symbol in self.hidden
        given = (term.symbols for piece in self.pieces for term in piece.terms)
        return not any(symbol in own for own in (self.target.free_symbols, *given))

    def guarded(self, value: Expr) -> Expr:
        """A result that is nan wherever the posterior would be improper."""
        if not self.provisos:
            return dependable(value)
        return restricted(value, boolean(self.provisos), sp.nan)


class Source(Protocol):
    """A question to a model, which can be asked again with more values."""

    @property
    def program(self) -> Any:
        """The model's statements."""

    @property
    def solution(self) -> Solution: ...

    @property
    def outward(self) -> Mapping[Expr, Expr]:
        """The user's own symbol for each plain one."""

    @property
    def generic(self) -> bool:
        """Are its formulas wanted without the cases for constants at the edge of their range?"""

    @property
    def plates(self) -> Mapping[str, Expr]:
        """The length of each name that runs along a plate."""

    @property
    def declared(self) -> Spec | None:
        """What follows the target's ~, if the model says nothing else."""

    def with_values(self, values: Mapping[Any, Any]) -> "Source": ...

    def asking(self, target: sp.Basic) -> "Source":
        """The same question about another target."""

    def value_of(self, expr: Expr) -> Expr:
        """A formula of `in_symbols()` with this question's numbers and data put in."""

    def draws(self, size: int, rng: Any) -> Any:
        """Exact draws of a vector target, one to a row."""

    def name_of(self, key: Any) -> str:
        """The name that a keyword or a mapping's key stands for."""

    def inward(self, value: Any) -> Any:
        """A result in the plain symbols that the engine works in."""

    def shrinkage(self, of: str) -> Any: ...

    def normal_approximation(self, at: str) -> Any: ...

    def rank(self, key: Any) -> int:
        """How many axes one value of this name has."""

    def in_floats(self, values: Mapping[Any, Any]) -> Any:
        """A regression's block on these arrays."""

    def about(self, place: int) -> "Source":
        """The question for one component of a vector target, counted from 0."""

    def before_data(self) -> "Source":
        """The prior of the same target."""

    def in_symbols(self) -> "tuple[Source, Mapping[str, Any]]":
        """The question with its given values as symbols again, and those values by name."""
