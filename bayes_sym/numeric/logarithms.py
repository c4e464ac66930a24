"""The logarithm of a product, as a NumPy function that neither overflows nor underflows."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
import sympy as sp
from scipy import special as sc
from sympy import Expr

from bayes_sym.errors import TooComplex
from bayes_sym.numeric import special
from bayes_sym.numeric.evaluate import evaluate
from bayes_sym.numeric.held import LargePower, Special
from bayes_sym.numeric.precision import mp

Array: TypeAlias = Any
_Signed: TypeAlias = Callable[[Array], tuple[Array, Array]]  # a point -> (log of size, sign)

_OWN_FUNCTIONS = {
    "Indicator": lambda gap, strict: 1.0 * (gap > 0 if strict else gap >= 0),
    "Phi": sc.ndtr,
    "BetaCDF": lambda x, a, b: sc.betainc(a, b, np.clip(x, 0, 1)),
    "GammaCDF": lambda x, a: sc.gammainc(a, x),
    "GammaSF": lambda x, a: sc.gammaincc(a, x),
    "StudentCDF": lambda x, df: sc.stdtr(df, x),
    "expint": lambda n, x: sc.expn(n, x) if n == int(n) >= 0 else np.nan * x,
    "Between": np.subtract,
    "LargePower": np.power,
    "Held": lambda x: x,
}


_GAMMA_LIKE = (sp.gamma, sp.beta, sp.binomial, sp.factorial)


def float_function(expr: Any, symbols: Sequence[Expr]) -> Callable[..., Array]:
    """An expression, or a list of them, as a function of arrays. Names never reach the code."""
    slots = {s: sp.Dummy("x") for s in symbols}
    parts = [part.xreplace(slots) for part in (expr if isinstance(expr, list) else [expr])]
    numbers = {
        n: sp.Float(evaluate(n), 17)
        for part in parts
        for n in part.atoms(Special, sp.Integral, sp.Sum, sp.Rational)
        if n.is_number and not (n.is_Rational and abs(n.p * n.q) < 2**60)
    }
    parts = [part.xreplace(numbers) for part in parts]
    nodes = (node for part in parts for node in sp.preorder_traversal(part))
    if any(isinstance(node, sp.Integral) or getattr(node, "is_opaque", False) for node in nodes):
        raise TooComplex(
            "an integral in several variables holds a quantity that has no formula, which is not"
            " evaluated. Use model.sample()."
        )
    found: Callable[..., Array] = sp.lambdify(
        list(slots.values()),
        parts if isinstance(expr, list) else parts[0],
        [_OWN_FUNCTIONS, "scipy"],
        cse=isinstance(expr, list),
    )
    used = {type(f).__name__ for part in parts for f in part.atoms(sp.Function)}
    if missing := used.intersection(found.__code__.co_names).difference(found.__globals__):
        raise TooComplex(
            f"{min(missing)} has no float64 form here, which several open unknowns need. Ask about"
            " one unknown at a time."
        )
    return found


def _number(value: Any) -> Array:
    return np.longdouble(mp.nstr(value, 25)) if mp.isfinite(value) else float(value)


class _Builder:
    def __init__(self, variables: Sequence[Expr]) -> None:
        self.variables, self.extended = list(variables), True

    def plain(self, expr: Expr) -> Callable[[Array], Array]:
        if not expr.free_symbols:
            number = _number(evaluate(expr, 80))
            return lambda u: u.dtype.type(number)
        if expr.is_Symbol:
            k = self.variables.index(expr)
            return lambda u: u[k]
        if isinstance(expr, sp.log):
            inner = self.signed(expr.args[0])
            return lambda u: inner(u)[0]
        operation = {
            sp.Add: np.add,
            sp.Mul: np.multiply,
            sp.Pow: np.power,
            sp.exp: np.exp,
            sp.Abs: np.abs,
        }.get(type(expr))
        if operation is None:  # SciPy's functions stop at float64
            self.extended = False
            f = float_function(expr, self.variables)
            return lambda u: f(*u.astype(float))
        parts = [self.plain(arg) for arg in expr.args]
        return lambda u: (
            reduce(operation, (part(u) for part in parts))
            if len(parts) > 1
            else operation(parts[0](u))
        )

    def _factors(self, product: Expr) -> list[_Signed]:
        """Gamma functions that differ by a constant are taken as ratios, which do not cancel."""
        groups: dict[Expr, list[tuple[Expr, Expr]]] = {}
        rest = []
        for factor in product.args:
            base, n = factor.as_base_exp()
            whole = (
                base.rewrite(sp.gamma, deep=False)
                if isinstance(base, _GAMMA_LIKE) and base.free_symbols and n.is_Integer
                else base
            )
            for part in (
                sp.Mul.make_args(whole)
                if whole != base or isinstance(base, sp.gamma) and n.is_Integer
                else [None]
            ):
                if (
                    part is not None
                    and isinstance(function := part.as_base_exp()[0], sp.gamma)
                    and function.free_symbols
                ):
                    shift, stem = function.args[0].as_coeff_Add()
                    groups.setdefault(stem, []).append((shift, n * part.as_base_exp()[1]))
                else:
                    rest.append(self.signed(factor if part is None else part**n))
        return rest + [self._gammas(stem, sorted(shifts)) for stem, shifts in groups.items()]

    def _gammas(self, stem: Expr, shifts: list[tuple[Expr, Expr]]) -> _Signed:
        lowest, count = self.plain(stem + shifts[0][0]), int(sum(n for _, n in shifts))
        steps = [(_number(evaluate(c - shifts[0][0], 80)), int(n)) for c, n in shifts[1:]]

        def log(u: Array) -> tuple[Array, Array]:
            x = lowest(u)
            return (
                sum(
                    (n * _log_rise(x, x.dtype.type(c)) for c, n in steps),
                    count * _log_gamma(x) if count else 0,
                ),
                1,
            )

        return log

    def signed(self, expr: Expr) -> _Signed:
        if not expr.free_symbols:
            value = evaluate(expr, 80)
            with mp.workprec(80):
                log, sign = _number(mp.log(abs(value))), int(mp.sign(value))
            return lambda u: (u.dtype.type(log), sign)
        if isinstance(expr, sp.exp):
            inner = self.plain(expr.args[0])
            return lambda u: (inner(u), 1)
        if expr.is_Pow or isinstance(expr, LargePower):
            base, exponent = self.signed(expr.args[0]), self.plain(expr.args[1])
            odd = bool(expr.args[1].is_odd)
            return lambda u: ((b := base(u))[0] * exponent(u), b[1] if odd else 1)
        if expr.is_Mul or (expr.is_Add and expr.has(sp.exp)):
            parts = self._factors(expr) if expr.is_Mul else [self.signed(arg) for arg in expr.args]
            return lambda u: reduce(_times if expr.is_Mul else _plus, (part(u) for part in parts))
        if isinstance(expr, _GAMMA_LIKE):
            return self.signed(sp.Mul(1, expr, evaluate=False))
        if isinstance(expr, special.Phi):
            self.extended = False
            inner = self.plain(expr.args[0])
            return lambda u: (sc.log_ndtr(inner(u).astype(float)), 1)
        whole = self.plain(expr)
        return lambda u: (np.log(np.abs(value := whole(u))), np.sign(value))


def _stirling(x: Array) -> Array:
    """log Gamma(x), less its leading terms, to a long double's digits from x = 20 on."""
    total = np.zeros_like(x)
    for top, bottom in (
        (1, 156),
        (-691, 360360),
        (1, 1188),
        (-1, 1680),
        (1, 1260),
        (-1, 360),
        (1, 12),
    ):
        total = total / (x * x) + x.dtype.type(top) / bottom
    return total / x


def _log_rise(x: Array, c: Array) -> Array:
    """log(Gamma(x + c)/Gamma(x)) for x > 0. SciPy has neither long doubles nor a safe ratio."""
    small, ratio = x < 20, np.ones_like(x)
    for j in range(20 * bool(np.any(small))):
        ratio = ratio * np.where(small, (x + j) / (x + c + j), 1)
    x = np.where(small, x + 20, x)
    return (
        np.log(ratio)
        + (x + c - 0.5) * np.log1p(c / x)
        + c * (np.log(x) - 1)
        + _stirling(x + c)
        - _stirling(x)
    )


def _log_gamma(x: Array) -> Array:
    return _log_rise(np.ones_like(x), x) - np.log(x)


def _times(a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
    return a[0] + b[0], a[1] * b[1]


def _plus(a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
    gap, alike = -np.abs(a[0] - b[0]), a[1] * b[1] > 0
    rest = (
        np.log1p(np.exp(gap))
        if np.all(alike)
        else np.where(alike, np.log1p(np.exp(gap)), np.log(-np.expm1(gap)))
    )
    return np.maximum(a[0], b[0]) + rest, (
        a[1] if np.all(alike) else np.where(a[0] >= b[0], a[1], b[1])
    )


def log_function(expr: Expr, variables: Sequence[Expr]) -> tuple[_Signed, bool]:
    """log|expr| and its sign at rows of points, and whether it keeps a long double's digits."""
    builder = _Builder(variables)
    signed = builder.signed(expr)

    def function(u: Array) -> tuple[Array, Array]:
        with np.errstate(all="ignore"):
            log, sign = signed(u)
        return np.broadcast_to(log, u.shape[1:]), sign

    return function, builder.extended
