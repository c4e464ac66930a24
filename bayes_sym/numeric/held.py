"""Nodes that evaluate through our own evaluator, and those that keep a giant number unwritten."""

from typing import Any

import sympy as sp
from sympy import Expr
from sympy.printing.precedence import PRECEDENCE, precedence

from bayes_sym.numeric import balls
from bayes_sym.numeric.evaluate import Evaluated, holds, signs_of
from bayes_sym.numeric.expansions import Expandable
from bayes_sym.numeric.long_numbers import abridged


class Special(Evaluated, Expandable, sp.Function):
    """A function that evaluates through `compute`, on the balls of `operands` if it has them."""

    def _eval_is_extended_real(self) -> bool | None:
        return True if self.is_number else None

    def _eval_is_extended_positive(self) -> bool | None:
        return holds(signs_of(self), (1,)) if self.is_number else None

    def _eval_is_extended_negative(self) -> bool | None:
        return holds(signs_of(self), (-1,)) if self.is_number else None


class _Unwritten(Special):
    """SymPy prints it as the plain formula that it stands for."""

    def as_printed(self) -> Expr:
        raise NotImplementedError

    def _sympystr(self, printer: Any) -> str:
        return str(printer._print(self.as_printed()))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        if own := getattr(printer, f"_print_{type(self).__name__}", None):  # one of our printers
            return str(own(self))
        code = str(printer._print(self.as_printed()))
        return code if exp is None else rf"\left({code}\right)^{{{exp}}}"

    def _pretty(self, printer: Any) -> Any:
        form = printer._print(self.as_printed())
        return type(form)(*form.parens()) if precedence(self) < PRECEDENCE["Func"] else form


class Held(_Unwritten):
    """A long exact number, such as a sum of logs of data, that no algebra should take apart."""

    _imp_ = staticmethod(lambda value: value)  # for SymPy's lambdify

    def spelled_out(self) -> Expr:
        return self.args[0]

    def as_printed(self) -> Expr:
        return abridged(self.args[0])

    @property
    def precedence(self) -> int:
        """SymPy's printers put it in brackets wherever they would a sum, unless it is one call."""
        is_tight = precedence(self.args[0]) >= PRECEDENCE["Func"] and not self.args[0].is_Number
        return int(PRECEDENCE["Func"]) if is_tight else int(PRECEDENCE["Add"]) - 1


class LargeGamma(_Unwritten):
    """Gamma of a number whose factorial is too long to write out."""

    compute = staticmethod(balls.gamma)

    def as_printed(self) -> Expr:
        return sp.gamma(self.args[0], evaluate=False)


class LargePower(_Unwritten):
    """LargePower(base, exponent): a power that SymPy would take too long to write out."""

    is_held_power = True
    precedence = PRECEDENCE["Mul"]

    @classmethod
    def eval(cls, base: Expr, exponent: Expr) -> Expr | None:
        return base if base is sp.S.One else None

    def as_printed(self) -> Expr:
        return sp.Pow(*self.args, evaluate=False)

    def is_smooth_at(self, end: Expr) -> bool:
        return not end.is_zero

    def fdiff(self, argindex: int = 1) -> Expr:
        base, exponent = self.args
        return self * (exponent / base if argindex == 1 else sp.log(base))
