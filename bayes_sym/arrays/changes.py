"""How a log density changes away from an anchor: its slopes, and its exact differences.

With a billion trials the terms of log f(x) are near 1e9, so log f(x) - log f(anchor) keeps seven
digits. Writing each difference out, as in log(u) - log(u0) = log1p((u - u0)/u0), keeps them all.
"""

import sympy as sp
from sympy import Expr, S
from sympy.core.function import ArgumentIndexError

from bayes_sym.algebra import gammas
from bayes_sym.algebra.atoms import Mean, Product, Total, mentions, varies
from bayes_sym.arrays.lines import ONE, ZERO, Unsupported, Value
from bayes_sym.arrays.logs import is_power, is_wide
from bayes_sym.arrays.writer import Writer
from bayes_sym.numeric import special
from bayes_sym.numeric.substitution import compare, conditional


def _along(body: Expr, length: Expr) -> Expr:
    return Total(body, length) if varies(body) else body * length


def slope(expr: Expr, x: Expr) -> Expr:
    """The derivative of a real expression, away from its jumps."""
    if not mentions(expr, (x,)) or isinstance(expr, special.Indicator | sp.sign):
        return S.Zero
    if expr == x:
        return S.One
    args = expr.args
    if expr.is_Add:
        return sp.Add(*(slope(arg, x) for arg in args))
    if expr.is_Mul:
        return sp.Add(*(sp.Mul(*args[:k], slope(a, x), *args[k + 1 :]) for k, a in enumerate(args)))
    if is_power(expr) or isinstance(expr, Product):
        return expr * log_slope(expr, x)
    if isinstance(expr, sp.log):
        return log_slope(args[0], x)
    if isinstance(expr, Total | Mean):
        found = _along(slope(expr.body, x), expr.length)
        return found / expr.length if isinstance(expr, Mean) else found
    if isinstance(expr, sp.Piecewise):
        return conditional([(slope(value, x), when) for value, when in args])
    if isinstance(expr, sp.Abs):
        return sp.sign(args[0], evaluate=False) * slope(args[0], x)
    if isinstance(expr, sp.Max | sp.Min):
        return conditional([(slope(arg, x), compare("==", arg, expr)) for arg in args])
    if not isinstance(expr, sp.Function) or isinstance(expr, sp.floor | sp.ceiling):
        raise Unsupported
    try:
        moving = [(k, arg) for k, arg in enumerate(args, 1) if mentions(arg, (x,))]
        return sp.Add(*(expr.fdiff(k) * slope(arg, x) for k, arg in moving))
    except ArgumentIndexError:
        raise Unsupported from None


def log_slope(expr: Expr, x: Expr) -> Expr:
    """The derivative of log|expr|."""
    if not mentions(expr, (x,)):
        return S.Zero
    if expr.is_Mul:
        return sp.Add(*(log_slope(arg, x) for arg in expr.args))
    if isinstance(expr, sp.exp):
        return slope(expr.args[0], x)
    if isinstance(expr, Product):
        return _along(log_slope(expr.body, x), expr.length)
    if is_power(expr):
        base, exponent = expr.args
        rate = slope(exponent, x)
        return exponent * log_slope(base, x) + (rate * sp.log(base) if rate != 0 else 0)
    return slope(expr, x) / expr


class Changes:
    """Writes differences between two points: `before` has x at the anchor, `after` `step` on."""

    def __init__(self, x: Expr, before: Writer, after: Writer, step: Value) -> None:
        self.x, self.before, self.after, self.step = x, before, after, step
        self.lines = before.lines

    def _within(self, length: Expr | None) -> "Changes":
        return Changes(self.x, self.before.within(length), self.after.within(length), self.step)

    def _parted(self, expr: Expr) -> tuple[Expr, list[Expr]]:
        moving = [arg for arg in expr.args if mentions(arg, (self.x,))]
        return expr.func(*(arg for arg in expr.args if arg not in moving)), moving

    def _of_product(self, factors: list[Expr]) -> Value:
        lines = self.lines
        change, value = self.of(factors[0]), self.before.value(factors[0])
        for factor in factors[1:]:
            own, start = self.of(factor), self.before.value(factor)
            parts = [
                lines.multiply([change, lines.add([start, own])]),
                lines.multiply([value, own]),
            ]
            change, value = lines.add(parts), lines.multiply([value, start])
        return change

    def of(self, expr: Expr) -> Value:
        """expr(x) - expr(anchor)."""
        lines, before = self.lines, self.before
        if not mentions(expr, (self.x,)):
            return ZERO
        if before.length is not None and not varies(expr):
            return before.lifted(self._within(None).of(expr))
        if expr == self.x:
            return self.step
        if expr.is_Add:
            return lines.add([self.of(arg) for arg in expr.args])
        if isinstance(expr, sp.log):
            return self.of_log(expr.args[0])
        if isinstance(expr, Total | Mean):
            return before.reduced(expr, self._within(expr.length).of(expr.body))
        if expr.is_Mul:
            fixed, moving = self._parted(expr)
            if sum(map(is_wide, expr.args)) < 2:
                return lines.multiply([before.value(fixed), self._of_product(moving)])
        if expr.is_Pow and expr.exp == 2:
            change, start = self.of(expr.base), before.value(expr.base)
            return lines.multiply([change, lines.add([lines.add([start, start]), change])])
        if expr.is_Pow and expr.exp.is_Integer and abs(expr.exp) <= 8:
            if expr.exp > 0:
                return self._of_product([expr.base] * int(expr.exp))
            ends = [writer.value(1 / expr) for writer in (before, self.after)]
            return lines.negated(lines.multiply([self.of(1 / expr)], ends))
        if isinstance(expr, sp.cos):  # cos(u + 2h) - cos(u) = -2 sin(u + h) sin(h)
            half = lines.multiply([before.value(S.Half), self.of(expr.args[0])])
            angles = lines.add([before.value(expr.args[0]), half]), half
            return lines.multiply(
                [before.value(S(-2)), *(lines.call("sin", [v], 1) for v in angles)]
            )
        direct = lines.add([self.after.value(expr)], [before.value(expr)])
        if not (is_power(expr) or expr.is_Mul or isinstance(expr, sp.exp)):
            return direct
        if before.log(expr).sign:
            return direct
        log = self.of_log(expr)
        near = lines.multiply([before.value(expr), lines.call("expm1", [log], 1)])
        small = lines.let(f"abs({log.code}) < 1")
        return lines.choose(small, small, near, direct)

    def of_log(self, expr: Expr) -> Value:
        """log|expr(x)| - log|expr(anchor)|."""
        lines, before, after = self.lines, self.before, self.after
        if not mentions(expr, (self.x,)):
            return ZERO
        if before.length is not None and not varies(expr):
            return before.lifted(self._within(None).of_log(expr))
        if expr.is_Mul:
            return lines.add([self.of_log(arg) for arg in expr.args])
        if isinstance(expr, sp.exp):
            return self.of(expr.args[0])
        if isinstance(expr, Product):
            return before.reduced(expr, self._within(expr.length).of_log(expr.body))
        if is_power(expr):
            base, exponent = expr.args
            own = before.weighted(exponent, self.of_log(base))
            if not mentions(exponent, (self.x,)):
                return own
            fixed = not mentions(base, (self.x,))
            log = before.value(sp.log(base, evaluate=False)) if fixed else after.log(base).size
            change = self.of(exponent)
            rest = lines.multiply([change, log])
            return lines.add(
                [own, rest._replace(code=lines.let(f"weighted({change.code}, {log.code})"))]
            )
        if isinstance(expr, gammas.GAMMA_LIKE):
            return lines.add([self._of_gamma(z, n) for z, n in gammas.as_gammas(expr)])
        direct = lines.add([after.log(expr).size], [before.log(expr).size])
        if expr.is_Add and is_wide(expr):
            ratio = lines.add([self._share(part, expr) for part in self._parted(expr)[1]])
        elif expr.is_Add or expr == self.x:
            ratio = lines.multiply([self.of(expr), lines.multiply([ONE], [before.value(expr)])])
        else:
            return direct
        small = lines.let(f"abs({ratio.code}) < 0.5" if is_wide(expr) else f"{ratio.code} > -0.99")
        return lines.choose(small, small, lines.log(ratio, plus_one=True), direct)

    def _share(self, part: Expr, whole: Expr) -> Value:
        """The change in one term of a sum, relative to the sum."""
        lines, (own, sign), (sum_, sum_sign) = (
            self.lines,
            self.before.log(part),
            self.before.log(whole),
        )
        share = lines.exp(lines.add([own], [sum_]))
        if self.before.log(part).sign and not self.before.log(-part).sign:
            signs = [Value(sign or "1.0")]
        else:  # a term that may change its sign has no share
            signs = [Value("nan")] if sign else []
        signs += [Value(sum_sign)] if sum_sign else []
        return lines.multiply([*signs, share, lines.call("expm1", [self.of_log(part)], 1)])

    def _of_gamma(self, z: Expr, power: int) -> Value:
        if not mentions(z, (self.x,)):
            return ZERO
        lines, step = self.lines, self.of(z)
        found = lines.call(
            "log_rising", [self.before.value(z)._replace(rel=0, slack=None), step], 4
        )
        found = lines.made(found.code, 4, [found.slack, f"16 + 4*{lines.size(step)}"])
        return lines.multiply([self.before.value(S(power)), found])
