"""Evaluate an expression to a relative error, raising the precision wherever digits are lost.

An expression becomes a tree of closures over mpmath's raw numbers. Each takes the values of the
variables and a precision, and asks its children for as many more bits as it will lose.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cmp_to_key, lru_cache
from itertools import pairwise
from typing import Any, TypeAlias

import sympy as sp
from mpmath import libmp as lib
from sympy import Expr
from sympy.core.relational import Relational

from bayes_sym.errors import TooComplex
from bayes_sym.numeric.precision import Real, check_time, exclusive, mp

Raw: TypeAlias = tuple[int, int, int, int]  # sign, mantissa, exponent, bit count
Point: TypeAlias = tuple[Raw, ...]
Node: TypeAlias = Callable[[Point, int], Raw]

ZERO: Raw = lib.fzero
ONE: Raw = lib.fone
NAN: Raw = lib.fnan
INF: Raw = lib.finf
CANCELLATION_BITS = 3000  # a sum that still cancels with this many more bits is zero
_OVERFLOW_BITS = 5000  # exp of an argument this long is 0 or infinity

_MPMATH = {
    sp.gamma: mp.gamma,
    sp.loggamma: mp.loggamma,
    sp.factorial: mp.factorial,
    sp.binomial: mp.binomial,
    sp.beta: mp.beta,
    sp.polygamma: lambda order, x: mp.psi(int(order), x),
    sp.harmonic: lambda n, s=1: mp.harmonic(n) if s == 1 else mp.zeta(s) - mp.zeta(s, n + 1),
    sp.zeta: mp.zeta,
    sp.lowergamma: lambda a, x: mp.gammainc(a, 0, x),
    sp.uppergamma: mp.gammainc,
    sp.Abs: abs,
    sp.Max: max,
    sp.Min: min,
    sp.Ei: mp.ei,
    sp.Si: mp.si,
    sp.Ci: mp.ci,
}
_WITH_ZEROS = (sp.sin, sp.cos, sp.tan, sp.cot, sp.acos, sp.polygamma, sp.loggamma)
HOLDS = {"==": (0,), "!=": (-1, 1), "<": (-1,), "<=": (-1, 0), ">": (1,), ">=": (0, 1)}


def _size(x: Raw) -> int:
    return x[2] + x[3] if x[1] else 0


def _loggable(x: Raw, prec: int) -> Raw:
    """mpmath's log mistakes a long number just above 1/4 for one just above 1."""
    rounded: Raw = lib.mpf_pos(x, prec) if _size(x) == -1 else x
    return rounded


def _reach(point: Point) -> int:
    """How many bits the variables themselves span: 1 - x needs that many for x near 1."""
    return sum(abs(_size(x)) + x[3] for x in point if x[1])


def _sum(parts: Sequence[Node], patience: Callable[[int], int]) -> Node:
    def node(point: Point, prec: int) -> Raw:
        bits = prec + 12
        while True:
            values = [part(point, bits) for part in parts]
            total: Raw = lib.mpf_sum(values, bits)
            sizes = [v[2] + v[3] for v in values if v[1]]
            if not sizes or (not total[1] and total != ZERO):
                return total
            lost = max(sizes) - _size(total) if total[1] else bits
            if bits - lost >= prec:
                return total
            if bits > patience(prec) + _reach(point):
                return ZERO
            bits = prec + lost + 12 if lost < bits - 8 else 2 * bits

    return node


def _product(parts: Sequence[Node]) -> Node:
    guard = len(parts).bit_length() + 1

    def node(point: Point, prec: int) -> Raw:
        total, bits = ONE, prec + guard
        for part in parts:
            total = lib.mpf_mul(total, part(point, bits), bits)
        return total

    return node


def _whole_power(base: Node, n: int) -> Node:
    guard = abs(n).bit_length() + 1

    def node(point: Point, prec: int) -> Raw:
        b = base(point, prec + guard)
        result: Raw = INF if b == ZERO and n < 0 else lib.mpf_pow_int(b, n, prec + 2)
        return result

    return node


def _power(base: Node, exponent: Node) -> Node:
    def node(point: Point, prec: int) -> Raw:
        b, e = base(point, prec + 16), exponent(point, prec + 16)
        if NAN in (b, e):
            return NAN
        if e == ZERO or b == ONE:
            return ONE
        if not b[1] or not e[1]:
            return INF if lib.mpf_gt(lib.mpf_abs(b), ONE) == lib.mpf_gt(e, ZERO) else ZERO
        if b[0] and e[2] < 0:
            return NAN
        lost = max(0, _size(e) + abs(_size(b)).bit_length())
        if lost > _OVERFLOW_BITS:
            return INF if lib.mpf_gt(b, ONE) != bool(e[0]) else ZERO
        if lost > 14:
            b, e = base(point, prec + lost + 2), exponent(point, prec + lost + 2)
        bits = prec + lost + 2
        b = _loggable(b, bits)
        result: Raw = (
            lib.mpf_exp(lib.mpf_mul(e, lib.mpf_log(b, bits), bits), prec + 2)
            if _size(e) > 64 and not b[0]  # mpmath would square once for each bit of the exponent
            else lib.mpf_pow(b, e, bits)
        )
        return result

    return node


def _exp(argument: Node) -> Node:
    def node(point: Point, prec: int) -> Raw:
        x = argument(point, prec + 12)
        if _size(x) > _OVERFLOW_BITS:
            return ZERO if x[0] else INF
        if _size(x) > 11:
            x = argument(point, prec + _size(x) + 2)
        result: Raw = lib.mpf_exp(x, prec + 2)
        return result

    return node


def _log(argument: Node) -> Node:
    def node(point: Point, prec: int) -> Raw:
        bits = prec + 8
        while True:
            x = argument(point, bits)
            if x[0]:
                return NAN
            result: Raw = lib.mpf_log(_loggable(x, prec + 8), prec + 2)
            lost = bits if result == ZERO else -_size(result)
            if bits - lost >= prec or bits > prec + CANCELLATION_BITS + _reach(point):
                return result
            bits = prec + lost + 8 if lost < bits - 8 else 2 * bits

    return node


def _call(function: Callable[..., Real], arguments: Sequence[Node]) -> Node:
    def node(point: Point, prec: int) -> Raw:
        bits = prec + 24
        values = [argument(point, bits) for argument in arguments]
        if NAN in values:
            return NAN
        # A function such as Gamma or Phi magnifies the error of a large argument.
        if (large := max(map(_size, values), default=0)) > 6:
            bits += min(2 * large, CANCELLATION_BITS)
            values = [argument(point, bits) for argument in arguments]
        with mp.workprec(bits):
            try:
                result = mp.convert(function(*(mp.make_mpf(_loggable(v, bits)) for v in values)))
            except (ZeroDivisionError, ValueError):  # mpmath's word for a pole
                return INF
            except OverflowError:  # Gamma of a number with billions of digits
                return INF
            except lib.NoConvergence as error:
                raise TooComplex(f"a special function did not converge: {error}") from None
        raw: Raw = getattr(result, "_mpf_", NAN)
        return raw

    return node


def _whole_part(argument: Node, rounded: Callable[[Raw], Raw]) -> Node:
    """A floor or a ceiling, with as many bits as it takes to see which side of a step it is on."""

    def node(point: Point, prec: int) -> Raw:
        bits = 64
        while (x := argument(point, bits))[1]:
            nearest: Raw = lib.mpf_nint(x)
            gap = lib.mpf_sub(x, nearest)
            if gap[1] and _size(gap) > _size(x) - bits + 8:
                return rounded(x)
            if bits > _reach(point) + 300 + min(_size(x), CANCELLATION_BITS):
                return nearest
            bits *= 2
        return x

    return node


def _near_zero(node: Node, argument: Node, is_even: bool) -> Node:
    """sin x is x to every digit for a tiny x, where mpmath would want as many digits of pi."""

    def guarded(point: Point, prec: int) -> Raw:
        x = argument(point, prec + 2)
        return (ONE if is_even else x) if _size(x) < -prec - 8 else node(point, prec)

    return guarded


def _steadied(node: Node) -> Node:
    """For a function with zeros or poles, near which it magnifies its argument's error."""

    def steady(point: Point, prec: int) -> Raw:
        bits, value = prec, node(point, prec)
        most = prec + CANCELLATION_BITS + _reach(point)
        while abs(_size(value)) > 12 and bits < most:
            bits = min(max(2 * bits, prec + abs(_size(value))), most)
            before, value = value, node(point, bits)
            if _size(lib.mpf_sub(before, value, 10)) < _size(value) - prec or before == value:
                break
        return value

    return steady


def _remembered(node: Node) -> Node:
    best: tuple[int, Raw] = (0, NAN)

    def constant(point: Point, prec: int) -> Raw:
        nonlocal best
        if best[0] < prec:
            best = (prec, node((), prec))
        if best[1][3] > prec + 200:  # a long mantissa would slow every later product
            rounded: Raw = lib.mpf_pos(best[1], prec + 2)
            return rounded
        return best[1]

    return constant


def _in_steps(constant: Node) -> Node:
    """A constant inside a function is asked for slightly more bits again and again."""
    return lambda point, prec: constant(point, prec | 31)


def _complemented(total: Expr) -> Expr:
    """c - c F as c times F's complement, which keeps its digits in a far tail."""
    number, parts = total.as_coeff_add()
    for part in parts:
        coefficient, function = part.as_coeff_Mul()
        if coefficient == -number and hasattr(function, "complement"):
            return sp.Add(number * function.complement(), *(p for p in parts if p is not part))
    return total


def _test(condition: sp.Basic, variables: tuple[Expr, ...]) -> Callable[[Point], bool]:
    if isinstance(condition, Relational):
        gap, signs = build(condition.lhs - condition.rhs, variables), HOLDS[condition.rel_op]
        return lambda point: lib.mpf_sign(gap(point, 8)) in signs
    tests = [_test(part, variables) for part in condition.args]
    if isinstance(condition, sp.And):
        return lambda point: all(test(point) for test in tests)
    if isinstance(condition, sp.Or):
        return lambda point: any(test(point) for test in tests)
    if isinstance(condition, sp.Not):
        return lambda point: not tests[0](point)
    return (
        _test(condition.to_nnf(simplify=False), variables)
        if tests
        else lambda point: bool(condition)
    )


def _piecewise(expr: sp.Piecewise, variables: tuple[Expr, ...]) -> Node:
    branches = [(_test(when, variables), build(value, variables)) for value, when in expr.args]
    return lambda point, prec: next(
        (value(point, prec) for holds, value in branches if holds(point)), NAN
    )


def _binder(expr: Any, variables: tuple[Expr, ...]) -> Node:
    def node(point: Point, prec: int) -> Raw:
        exact = {v: rational(mp.make_mpf(x)) for v, x in zip(variables, point, strict=True)}
        with mp.workprec(prec + 10):
            raw: Raw = expr.digits_at(exact, prec)._mpf_
        return raw

    return node


def _compound(expr: Expr, variables: tuple[Expr, ...]) -> Node:
    if isinstance(expr, sp.Piecewise):
        return _piecewise(expr, variables)
    if hasattr(expr, "digits_at"):
        return _binder(expr, variables)
    if hasattr(expr, "spelled_out"):
        return build(expr.spelled_out(), variables)
    if expr.is_Add and (safer := _complemented(expr)) is not expr:
        return build(safer, variables)
    if isinstance(expr, sp.hyper):
        n = len(expr.ap)
        parts = [build(arg, variables) for arg in (*expr.ap, *expr.bq, expr.argument)]
        return _call(lambda *v: mp.hyper(v[:n], v[n:-1], v[-1], maxterms=10**6), parts)
    parts = [build(arg, variables) for arg in getattr(expr, "operands", expr.args)]
    if expr.is_Add:
        if expr.has(sp.Integral, sp.Sum):  # each retry is a whole quadrature
            return _sum(parts, lambda prec: 2 * prec + 60)
        longest = max((n.q.bit_length() for n in expr.atoms(sp.Rational)), default=0)
        return _sum(parts, lambda prec: prec + CANCELLATION_BITS + 4 * longest)
    if expr.is_Mul:
        return _product(parts)
    if expr.is_Pow or getattr(expr, "is_held_power", False):
        exponent = expr.args[1]
        return _whole_power(parts[0], int(exponent)) if exponent.is_Integer else _power(*parts)
    if isinstance(expr, sp.exp):
        return _exp(parts[0])
    if isinstance(expr, sp.log):
        return _log(parts[0])
    if isinstance(expr, sp.floor | sp.ceiling):
        return _whole_part(parts[0], lib.mpf_floor if isinstance(expr, sp.floor) else lib.mpf_ceil)
    name = type(expr).__name__
    function = getattr(expr, "compute", None) or _MPMATH.get(type(expr)) or getattr(mp, name, None)
    if function is None or expr.is_Atom:
        raise TooComplex(f"{expr} has no numerical value. Give a value to each constant in it.")
    node = _call(function, parts)
    if isinstance(expr, sp.sin | sp.tan | sp.cos):
        node = _near_zero(node, parts[0], isinstance(expr, sp.cos))
    return _steadied(node) if isinstance(expr, _WITH_ZEROS) else node


@lru_cache(maxsize=20_000)
def build(expr: Expr, variables: tuple[Expr, ...] = ()) -> Node:
    """The closure that evaluates `expr` at a point, given in the order of `variables`."""
    if expr in variables:
        slot = variables.index(expr)
        return lambda point, prec: point[slot]
    if expr.is_Integer:
        whole: Raw = lib.from_int(expr.p)
        return lambda point, prec: whole
    if expr is sp.zoo:
        return lambda point, prec: INF
    if expr is sp.I:
        return lambda point, prec: NAN
    if expr.is_Number or expr.is_NumberSymbol:
        return _in_steps(_remembered(lambda point, prec: expr._as_mpf_val(prec)))
    if not variables:
        return _remembered(_compound(expr, ()))
    if expr.free_symbols.isdisjoint(variables):
        return _in_steps(build(expr, ()))
    return _compound(expr, variables)


def function_of(expr: Expr, *variables: Expr) -> Callable[..., Real]:
    """`expr` as f(x, ..., prec), on numbers of the private context."""
    node = build(expr, variables)

    def function(*args: Any) -> Real:
        check_time()
        return mp.make_mpf(node(tuple(x._mpf_ for x in args[:-1]), args[-1]))

    return function


@exclusive
def evaluate(expr: Expr, prec: int = 53) -> Real:
    """A number to `prec` bits; nan if it is not real."""
    return mp.make_mpf(build(expr, ())((), prec))


def rational(x: Real) -> Expr:
    """The exact value of an mpf."""
    if not mp.isfinite(x):
        return sp.nan if mp.isnan(x) else sp.oo * int(mp.sign(x))
    return sp.Rational(*lib.to_rational(x._mpf_))


def rounded(x: Real, room: Real) -> Expr:
    """A number of few digits within a thousandth of `room` of x."""
    scale = sp.S(10) ** (4 - int(mp.floor(mp.log10(room))))
    return (rational(x) * scale + sp.S.Half) // 1 / scale


def sign_of(number: Expr) -> int | None:
    """-1, 0 or 1; None if the number is not real."""
    if number.is_Rational:
        return int(number.p > 0) - int(number.p < 0)
    value = evaluate(number, 12)
    return None if mp.isnan(value) else int(mp.sign(value))


def ascending(numbers: Iterable[Expr]) -> list[Expr]:
    """Numbers in order."""

    def order(a: Expr, b: Expr) -> int:
        return sign_of(a - b) or 0

    return sorted(numbers, key=cmp_to_key(order))


def distinct(numbers: Iterable[Expr]) -> list[Expr]:
    """Numbers in order, each once however it is spelled, and then in its plainest spelling."""
    found = ascending(sorted(set(numbers), key=sp.default_sort_key))
    return found[:1] + [b for a, b in pairwise(found) if sign_of(b - a)]


class Evaluated:
    """Gives a SymPy node its `evalf`, through this evaluator."""

    __slots__ = ()

    @exclusive
    def _eval_evalf(self: Any, prec: int) -> Expr | None:
        if self.free_symbols:
            return None
        value = evaluate(self, prec)
        return sp.Float._new(value._mpf_, prec) if mp.isfinite(value) else rational(value)
