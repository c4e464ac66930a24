"""Nodes that evaluate through our own evaluator, and those that keep a giant number unwritten."""

from functools import lru_cache

import sympy as sp
from sympy import Expr

from bayes_sym.numeric.evaluate import Evaluated
from bayes_sym.numeric.precision import mp


class Special(Evaluated, sp.Function):
    """A function that evaluates through `compute`, on `operands` if it has them."""

    def _eval_is_extended_real(self) -> bool | None:
        return True if self.is_number else None


class Held(Special):
    """A long exact number, such as a sum of logs of data, that no algebra should take apart."""

    def spelled_out(self) -> Expr:
        return self.args[0]

    def _eval_evalf(self, prec: int) -> Expr | None:
        # SymPy asks for a few digits of a number whenever it builds a product with it.
        return _digits(self, max(prec, 128)) if self.is_number else None


@lru_cache(maxsize=256)
def _digits(number: Expr, prec: int) -> Expr:
    return Special._eval_evalf(number, prec)


class LargeGamma(Special):
    """Gamma of a number whose factorial is too long to write out."""

    compute = staticmethod(mp.gamma)


class LargePower(Special):
    """LargePower(base, exponent): a power that SymPy would take too long to write out."""

    is_held_power = True

    def fdiff(self, argindex: int = 1) -> Expr:
        base, exponent = self.args
        return self * (exponent / base if argindex == 1 else sp.log(base))
