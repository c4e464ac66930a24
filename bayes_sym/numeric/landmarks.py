"""What an integrand's own formula says about where to look: kinks, centres, scales and ends."""

from collections.abc import Iterator

import sympy as sp
from sympy import Expr
from sympy.core.relational import Relational

from bayes_sym.numeric.balls import to_real
from bayes_sym.numeric.evaluate import ball, evaluate
from bayes_sym.numeric.precision import Real, mp


def _is_positive(value: Expr) -> bool:
    return bool(value.is_number and ball(value, 10) > 0)


def zeros(expr: Expr, x: Expr, value: Expr = sp.S.Zero) -> list[Expr]:
    """Where expr = value, if x occurs once in it and each step can be undone."""
    if expr == x:
        return [value]
    inner = [arg for arg in expr.args if arg.has(x)]
    if len(inner) != 1:
        return []
    (part,), rest = inner, [arg for arg in expr.args if not arg.has(x)]
    if expr.is_Add:
        return zeros(part, x, value - sp.Add(*rest))
    if expr.is_Mul:
        return zeros(part, x, value / sp.Mul(*rest))
    if isinstance(expr, sp.log):
        return zeros(part, x, sp.exp(value))
    if isinstance(expr, sp.exp) and _is_positive(value):
        return zeros(part, x, sp.log(value))
    if expr.is_Pow and part == expr.base and _is_positive(value):
        root = sp.exp(sp.log(value) / expr.exp, evaluate=False)
        return zeros(part, x, root) + (zeros(part, x, -root) if expr.exp.is_even else [])
    return []


def _within(expr: sp.Basic, x: Expr) -> Iterator[sp.Basic]:
    """The subexpressions that depend on x alone, and not on an inner integral's variable."""
    if x in (symbols := expr.free_symbols):
        yield from [expr] * (len(symbols) == 1)
        for arg in expr.args:
            yield from _within(arg, x)


def switches(expr: Expr, x: Expr, poles_only: bool = False) -> set[Expr]:
    """Expressions at whose zeros `expr` may have a jump, a kink or a pole."""
    found: set[Expr] = set()
    for part in _within(expr, x):
        if isinstance(part, sp.tan):
            found.add(sp.cos(part.args[0]))
        elif part.is_Pow and part.exp.is_number and evaluate(part.exp) < 0:
            found.add(part.base.args[0] if isinstance(part.base, sp.Abs) else part.base)
        elif poles_only:
            continue
        elif isinstance(part, Relational):
            found.add(part.lhs - part.rhs)
        elif isinstance(part, sp.Max | sp.Min):
            found.update(a - b for i, a in enumerate(part.args) for b in part.args[:i])
        elif isinstance(part, sp.Abs | sp.sign | sp.log) or getattr(part, "jumps_at_zero", False):
            found.add(part.args[0])
        elif isinstance(part, sp.floor | sp.ceiling):
            found.add(sp.sin(sp.pi * part.args[0], evaluate=False))
        elif part.is_Pow and not (part.exp.is_Integer and part.exp > 0):
            found.add(part.base)
    return {factor for switch in found for factor in sp.Mul.make_args(switch) if factor.has(x)}


def centres(expr: Expr, x: Expr) -> list[Real]:
    """Zeros of the sums inside `expr`. A narrow peak sits at one, as at y - x in a likelihood."""
    sums = {part for part in _within(expr, x) if part.is_Add}
    points = {to_real(ball(zero, mp.prec)) for part in sums for zero in zeros(part, x)}
    return sorted(point for point in points if mp.isfinite(point))


def waves(expr: Expr, x: Expr) -> set[Expr]:
    return {part for part in _within(expr, x) if isinstance(part, sp.sin | sp.cos | sp.tan)}


def is_tangled(expr: Expr, x: Expr) -> bool:
    """Does x occur twice in one factor, as in 1 - x exp(-x)? Then that factor may turn anywhere."""
    if isinstance(expr, sp.exp):
        return any(term.count(x) > 1 for term in sp.Add.make_args(expr.args[0]))
    return any(is_tangled(f, x) for f in expr.args) if expr.is_Mul else bool(expr.count(x) > 1)


def residuals(expr: Expr, x: Expr) -> list[Expr]:
    """The squared sums that `centres` cannot solve, such as y - x exp(-x)."""
    squared = {p.base for p in _within(expr, x) if p.is_Pow and p.exp == 2 and p.base.is_Add}
    unsolved = (part for part in squared if part.count(x) > 1 or waves(part, x))
    return sorted(unsolved, key=sp.default_sort_key)


def summands(expr: Expr, x: Expr) -> list[Expr]:
    """The components of a mixture, each of which may have a peak of its own."""
    if expr.is_Add:
        return [part for arg in expr.args for part in summands(arg, x)]
    if isinstance(expr, sp.Piecewise):
        return [part for value, _ in expr.args for part in summands(value, x)]
    if expr.is_Mul:
        sums = [a for a in expr.args if (a.is_Add or a.is_Piecewise) and a.has(x)]
        sums = [a for a in sums if not a.is_polynomial(x)]
        if len(sums) == 1:
            rest = sp.Mul(*(arg for arg in expr.args if arg != sums[0]))
            return [rest * part for part in summands(sums[0], x)]
    return [expr] if expr.has(x) else []


def scale_bits(*exprs: Expr) -> int:
    """How far, in powers of two, the numbers in these expressions stray from 1."""
    found = (n for expr in exprs for n in expr.atoms(sp.Rational, sp.Float))
    numbers = {sp.Rational(n) for n in found if not n.is_zero}
    return min(2000, max((abs(n.p.bit_length() - n.q.bit_length()) for n in numbers), default=0))
