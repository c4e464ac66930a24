"""An exact expression as NumPy source: products in log space, and sums ordered not to cancel."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from functools import reduce

import sympy as sp
from sympy import Expr, S
from sympy.core.relational import Relational

from bayes_sym.algebra import atoms
from bayes_sym.algebra.atoms import Label, varies
from bayes_sym.algebra.data import exact
from bayes_sym.algebra.facts import Facts
from bayes_sym.arrays.lines import ONE, ZERO, Lines, Unsupported, Value, literal
from bayes_sym.arrays.logs import LOGARITHMIC, Log, is_wide, log_of, log_of_product
from bayes_sym.numeric import special
from bayes_sym.numeric.evaluate import evaluate, rational
from bayes_sym.numeric.precision import mp

_ELEMENTARY = ("sin", "cos", "tan", "sinh", "cosh", "tanh", "erf", "erfc", "erfinv")
_CALLS: dict[type, str] = {
    **{getattr(sp, name): name for name in (*_ELEMENTARY, "polygamma", "zeta", "harmonic")},
    **{getattr(sp, f"a{n}"): f"arc{n}" for n in ("sin", "cos", "tan", "tan2", "sinh", "tanh")},
    sp.Ei: "expi",
    special.Phi: "ndtr",
    special.BetaCDF: "beta_tail",
    special.GammaCDF: "gamma_lower",
    special.GammaSF: "gamma_upper",
    special.StudentCDF: "student_cdf",
    special.PhiInverse: "normal_quantile",
    special.BetaQuantile: "Beta",
    special.GammaQuantile: "Gamma",
    special.StudentQuantile: "Student",
}


def label_code(text: str) -> float:
    """The float that stands for a label, far from any number that a user would mean."""
    digest = hashlib.blake2b(text.encode(), digest_size=6).digest()
    return float(2**48 + int.from_bytes(digest)) * 2.0**32


def _is_dyadic(number: Expr) -> bool:
    return bool(number.is_Rational and number.q.bit_count() == 1 and number.q <= 1024)


class Writer:
    """Writes expressions into `lines`. `bound` gives the values of symbols that are no inputs.

    With `hoist`, each part that is free of the bound symbols is handed to it, to be computed once.
    """

    def __init__(
        self,
        lines: Lines,
        facts: Facts,
        bound: Mapping[Expr, Value] | None = None,
        hoist: Callable[[Expr], str] | None = None,
    ) -> None:
        self.lines, self.facts, self.bound, self.hoist = lines, facts, bound or {}, hoist
        self.length: Expr | None = None  # of the plate that is being written
        self._values: dict[tuple[Expr, Expr | None], Value] = {}
        self._logs: dict[tuple[Expr, Expr | None], Log] = {}

    def within(self, length: Expr | None) -> "Writer":
        """This writer inside a plate of some length, or outside any."""
        other = Writer(self.lines, self.facts, self.bound, self.hoist)
        other.length, other._values, other._logs = length, self._values, self._logs
        return other

    def lifted(self, v: Value) -> Value:
        let = self.lines.let
        return v._replace(code=let(f"along({v.code})"), slack=v.slack and let(f"along({v.slack})"))

    def is_fixed(self, expr: Expr) -> bool:
        hoisted = self.hoist and not (atoms.mentions(expr, self.bound) or varies(expr))
        return bool(hoisted or expr.is_number)

    def sign_of(self, expr: Expr) -> int:
        signs = self.facts.signs(expr)
        return 1 if -1 not in signs else -1 if 1 not in signs else 0

    def value(self, expr: Expr) -> Value:
        key = (expr, self.length)
        if key not in self._values:
            found = self._value(expr)
            if not found.sign and (expr.is_Symbol or expr.is_Add or self.is_fixed(expr)):
                found = found._replace(sign=self.sign_of(expr))
            self._values[key] = found
        return self._values[key]

    def _value(self, expr: Expr) -> Value:
        lines = self.lines
        if expr.is_number:
            number = evaluate(expr, 60)
            return literal(
                float(number), not expr.is_finite or rational(mp.mpf(float(number))) == expr
            )
        if isinstance(expr, Label):
            return literal(label_code(expr.name))
        if self.length is not None and not varies(expr):
            return self.lifted(self.within(None).value(expr))
        if expr in self.bound:
            return self.bound[expr]
        if self.hoist and self.is_fixed(expr):
            return Value(lines.input(self.hoist(expr)))
        if isinstance(expr, atoms.Index) and self.length is not None:
            return lines.made(f"running_index({self.within(None).value(self.length).code})", 0)
        if expr.is_Symbol and (self.length is not None or not varies(expr)):
            return Value(lines.input(expr.name))
        if expr.is_Add:
            return self._sum(expr)
        if isinstance(expr, (*LOGARITHMIC, sp.exp)) or (expr.is_Pow and is_wide(expr)):
            return self._from_log(self.log(expr))
        if expr.is_Mul or expr.is_Pow:
            return self._product(expr)
        if isinstance(expr, sp.Piecewise):
            return self.cases([(self.value(v), when) for v, when in expr.args], Value("nan"))
        if isinstance(expr, sp.log):
            size, sign = self.log(expr.args[0])
            return (
                size._replace(code=lines.let(f"kept({sign} >= 0, {size.code})")) if sign else size
            )
        if isinstance(expr, atoms.Statistic):
            return self.reduced(expr, self.within(expr.length).value(expr.body))
        if hasattr(expr, "spelled_out"):
            return self.value(expr.spelled_out())
        return self._function(expr)

    def reduced(self, statistic: atoms.Statistic, body: Value) -> Value:
        """A statistic of its body's elements; for a product, the sum of their logs."""
        lines = self.lines
        if not varies(statistic.body):
            raise Unsupported
        if isinstance(statistic, atoms.Largest | atoms.Smallest):
            slack = body.slack and f"{body.slack}.max(-1)"
            return lines.made(f"{body.code}.{statistic.word}(-1)", body.rel, [slack], body.sign)
        text = f"total({body.code})"
        if body.is_exact and self.facts.is_integer(statistic.body):
            found = lines.made(text, 0, sign=body.sign)
        else:
            error = body.slack if body.sign else lines.error(body, 2)
            slack = error and f"total({error} + 0*{body.code})"
            found = lines.made(text, body.rel + 4, [slack], body.sign)
        if isinstance(statistic, atoms.Mean):
            return lines.multiply([found], [self.value(statistic.length)])
        return found

    def _function(self, expr: Expr) -> Value:
        lines, kind = self.lines, type(expr)
        if isinstance(expr, special.Indicator):
            gap, strict = expr.args
            return self._choose(self.sign_test(gap, ">" if strict else ">="), ONE, ZERO)
        if kind is sp.sign:
            below = self._choose(self.sign_test(expr.args[0], "<"), literal(-1.0), ZERO)
            return self._choose(self.sign_test(expr.args[0], ">"), ONE, below)
        if kind is sp.loggamma:
            return self.log(sp.gamma(*expr.args, evaluate=False)).size
        known = (*_CALLS, sp.Abs, sp.Max, sp.Min, sp.floor, sp.ceiling)
        if kind not in known or (kind is sp.harmonic and len(expr.args) > 1):
            raise Unsupported
        first, *others = args = [self.value(arg) for arg in expr.args]
        if kind is sp.Abs:
            return first._replace(code=lines.size(first), sign=1)
        if kind in (sp.Max, sp.Min):
            name = "maximum" if kind is sp.Max else "minimum"
            text = reduce(lambda a, b: f"{name}({a}, {b})", (v.code for v in args))
            slacks = [v.slack for v in args]
            return lines.made(text, max(v.rel for v in args), slacks, self.sign_of(expr))
        if kind in (sp.floor, sp.ceiling):
            text = f"{'floor' if kind is sp.floor else 'ceil'}({first.code})"
            if not first.is_exact:
                margin = f"4*EPS*{lines.error(first, 1)}"
                text = f"kept(abs({first.code} - rint({first.code})) >= {margin}, {text})"
            return lines.made(text, 0, sign=first.sign)
        # A shape that is off by a rounding or two moves these no more than their own error does.
        shapes = [v if v.slack else v._replace(rel=0) for v in others]
        if isinstance(expr, special.Inverse):
            tails = [first, self.value(1 - expr.args[0])]
            tails = [v if v.slack else v._replace(rel=0) for v in tails]
            if not shapes:
                return lines.call(_CALLS[kind], tails, 4)
            family = lines.let(f"{_CALLS[kind]}({', '.join(v.code for v in shapes)})")
            found = lines.call(
                f"{family}.quantile", tails, 32, int(kind is not special.StudentQuantile)
            )
            doubts = [f"abs({found.code}*{v.slack}/{v.code})" for v in shapes if v.slack]
            return lines.made(found.code, found.rel, [found.slack, *doubts], found.sign)
        if isinstance(expr, special.Cumulative):
            found = lines.call(_CALLS[kind], [first, *shapes], 32, 1)
            own = f"8*abs(xlogy({found.code}, {found.code}))"
            return lines.made(found.code, found.rel, [found.slack, own], 1)
        return lines.call(_CALLS[kind], args, 8)

    def grouped(self, expr: Expr) -> list[Expr]:
        """The arguments of a sum or a product, with those that are fixed as one."""
        fixed = [arg for arg in expr.args if self.is_fixed(arg)]
        if len(fixed) < 2 or len(fixed) == len(expr.args):
            return list(expr.args)
        return [expr.func(*fixed), *(arg for arg in expr.args if arg not in fixed)]

    def is_whole(self, part: Expr) -> bool:
        """Is it a whole number, or a half or a quarter of one? Sums of those are exact."""
        scale, rest = part.as_coeff_Mul()
        if not (_is_dyadic(scale) and abs(scale.p) < (2**40 if rest is S.One else 1024)):
            return False
        return rest is S.One or (self.facts.is_integer(rest) and self.value(rest).is_exact)

    def _added(self, parts: Sequence[Expr], exact: bool = False) -> Value:
        minus = [part for part in parts if part.as_coeff_Mul()[0].is_negative]
        plus = [self.value(part) for part in parts if part not in minus]
        return self.lines.add(plus, [self.value(-part) for part in minus], exact)

    def _sum(self, expr: Expr) -> Value:
        lines, parts = self.lines, self.grouped(expr)
        for part in parts:
            if isinstance(-part, atoms.Mean) and expr - part == (-part).body:
                body = self.value(expr - part)
                return lines.made(f"centred({body.code})", 2, [lines.error(body)])
        is_shift = len(parts) == 2 and is_wide(expr) and any(part.is_number for part in parts)
        if is_shift and self.sign_of(parts[0]) * self.sign_of(parts[1]) < 0:  # as 1 - exp(-x)
            return self._from_log(self.log(expr))
        # Counts are subtracted first: in b + n - k, a small b would be lost in n.
        whole = sorted(filter(self.is_whole, parts), key=lambda part: bool(part.is_number))
        if len(whole) < 2:
            return self._added(parts)
        counted = Value(self._added(whole, exact=True).code, sign=self.sign_of(sp.Add(*whole)))
        rest = [part for part in parts if part not in whole]
        return lines.add([self._added(rest), counted])

    def _product(self, expr: Expr) -> Value:
        lines, parts = self.lines, self.grouped(expr) if expr.is_Mul else [expr]
        scale, rest = expr.as_coeff_Mul()
        if scale == -1:
            return lines.negated(self.value(rest))
        is_binary = scale != 1 and _is_dyadic(scale) and abs(scale.p).bit_count() == 1
        if is_binary and not (is_wide(scale) or self.hoist):  # a power of two rounds nothing
            own = self.value(rest)
            return lines.multiply([self.value(scale), own])._replace(rel=own.rel)
        wide = [part for part in parts if is_wide(part)]
        tops: list[Value] = []
        bottoms: list[Value] = []
        if len(wide) > 1 or any(part.is_number for part in wide):
            tops.append(self._from_log(log_of_product(self, wide)))
            parts = [part for part in parts if part not in wide]
        for part in parts:
            if not part.is_Pow or is_wide(part) or self.is_fixed(part):
                tops.append(self.value(part))
                continue
            base, n = self.value(part.base), float(abs(part.exp))
            (tops if part.exp > 0 else bottoms).append(base if n == 1 else lines.power(base, n))
        return lines.multiply(tops, bottoms)

    def _from_log(self, log: Log) -> Value:
        size = self.lines.exp(log.size)
        if not log.sign:
            return size
        return size._replace(code=self.lines.let(f"{log.sign}*{size.code}"), sign=0)

    def _choose(self, test: tuple[str, str], first: Value, second: Value) -> Value:
        # A sum along a plate needs a value for each element.
        return self.lines.choose(*test, first, second, whole=self.length is not None)

    def cases(self, branches: Sequence[tuple[Value, sp.Basic]], otherwise: Value) -> Value:
        for value, when in reversed(branches):
            is_last = when is sp.true
            otherwise = value if is_last else self._choose(self.test(when), value, otherwise)
        return otherwise

    def sign_test(self, gap: Expr, op: str) -> tuple[str, str]:
        """Where `gap op 0` surely holds, and where it may."""
        let, (shift, rest) = self.lines.let, gap.as_coeff_Add()
        scale, symbol = rest.as_coeff_Mul()
        if symbol.is_Symbol and abs(scale) == 1 and exact(float(shift), "") == shift:
            # A float is read by its shortest decimal, so it compares exactly with a short one.
            sides = [self.value(symbol).code, self.value(-shift * scale).code if shift else "0"][
                :: int(scale)
            ]
            return (let(f" {op} ".join(sides)),) * 2
        found = self.value(gap)
        holds = let(f"{found.code} {op} 0")
        if not found.slack and not gap.atoms(sp.Function):  # a function may have given nan
            return holds, holds
        clear = let(f"{self.lines.size(found)} >= 4*EPS*{found.slack or 0}")
        return let(f"{holds} & {clear}"), let(f"{holds} | logical_not({clear})")

    def test(self, condition: sp.Basic) -> tuple[str, str]:
        let = self.lines.let
        if isinstance(condition, Relational):
            return self.sign_test(condition.lhs - condition.rhs, condition.rel_op)
        if condition in (sp.true, sp.false):
            return (str(bool(condition)),) * 2
        if isinstance(condition, sp.Not):
            sure, possible = self.test(condition.args[0])
            return let(f"logical_not({possible})"), let(f"logical_not({sure})")
        if not isinstance(condition, sp.And | sp.Or):
            raise Unsupported
        op = " & " if isinstance(condition, sp.And) else " | "
        sure, possible = (
            let(op.join(side)) for side in zip(*map(self.test, condition.args), strict=True)
        )
        return sure, possible

    def log(self, expr: Expr) -> Log:
        key = (expr, self.length)
        if key not in self._logs:
            found = log_of(self, expr)
            self._logs[key] = Log(found.size) if found.sign and self.sign_of(expr) > 0 else found
        return self._logs[key]

    def weighted(self, exponent: Expr, log: Value) -> Value:
        """exponent * log, which is 0 for an exponent of 0 even if the log is infinite."""
        weight = self.value(exponent)
        found = self.lines.multiply([weight, log])
        if exponent.is_number or found == ZERO:
            return found
        return found._replace(code=self.lines.let(f"weighted({weight.code}, {log.code})"))
