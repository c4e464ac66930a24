"""The leaves of expressions that SymPy lacks: labels, elements of plates and their statistics."""

from typing import Any

import sympy as sp
from sympy import Expr
from sympy.printing.precedence import PRECEDENCE

from bayes_sym.algebra.ranges import Range


class Label(sp.AtomicExpr):
    """A named hypothesis. It equals its own text."""

    __slots__ = ("name",)
    name: str
    is_commutative = True
    is_number = False

    def __new__(cls, name: str) -> Any:
        label = sp.AtomicExpr.__new__(cls)
        label.name = name
        return label

    def __getnewargs__(self) -> tuple[str]:
        return (self.name,)

    def _hashable_content(self) -> tuple[str]:
        return (self.name,)

    def __eq__(self, other: object) -> bool:
        return self.name == (
            other.name if isinstance(other, Label) else other if isinstance(other, str) else None
        )

    def __hash__(self) -> int:
        return hash(self.name)

    def _sympystr(self, printer: Any) -> str:
        return self.name


class Element(sp.Symbol):
    """y[i]: the element of the plate y at the running index."""


class Index(Element):
    """The running index of a plate, counted from 1."""

    known_range = Range(1, low_open=False)


def component(name: str, *place: int) -> Expr:
    """The symbol for y[3], or for X[1, 2]."""
    return sp.Symbol(f"{name}[{', '.join(map(str, place))}]")


class Pick(sp.Function):
    """Pick(y, k): y[k], where k is not yet a number."""

    @classmethod
    def eval(cls, whole: Expr, *place: Expr) -> Expr | None:
        if whole.is_Symbol and all(k.is_Integer for k in place):
            return component(whole.name, *place)
        return None


class Statistic(Expr):
    """A summary of an elementwise expression over a plate: args are (body, length)."""

    is_commutative = True
    is_number = False
    is_Atom = True  # so that `expand` leaves a centred sum centred
    word = ""

    def __new__(cls, body: Expr, length: Expr) -> Any:
        if body.is_number:  # a hypothesis that was put in left nothing to vary
            return body**length if cls is Product else length * body if cls is Total else body
        return Expr.__new__(cls, body, length)

    @property
    def body(self) -> Expr:
        return self.args[0]

    @property
    def length(self) -> Expr:
        return self.args[1]

    def _sympystr(self, printer: Any) -> str:
        return f"{self.word}({printer._print(self.body)})"

    def _eval_derivative(self, x: Expr) -> Expr | None:
        return None if self.body.has(x) else sp.S.Zero


class Total(Statistic):
    word = "sum"

    def _eval_derivative(self, x: Expr) -> Expr:
        slope = self.body.diff(x)
        return Total(slope, self.length) if varies(slope) else slope * self.length


class Mean(Statistic):
    word = "mean"


class Product(Statistic):
    word = "prod"

    def _eval_derivative(self, x: Expr) -> Expr:
        return self * Total(sp.log(self.body), self.length).diff(x)


class Largest(Statistic):
    word = "max"


class Smallest(Statistic):
    word = "min"


class Reading(sp.Symbol):
    """The value of a formula that is observed without one, such as sum(y) or a + b.

    It is named by the formula's text, and is no function of the variables in it.
    """

    __slots__ = ("formula",)
    formula: Expr

    def __new__(cls, formula: Expr) -> Any:
        reading = sp.Symbol.__xnew__(cls, str(formula))
        reading.formula = formula
        return reading

    def __getnewargs_ex__(self) -> tuple[tuple[Expr], dict[str, Any]]:
        return (self.formula,), {}

    @property
    def precedence(self) -> int:
        """SymPy's printers then write (a + b)/2, and (k/n)**2."""
        bare = isinstance(self.formula, sp.Symbol | Statistic | sp.Function | sp.Max | sp.Min)
        return int(PRECEDENCE["Atom"] if bare else PRECEDENCE["Add"])

    def _eval_subs(self, old: Expr, new: Expr) -> Expr | None:
        """`subs` takes its text, or its formula."""
        return new if old == self.formula or (old.is_Symbol and old.name == self.name) else None


def varies(expr: sp.Basic) -> bool:
    """Does `expr` change along a plate? A statistic does not."""
    if isinstance(expr, Element):
        return True
    return not isinstance(expr, Statistic) and any(map(varies, expr.args))


def mentions(expr: sp.Basic, symbols: Any) -> bool:
    """Does one of `symbols` occur in `expr`? Several times quicker than `has`."""
    if not expr.args:
        return expr in symbols
    return any(mentions(arg, symbols) for arg in expr.args)


def size(expr: sp.Basic, limit: int = 10**6) -> int:
    """About the number of operations that a book would print; it stops counting at `limit`."""
    total, stack = 0, [expr]
    while stack and total < limit:
        node = stack.pop()
        if node.is_Add or node.is_Mul:
            total += len(node.args) - 1 - (node.is_Mul and node.args[0] is sp.S.NegativeOne)
        elif node.args:
            total += not (node.is_Pow and node.exp is sp.S.NegativeOne)
        elif node.is_Rational:
            total += node.q != 1
        stack += node.args
    return total
