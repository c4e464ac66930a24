"""Simultaneous substitution that never writes out a giant number and decides conditions exactly."""

from collections.abc import Callable, Mapping, Sequence

import sympy as sp
from sympy import Expr
from sympy.core.relational import Relational
from sympy.functions.elementary.piecewise import ExprCondPair

from bayes_sym.numeric import build, special
from bayes_sym.numeric.balls import is_infinite, size
from bayes_sym.numeric.evaluate import HOLDS, ball, holds, signs_of
from bayes_sym.numeric.held import Held, LargeGamma, LargePower
from bayes_sym.numeric.sharpening import SIGN_BITS

STEPS = (sp.floor, sp.ceiling)


def extreme(kind: type[Expr], *parts: Expr) -> Expr:
    """Max or Min, comparing only the numbers: SymPy's constructor takes milliseconds."""
    flat = {arg for part in parts for arg in (part.args if isinstance(part, kind) else [part])}
    best, wanted = None, 1 if kind is sp.Max else -1
    for number in [part for part in flat if part.is_number]:
        is_better = best is None or holds(signs_of(number - best), (wanted,))
        if is_better is not None:  # a number too near the best to tell stays beside it
            flat.remove(number)
        if is_better:
            best = number
    if best is not None and best == wanted * sp.oo:
        return best
    if best is not None and (best != -wanted * sp.oo or not flat):
        flat.add(best)
    return kind(*flat, evaluate=False) if len(flat) > 1 else flat.pop()


def absolute(x: Expr) -> Expr:
    """|x|, without SymPy's detour through complex numbers."""
    if x.is_number and (is_negative := holds(signs_of(x), (-1,))) is not None:
        return -x if is_negative else x
    coefficient, rest = x.as_coeff_Mul()
    if rest.is_Pow and rest.exp == -1:  # so that it cancels against |x|
        return abs(coefficient) / absolute(rest.base)
    return abs(coefficient) * (rest if isinstance(rest, sp.Abs) else sp.Abs(rest, evaluate=False))


def floor(x: Expr) -> Expr:
    """The floor. SymPy takes a number within 1e-100 or so of a whole one for that whole number."""
    if x.is_Number or not x.is_number:
        return sp.floor(x)
    node = sp.floor(x, evaluate=False)
    if not (rough := ball(x, 1)).is_finite():
        return x if is_infinite(rough) else node
    if size(rough) > build.EXACT_BITS:
        return Held(node)
    whole = ball(node, max(size(rough), 0) + SIGN_BITS).unique_fmpz()
    return Held(node) if whole is None else sp.Integer(int(whole))


def ceiling(x: Expr) -> Expr:
    return -floor(-x) if x.is_number else sp.ceiling(x)


def compare(op: str, lhs: Expr, rhs: Expr) -> sp.Basic:
    """A relation, decided at once if both sides are numbers that can be told apart."""
    gap = sp.S.Zero if lhs == rhs else lhs - rhs
    if not gap.free_symbols:
        if gap.is_number:
            if (truth := holds(signs_of(gap), HOLDS[op])) is not None:
                return sp.true if truth else sp.false
        elif op in ("==", "!="):  # different labels
            return sp.true if op == "!=" else sp.false
    return Relational.ValidRelationOperator[op](lhs, rhs, evaluate=False)


def joined(kind: type[sp.Basic], parts: Sequence[sp.Basic]) -> sp.Basic:
    """And or Or, without SymPy's search for contradictions."""
    decisive = sp.false if kind is sp.And else sp.true
    if decisive in parts:
        return decisive
    flat = (arg for part in parts for arg in (part.args if isinstance(part, kind) else [part]))
    rest = list(dict.fromkeys(part for part in flat if part is not ~decisive))
    if len(rest) < 2:
        return rest[0] if rest else ~decisive
    node = sp.Basic.__new__(kind, *rest)
    node._argset = frozenset(rest)
    return node


def negation(condition: sp.Basic) -> sp.Basic:
    if isinstance(condition, sp.And | sp.Or):
        return joined(
            sp.Or if isinstance(condition, sp.And) else sp.And, [*map(negation, condition.args)]
        )
    return condition.negated if isinstance(condition, Relational) else ~condition


def conditional(branches: Sequence[tuple[Expr, sp.Basic]]) -> Expr:
    """A Piecewise of the branches that can be reached; nan if there are none."""
    kept: list[tuple[Expr, sp.Basic]] = []
    if branches and branches[-1][1] is sp.true and isinstance(branches[-1][0], sp.Piecewise):
        branches = [*branches[:-1], *(pair.args for pair in branches[-1][0].args)]
    for value, when in branches:
        if when is sp.true:
            while kept and kept[-1][0] == value:
                kept.pop()
            if not kept:
                return value
        if when is not sp.false:
            kept.append((sp.sympify(value, strict=True), when))
        if when is sp.true:
            break
    # SymPy's constructors would fold a conditional inside a condition into an ITE.
    pairs = (sp.Basic.__new__(ExprCondPair, *pair) for pair in kept)
    return sp.Basic.__new__(sp.Piecewise, *pairs) if kept else sp.nan


def restricted(value: Expr, holds: sp.Basic, otherwise: Expr) -> Expr:
    """`value` where the condition holds, as one flat list of cases."""
    if holds is sp.true:
        return value
    branches = value.args if isinstance(value, sp.Piecewise) else [(value, sp.true)]
    own = ((v, joined(sp.And, [when, holds])) for v, when in branches)
    return conditional([*own, (otherwise, sp.true)])


_CONSTRUCTORS: dict[type, Callable[..., Expr]] = {
    sp.Mul: build.times,
    ExprCondPair: lambda *pair: sp.Basic.__new__(ExprCondPair, *pair),
    sp.Piecewise: lambda *pairs: conditional([pair.args for pair in pairs]),
    sp.Pow: build.power,
    LargePower: build.power,
    sp.exp: build.exp,
    sp.gamma: build.gamma,
    LargeGamma: build.gamma,
    sp.factorial: build.factorial,
    sp.beta: build.beta,
    sp.binomial: build.binomial,
    sp.Abs: absolute,
    sp.floor: floor,
    sp.ceiling: ceiling,
    sp.Max: lambda *args: extreme(sp.Max, *args),
    sp.Min: lambda *args: extreme(sp.Min, *args),
    sp.And: lambda *args: joined(sp.And, args),
    sp.Or: lambda *args: joined(sp.Or, args),
    sp.harmonic: lambda *args: sp.harmonic(*args, evaluate=_short(args)),
    sp.polygamma: lambda *args: sp.polygamma(*args, evaluate=_short([args[0], 2 * args[1]])),
    sp.zeta: lambda *args: sp.zeta(*args, evaluate=_short(args)),
    sp.uppergamma: lambda *args: sp.uppergamma(*args, evaluate=False),
}


def _short(args: Sequence[Expr]) -> bool:
    """SymPy unrolls these functions of a rational number by one term per unit."""
    return all(arg.is_Integer and abs(arg) <= 30 for arg in args)


def rebuilt(expr: sp.Basic, args: Sequence[sp.Basic]) -> sp.Basic:
    """The same node with new arguments."""
    if all(new is old for new, old in zip(args, expr.args, strict=True)):
        return expr
    if isinstance(expr, Relational):
        return compare(expr.rel_op, *args)
    return _CONSTRUCTORS.get(type(expr), expr.func)(*args)


def put(expr: sp.Basic, values: Mapping[Expr, Expr]) -> sp.Basic:
    """`expr` with the values put in, all at once. A bound variable is left alone."""
    found = values.get(expr)
    if found is not None:
        return found
    if not expr.args:
        return expr
    if isinstance(expr, sp.Piecewise):
        branches = []
        for value, when in expr.args:
            when = put(when, values)
            if when is not sp.false:  # the value of a dead branch may divide by zero
                branches.append((put(value, values), when))
            if when is sp.true:
                break
        return conditional(branches)
    if expr.is_Mul and any(
        isinstance(a, special.Indicator) and put(a, values) == 0 for a in expr.args
    ):
        return sp.S.Zero
    if any(x in values for x in getattr(expr, "bound_symbols", ())):
        values = {x: value for x, value in values.items() if x not in expr.bound_symbols}
    return rebuilt(expr, [put(arg, values) for arg in expr.args])
