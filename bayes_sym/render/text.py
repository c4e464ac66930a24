"""Formulas as plain text, in the notation that models are written in."""

from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp
from sympy import Expr, S
from sympy.printing.str import StrPrinter

from bayes_sym.algebra.atoms import Index, Statistic
from bayes_sym.numeric.long_numbers import abridged_text, is_unprintable
from bayes_sym.render import arrangement as arrange
from bayes_sym.render.nodes import Distributed, Quantity, Times
from bayes_sym.render.printer import BookPrinter, context_of
from bayes_sym.render.style import Style, style_of

_FUNCTIONS = {"Abs": "abs", "beta": "B", "ceiling": "ceil", "Max": "max", "Min": "min"}
_HEADS = {
    "prob": "P",
    "mean": "E",
    "variance": "Var",
    "std": "SD",
    "covariance": "Cov",
    "mode": "MAP",
    "fisher_information": "Fisher",
    **{kind: kind.upper() for kind in ("lms", "mle", "hpd")},
    "likelihood": "L",
    "norm": "L1",
    "argmin": "argmin",
}


class TextPrinter(BookPrinter, StrPrinter):
    relations = {op: op for op in ("<", "<=", ">", ">=", "!=")} | {"==": "="}
    about, dots = "≈", "..."

    def power(self, base: Expr, exponent: Expr) -> str:
        exponent = arrange.gathered(exponent)
        if base is S.Exp1:
            return self.call("exp", exponent)
        if exponent == S.Half:
            return self.call("sqrt", base)
        return f"{self.base(base)}^{self.base(exponent)}"

    def quotient(self, parts: arrange.Fraction) -> str:
        code = "*".join(self.powers(parts.top + parts.beside)) or "1"
        if not parts.bottom:
            return code
        (base, exponent), *others = parts.bottom
        below = "*".join(self.powers(parts.bottom, alone=bool(others)))
        single = not others and (
            exponent != 1 or isinstance(self.seen(base), sp.Pow | sp.factorial)
        )
        return f"{code}/{below if single else self.bracket(below) if others else self.base(base)}"

    def family(self, name: str, arguments: Sequence[tuple[str, Any]]) -> str:
        codes = (f"{key}=" * bool(key) + self.whole(value) for key, value in arguments)
        return f"{name}({', '.join(codes)})"

    def _print_Symbol(self, expr: Expr) -> str:
        return str(expr.name)

    def _print_Element(self, expr: Expr) -> str:
        return str(expr.name if self.elementwise else f"{expr.name}[{self.index}]")

    def _print_Label(self, expr: Expr) -> str:
        return f"'{expr.name}'" if '"' in expr.name else f'"{expr.name}"'

    def _print_Rational(self, expr: Expr) -> str:
        if is_unprintable(expr):
            return abridged_text(expr)
        return arrange.decimal(expr) if self.is_plain_number(abs(expr)) else f"{expr.p}/{expr.q}"

    _print_Integer = _print_Rational

    def _print_Exp1(self, expr: Expr) -> str:
        return "exp(1)"

    def _print_Function(self, expr: Expr) -> str:
        name = type(expr).__name__
        return self.call(_FUNCTIONS.get(name, name), *expr.args)

    _print_Max = _print_Min = _print_MinMaxBase = _print_Function

    def _print_polygamma(self, expr: Expr) -> str:
        name = {0: "digamma", 1: "trigamma"}.get(expr.args[0])
        return self.call(name, expr.args[1]) if name else self._print_Function(expr)

    def _print_Times(self, expr: Expr) -> str:
        negative, expr = arrange.unsigned(expr)
        factors = expr.args if isinstance(expr, Times) else [expr]
        return "-" * negative + " * ".join(map(self.factor, factors))

    def _print_Statistic(self, expr: Statistic) -> str:
        return f"{expr.word}({self.show(expr.body, elementwise=not expr.body.has(Index))})"

    def _print_Product(self, expr: Expr) -> str:
        own = isinstance(expr, Statistic)
        return self._print_Statistic(expr) if own else str(expr)

    def _print_Integral(self, expr: Expr) -> str:
        code = self.show(expr.function)
        for limit in expr.limits:
            code = (
                f"{'sum' if isinstance(expr, sp.Sum) else 'integral'}({code}, {self.listed(limit)})"
            )
        return code

    _print_Sum = _print_Integral

    def _print__Solved(self, expr: Expr) -> str:
        return self.call(type(expr).__name__, *expr.args)

    def _print_Deferred(self, expr: Expr) -> str:
        return self.call(expr.word, *expr.args[1:])

    def _print_Derivative(self, expr: Expr) -> str:
        return "".join(f"d/d{self.show(x)} " for x in expr.variables) + self.factor(expr.expr)

    def _print_Piecewise(self, expr: Expr) -> str:
        main = arrange.main_branch(expr)
        if self.abridged and main and main[0] == 1 and expr.args[-1][0] == 0:
            return self.indicator(main[1])
        return self.bracket(self.cases(expr))

    def indicator(self, condition: sp.Basic) -> str:
        return f"1{{{self.show(condition)}}}" if self.abridged else super().indicator(condition)

    def cases(self, expr: Expr) -> str:
        return " else ".join(
            self.show(value) + ("" if when is sp.true else f" if {self.show(when)}")
            for value, when in expr.args
        )

    def whole(self, item: Any) -> str:
        return self.cases(item) if isinstance(item, sp.Piecewise) else super().whole(item)

    def _print_And(self, expr: sp.Basic) -> str:
        return " and ".join(self.chained(expr))

    def _print_Or(self, expr: sp.Basic) -> str:
        return " or ".join(map(self.show, expr.args))

    def _print_Not(self, expr: sp.Basic) -> str:
        return f"not ({self.show(expr.args[0])})"

    def _print_Choice(self, spec: Any) -> str:
        first, when, second = map(self.show, (spec.first, spec.condition, spec.second))
        first = self.bracket(first) if type(spec.first) is type(spec) else first
        return f"{first} if {when} else {second}"

    def _print_Written(self, spec: Any) -> str:
        code = super()._print_Written(spec)
        return code if spec.normalize else code[:-1] + ", normalize=False)"

    def _conditioned(self, targets: Sequence[Any], given: Sequence[Any]) -> str:
        return " | ".join(filter(None, [self.listed(targets), self.listed(given)]))

    def _print_Quantity(self, item: Quantity) -> str:
        if item.kind == "shown":
            return self.show(item.targets[0])
        if item.kind in ("density", "mass"):
            head = self.style.density if item.kind == "density" else self.style.mass
            at = item.at is not None and sp.Eq(item.targets[0], item.at, evaluate=False)
            return f"{head}({self._conditioned(item.targets if at is False else [at], item.given)})"
        targets = self.listed(item.targets) + (
            "" if item.at is None else f", {self.level(item.at)}"
        )
        inside = " | ".join(filter(None, [targets, self.listed(item.given)]))
        head = _HEADS.get(item.kind, item.kind.capitalize())
        return f"{head}({inside})" if head in "PL" else f"{head}[{inside}]"

    def _print_Distributed(self, item: Distributed) -> str:
        return f"{self._conditioned(item.targets, item.given)} ~ {self.show(item.law)}"

    def _print_Pick(self, expr: Expr) -> str:
        return f"{self.base(expr.args[0])}[{self.listed(expr.args[1:])}]"

    def _print_list(self, items: Any) -> str:
        return f"[{self.listed(list(items))}]"

    _print_tuple = _print_list

    def _print_Listed(self, expr: Expr) -> str:
        return self._print_list(expr.args)

    def _print_dict(self, table: Mapping[Any, Any]) -> str:
        return "{" + ", ".join(f"{self.show(k)}: {self.show(v)}" for k, v in table.items()) + "}"

    _print_mappingproxy = _print_dict

    def _print_Dot(self, expr: Expr) -> str:
        return " @ ".join(map(self.factor, expr.args))

    def _print_MatMul(self, expr: Expr) -> str:
        scale, matrices = expr.as_coeff_matrices()
        code = " @ ".join(map(self.factor, matrices))
        return code if scale == 1 else f"-{code}" if scale == -1 else f"{self.factor(scale)}*{code}"

    def _print_Transpose(self, expr: Expr) -> str:
        return self.base(expr.args[0]) + ".T"

    def _print_Inverse(self, expr: Expr) -> str:
        return self.call("inv", expr.args[0])

    def _print_Determinant(self, expr: Expr) -> str:
        return self.call("det", expr.args[0])

    def _print_LazyProduct(self, expr: Expr) -> str:
        return f"prod({self.show(expr.body, elementwise=True)})"

    def _print_Identity(self, expr: Expr) -> str:
        return self.call("Identity", expr.args[0])

    def _print_Diagonal(self, expr: Expr) -> str:
        return self.call("diag", expr.args[0])

    _print_Transposed, _print_Inverted = _print_Transpose, _print_Inverse
    _print_Eye, _print_DiagMatrix = _print_Identity, _print_Diagonal


def text(item: Any, style: Style | str | None = None) -> str:
    """Any result as plain text that the notation can read back.

    >>> n, k, b = sp.symbols("n k b")
    >>> text((b + n - k) ** 2 / 2)
    '(b + n - k)^2/2'
    """
    if hasattr(item, "latex") or isinstance(item, str):
        return str(item)
    return TextPrinter(style_of(style), context_of(item)).whole(item)
