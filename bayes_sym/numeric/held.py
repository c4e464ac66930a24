"""Nodes that evaluate through our own evaluator, and those that keep a giant number unwritten."""

import sympy as sp
from sympy import Expr

from bayes_sym.numeric import balls
from bayes_sym.numeric.evaluate import Evaluated, holds, signs_of
from bayes_sym.numeric.expansions import Expandable


class Special(Evaluated, Expandable, sp.Function):
    """A function that evaluates through `compute`, on the balls of `operands` if it has them."""

    def _eval_is_extended_real(self) -> bool | None:
        return True if self.is_number else None

    def _eval_is_extended_positive(self) -> bool | None:
        return holds(signs_of(self), (1,)) if self.is_number else None

    def _eval_is_extended_negative(self) -> bool | None:
        return holds(signs_of(self), (-1,)) if self.is_number else None


class Held(Special):
    """A long exact number, such as a sum of logs of data, that no algebra should take apart."""

    def spelled_out(self) -> Expr:
        return self.args[0]


class LargeGamma(Special):
    """Gamma of a number whose factorial is too long to write out."""

    compute = staticmethod(balls.gamma)


class LargePower(Special):
    """LargePower(base, exponent): a power that SymPy would take too long to write out."""

    is_held_power = True

    @classmethod
    def eval(cls, base: Expr, exponent: Expr) -> Expr | None:
        return base if base is sp.S.One else None

    def is_smooth_at(self, end: Expr) -> bool:
        return not end.is_zero

    def fdiff(self, argindex: int = 1) -> Expr:
        base, exponent = self.args
        return self * (exponent / base if argindex == 1 else sp.log(base))
