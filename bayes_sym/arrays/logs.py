"""Logs of expressions as NumPy source, for products that would overflow or underflow."""

from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import TYPE_CHECKING, NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra import atoms
from bayes_sym.algebra.atoms import varies
from bayes_sym.arrays.lines import ONE, Unsupported, Value, literal
from bayes_sym.numeric import special
from bayes_sym.numeric.evaluate import evaluate
from bayes_sym.numeric.held import Held, LargeGamma, LargePower
from bayes_sym.numeric.nodes import Quadrature
from bayes_sym.numeric.precision import mp

if TYPE_CHECKING:
    from bayes_sym.arrays.writer import Writer

LOGARITHMIC = (
    *(sp.gamma, LargeGamma, sp.factorial, sp.beta, sp.binomial),
    *(Quadrature, sp.besseli, sp.besselk, atoms.Product, LargePower),
)


class Log(NamedTuple):
    """The log of a magnitude, and the code for its sign unless it is never negative."""

    size: Value
    sign: str | None = None


def is_power(expr: Expr) -> bool:
    return bool(expr.is_Pow) or isinstance(expr, LargePower)


@lru_cache(maxsize=10_000)
def is_wide(expr: Expr) -> bool:
    """May it leave the range of floats although its log is moderate?"""
    if expr.is_number:
        value = evaluate(expr)
        return bool(value and mp.isfinite(value) and abs(mp.mag(value)) > 200)
    if isinstance(expr, (*LOGARITHMIC, sp.exp, special.Cumulative, special.Between)):
        return True
    if expr.is_Pow:
        return not (expr.exp.is_Rational and abs(expr.exp) <= 8) or is_wide(expr.base)
    if isinstance(expr, sp.Piecewise):
        return any(is_wide(value) for value, _ in expr.args)
    return bool(expr.is_Add or expr.is_Mul) and any(map(is_wide, expr.args))


def log_of(writer: "Writer", expr: Expr) -> Log:
    lines = writer.lines
    if expr.is_number:
        number = evaluate(expr, 120)
        with mp.workprec(120):
            size = literal(float(mp.log(abs(number))), abs(expr) in (0, 1, sp.oo))
        return Log(size, "(-1.0)" if number < 0 else None)
    if writer.length is not None and not varies(expr):
        size, sign = writer.within(None).log(expr)
        return Log(writer.lifted(size), sign and lines.let(f"along({sign})"))
    if writer.is_fixed(expr) and is_wide(expr):
        size = writer.value(sp.log(sp.Abs(expr, evaluate=False), evaluate=False))
        sign = (
            None if writer.sign_of(expr) > 0 else writer.value(sp.sign(expr, evaluate=False)).code
        )
        return Log(size, sign)
    if writer.is_fixed(expr):
        return _log_of_value(writer, expr)
    if expr.is_Mul:
        return log_of_product(writer, writer.grouped(expr))
    if isinstance(expr, sp.exp):
        return Log(writer.value(expr.args[0]))
    if isinstance(expr, sp.Abs):
        return Log(writer.log(expr.args[0]).size)
    if is_power(expr):
        return _log_of_power(writer, *expr.args)
    if expr.is_Add and is_wide(expr):
        return _log_of_sum(writer, [writer.log(part) for part in writer.grouped(expr)])
    if (
        expr.is_Add
        and S.One in expr.args
        and writer.sign_of(expr) > 0
        and not writer.is_whole(expr - 1)
    ):
        return Log(lines.log(writer.value(expr - 1), plus_one=True))
    if isinstance(expr, sp.Piecewise):
        logs = [(writer.log(value), when) for value, when in expr.args]
        size = writer.cases([(log.size, when) for log, when in logs], Value("nan"))
        if not any(log.sign for log, _ in logs):
            return Log(size)
        return Log(size, writer.cases([(Value(log.sign or "1.0"), w) for log, w in logs], ONE).code)
    if isinstance(expr, atoms.Product):
        size, sign = writer.within(expr.length).log(expr.body)
        return Log(writer.reduced(expr, size), sign and lines.let(f"{sign}.prod(-1)"))
    if isinstance(expr, Quadrature):
        return _log_of_integral(writer, expr)
    if isinstance(expr, special.Between | Held):
        return writer.log(expr.spelled_out())
    if isinstance(expr, (*LOGARITHMIC, special.Phi)):
        return Log(_log_of_function(writer, expr))
    return _log_of_value(writer, expr)


def _log_of_integral(writer: "Writer", expr: Expr) -> Log:
    # An integrand is itself written by a Writer, so the two modules need each other.
    from bayes_sym.arrays.integrals import signed_parts

    lines, logs = writer.lines, []
    if writer.length is not None:
        raise Unsupported
    bound = {symbol.name: value.code for symbol, value in writer.bound.items()}
    for sign, integral in signed_parts(expr, writer.facts):
        args = ", ".join(bound.get(name) or lines.input(name) for name in integral.names)
        found = lines.let(f"{lines.helper('log_integral', integral)}({args})")
        logs.append(
            Log(lines.made(f"{found}[0]", 1, [f"{found}[1]"]), "(-1.0)" if sign < 0 else None)
        )
    return logs[0] if len(logs) == 1 else _log_of_sum(writer, logs)


def _log_of_value(writer: "Writer", expr: Expr) -> Log:
    value = writer.value(expr)
    sign = None if value.sign > 0 else writer.lines.let(f"sign({value.code})")
    return Log(writer.lines.log(value), sign)


def _log_of_function(writer: "Writer", expr: Expr) -> Value:
    lines, args = writer.lines, expr.args
    if isinstance(expr, sp.beta | sp.binomial):
        is_beta = isinstance(expr, sp.beta)
        a, b = map(writer.value, (args[0], args[-1]) if is_beta else (args[1], args[0] - args[1]))
        rel = max(a.rel, b.rel)
        name = "log_beta" if is_beta else "log_binomial"
        found = lines.call(name, [a._replace(rel=0), b._replace(rel=0)], 3 + rel)
        return lines.made(found.code, found.rel, [found.slack, f"{64 + rel:g}"])
    if isinstance(expr, sp.besseli | sp.besselk | special.Phi):
        names = {
            sp.besseli: "log_bessel_i",
            sp.besselk: "log_bessel_k",
            special.Phi: "log_ndtr",
        }
        found = lines.call(names[type(expr)], [writer.value(arg) for arg in args], 8)
        own = f"{found.code}**2" if isinstance(expr, special.Phi) else "64"
        return lines.made(found.code, 8, [found.slack, f"minimum({own}, 64)"])
    z = writer.value(args[0] + int(isinstance(expr, sp.factorial)))
    error = lines.error(z)
    slack = error and f"{error}*(abs(log({z.code})) + 1/{z.code})"
    return lines.made(f"log_gamma({z.code})", 2, [slack, "2"])


def log_of_product(writer: "Writer", parts: Sequence[Expr]) -> Log:
    logs = [writer.log(part) for part in parts]
    # Factors free of the argument come first, so that scalars are combined before any array is.
    order = sorted(
        range(len(parts)), key=lambda k: any(str(s)[0] == "@" for s in parts[k].free_symbols)
    )
    signs = [log.sign for log in logs if log.sign]
    sign = reduce(lambda a, b: writer.lines.let(f"{a}*{b}"), signs) if signs else None
    return Log(writer.lines.add([logs[k].size for k in order]), sign)


def _log_of_power(writer: "Writer", base: Expr, exponent: Expr) -> Log:
    size, sign = writer.log(base)
    if sign and exponent.is_Integer:
        sign = sign if exponent % 2 else None
    elif sign:
        sign = writer.lines.let(
            f"power(where({sign} < 0, -1.0, 1.0), {writer.value(exponent).code})"
        )
    return Log(writer.weighted(exponent, size), sign)


def _log_of_sum(writer: "Writer", logs: Sequence[Log]) -> Log:
    lines = writer.lines
    sizes = ", ".join(log.size.code for log in logs)
    found = lines.let(f"log_sum([{sizes}], [{', '.join(log.sign or '1.0' for log in logs)}])")
    size, signed = lines.let(f"{found}[0]"), any(log.sign for log in logs)
    floor = "" if len(logs) == 2 else " + 2"
    shares = []
    for own, _ in logs:
        share, error = lines.let(f"{own.code} - {size}"), f"{lines.error(own) or '0.0'}{floor}"
        shares.append(Value(lines.let(f"spread({share}, {error}, exp({share}))"), sign=1))
    slack = lines.let(f"{lines.add(shares).code} + abs({found}[2])")
    text = f"{size} + 0*{slack}" if signed and lines.checked else size
    return Log(lines.made(text, 3, [slack]), lines.let(f"{found}[1]") if signed else None)
