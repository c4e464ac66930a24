"""What the LaTeX and the plain-text printer share: everything but the spelling."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from typing import Any

import sympy as sp
from sympy import Expr, S
from sympy.printing.printer import Printer

from bayes_sym.algebra.atoms import Label, Reading, Statistic, size
from bayes_sym.algebra.constraints import Constraint
from bayes_sym.algebra.matrices import Listed, MatrixNode, Scalar
from bayes_sym.algebra.powers import Power
from bayes_sym.families import compound
from bayes_sym.families.record import Law
from bayes_sym.numeric import special
from bayes_sym.numeric.held import Held, LargePower
from bayes_sym.numeric.inexact import Inexact, floated
from bayes_sym.numeric.substitution import put
from bayes_sym.render import arrangement as arrange
from bayes_sym.render.nodes import (
    Distributed,
    Dots,
    Over,
    Plus,
    Quantity,
    Raised,
    Random,
    Rounded,
    Substituted,
    Times,
    Valued,
)
from bayes_sym.render.style import Context, Style

_MAX_TERMS, _MAX_FACTORS, _MAX_SIZE = 12, 5, 90  # of what is printed in full in a derivation
_SUMS = (sp.Add, Plus, special.Between, sp.MatAdd)
_PRODUCTS = (sp.Mul, sp.Pow, sp.exp, Times, Over, Raised, LargePower, sp.MatMul)


def expressions_in(item: Any) -> list[sp.Basic]:
    """The formulas in anything that can be printed."""
    if isinstance(item, Quantity):
        return [*item.targets, *item.given]
    if isinstance(item, sp.MatrixBase | list | tuple):
        return [expr for part in item for expr in expressions_in(part)]
    if isinstance(item, sp.Basic):
        return [item]
    if isinstance(item, Rounded | Valued | Random):
        return expressions_in(item.expr if isinstance(item, Random) else item.value)
    if isinstance(item, Mapping):
        return expressions_in(list(item.values()))
    if isinstance(item, Distributed):
        return [*item.targets, *item.given, *expressions_in(item.law)]
    return list(compound.expressions(item))


def context_of(item: Any, context: Context | None = None) -> Context:
    """A context in which what the model left open is read off the formulas themselves."""
    context, parts = context or Context(), expressions_in(item)
    names = {s.name.partition("[")[0] for part in parts for s in part.atoms(sp.Symbol)}
    decimals = context.decimals
    if decimals is None:
        decimals = any(arrange.is_decimal(r) for part in parts for r in part.atoms(sp.Rational))
    return replace(context, names=context.names | names, decimals=decimals)


def _abridged(terms: list[tuple[bool, Expr]]) -> list[tuple[bool, Expr]]:
    """A sum that would fill a page, without its middle."""
    sizes = [size(term, _MAX_SIZE) for _, term in terms]
    if len(terms) < 4 or (len(terms) <= _MAX_TERMS and sum(sizes) <= _MAX_SIZE):
        return terms
    kept = max(1, sum(sum(sizes[: k + 1]) < _MAX_SIZE / 3 for k in range(3)))
    return [*terms[:kept], (False, Dots("...")), *terms[-1:] * (sizes[-1] < _MAX_SIZE / 3)]


class BookPrinter(Printer):
    """Walks a formula in a book's order. A subclass spells each piece."""

    printmethod = "_no_method"  # nodes' own methods would bypass the order
    comma = ", "
    relations: dict[str, str]
    about: str
    dots: str

    def __init__(self, style: Style, context: Context) -> None:
        super().__init__()
        self.style, self.context, self.facts = style, context, context.facts
        self.values: dict[Expr, Expr] = {}  # numbers that stand where their symbols were
        self.inline = False  # fractions with a slash
        self.random = False  # the variables themselves, not their values
        self.elementwise = False  # y for y[i]
        self.index = "i"
        self.abridged = False  # long sums lose their middle, and long numbers are rounded

    @contextmanager
    def setting(self, **changes: Any) -> Iterator[None]:
        before = {name: getattr(self, name) for name in changes}
        self.__dict__.update(changes)
        try:
            yield
        finally:
            self.__dict__.update(before)

    def show(self, item: Any, **changes: Any) -> str:
        item = floated(item) if isinstance(item, Expr) and item.is_number else item
        with self.setting(**changes):
            if self.values and isinstance(item, Expr) and item in self.values:
                return self.show(self.values[item], values={})
            if isinstance(item, special.Inverse) and arrange.is_decimal(item.args[0]):
                with self.setting(context=replace(self.context, decimals=True)):
                    return str(self._print(item))
            return str(self._print(item))

    def whole(self, item: Any) -> str:
        """An item that stands alone, not inside another formula."""
        if not isinstance(item, Expr):
            return self.show(item)
        # A sum over a plate has its own place in a product.
        sums = {r: r.formula for r in item.atoms(Reading) if isinstance(r.formula, Statistic)}
        return self.show(arrange.with_phi(put(item, sums) if sums else item))

    def listed(self, items: Sequence[Any], **changes: Any) -> str:
        return self.comma.join(self.show(item, **changes) for item in items)

    def bracket(self, code: str) -> str:
        return f"({code})"

    def power(self, base: Expr, exponent: Expr) -> str:
        raise NotImplementedError

    def quotient(self, parts: arrange.Fraction) -> str:
        """A product without its sign."""
        raise NotImplementedError

    def call(self, name: str, *args: Any) -> str:
        return name + self.bracket(self.listed(args))

    def family(self, name: str, arguments: Sequence[tuple[str, Any]]) -> str:
        """A distribution, where an argument with no name is positional."""
        raise NotImplementedError

    def seen(self, expr: Expr) -> Expr:
        """What will be printed in its place."""
        expr = self.values.get(expr, expr)
        if isinstance(expr, Reading):
            return expr.formula
        expr = floated(expr) if isinstance(expr, Inexact) else expr
        wrapped = isinstance(expr, Held | Substituted | Scalar)
        return self.seen(expr.args[0]) if wrapped else expr

    def is_plain_number(self, expr: Expr) -> bool:
        """Is it printed as digits alone?"""
        if expr.is_Float:
            return bool(1e-4 < expr < 1e7)
        if not expr.is_Rational or expr.p < 0:
            return False
        return bool(expr.q == 1 or (self.context.decimals and arrange.places(expr) is not None))

    def factor(self, expr: Expr) -> str:
        """In brackets if it would fall apart inside a product."""
        seen, code = self.seen(expr), self.show(expr)
        return self.bracket(code) if isinstance(seen, _SUMS) or code.startswith("-") else code

    def base(self, expr: Expr) -> str:
        """In brackets if an exponent would seem to belong to only a part of it."""
        seen = self.seen(expr)
        loose = isinstance(seen, (*_SUMS, *_PRODUCTS, sp.factorial)) or (
            seen.is_Number and not self.is_plain_number(seen)
        )
        return self.bracket(self.show(expr)) if loose else self.show(expr)

    def signed_terms(self, expr: Expr) -> list[tuple[bool, str]]:
        if isinstance(expr, special.Between):
            return [(False, self.show(expr.args[0])), (True, self.factor(expr.args[1]))]
        found, terms = [], arrange.summands(expr)
        for negative, term in _abridged(terms) if self.abridged else terms:
            if term is S.Half and not expr.is_number:  # n/2 + 1/2, even among decimals
                found.append(
                    (negative, self.show(term, context=replace(self.context, decimals=False)))
                )
            elif term.is_Mul and not term.is_Matrix:
                parts = self.arranged(term, free=False)
                found.append((negative != parts.negative, self.quotient(parts)))
            elif isinstance(term, Reading):
                found.append((negative, self.factor(term)))
            elif isinstance(self.seen(term), _SUMS) and not negative:
                code = self.show(term)
                found.append((code.startswith("-"), code.removeprefix("-")))
            else:
                found.append(
                    (negative, self.factor(term) if found or negative else self.show(term))
                )
        return found

    def arranged(self, expr: Expr, free: bool = True) -> arrange.Fraction:
        parts = arrange.fraction(expr, self.facts, bool(self.context.decimals), free)
        for side in (parts.top, parts.bottom) if self.abridged else ():
            if sum(base.is_Add for base, _ in side) > _MAX_FACTORS:
                first = next(k for k, (base, _) in enumerate(side) if base.is_Add)
                side[first + 2 : -1] = [(Dots("..."), S.One)]
        return parts

    def _print_Dots(self, expr: Expr) -> str:
        return self.dots

    def _print_Add(self, expr: Expr, order: Any = None) -> str:
        scales = [t.as_coeff_Mul()[0] for t in expr.args] if type(expr) is sp.Add else [S.One]
        halves = all(scale.is_Rational and scale.q == 2 for scale in scales)
        if halves and (gathered := arrange.gathered(expr)) is not expr:
            return self.show(gathered)
        (negative, first), *others = self.signed_terms(expr)
        return "-" * negative + first + "".join(f" {'+-'[n]} {code}" for n, code in others)

    _print_Plus = _print_Between = _print_MatAdd = _print_Add

    def _print_Mul(self, expr: Expr) -> str:
        parts = self.arranged(expr)
        return "-" * parts.negative + self.quotient(parts)

    _print_Pow = _print_exp = _print_ExpBase = _print_Raised = _print_LargePower = _print_Mul

    def _print_Over(self, expr: Expr) -> str:
        negative, expr = arrange.unsigned(expr)
        top, bottom = ([(arg, S.One)] for arg in expr.args)
        return "-" * negative + self.quotient(arrange.Fraction(False, top, bottom, []))

    def powers(self, powers: Sequence[Power], alone: bool = False) -> list[str]:
        """Each factor's code. One that is `alone` above or below a bar needs no brackets."""
        if alone and len(powers) == 1 and powers[0][1] == 1 and powers[0][0] is not S.Exp1:
            return [self.show(powers[0][0])]
        return [
            self.factor(b) if e == 1 and b is not S.Exp1 else self.power(b, e) for b, e in powers
        ]

    def _print_Grouped(self, expr: Expr) -> str:
        return self.bracket(self.show(expr.args[0]))

    def _print_Held(self, expr: Expr) -> str:
        return self.show(expr.args[0])

    _print_Scalar = _print_Held

    def _print_Reading(self, expr: Reading) -> str:
        grouped = isinstance(expr.formula, _PRODUCTS)  # or 1/(k/n) would read as 1/k/n
        return self.bracket(self.show(expr.formula)) if grouped else self.show(expr.formula)

    def _print_Summit(self, expr: Expr) -> str:
        return self.show(Rounded(expr))

    _print_Height = _print_Summit

    def _print_NamedVector(self, law: Any) -> str:
        return self._positional(law.family.name, *law.args)

    def _print_Substituted(self, expr: Expr) -> str:
        return self.show(expr.args[0], values=dict(map(tuple, expr.args[1])))

    def _print_Valued(self, item: Valued) -> str:
        value = item.value
        if isinstance(value, list | tuple) or not arrange.needs_rounding(
            value, self.context.decimals
        ):
            return self.show(value)
        digits = self.show(Rounded(value))
        if not (value.is_Rational and value.q < 1000):
            return digits
        sign = self.about if arrange.needs_rounding(value, True) else "="
        return self.show(value, inline=True) + f" {sign} {digits}" * item.both

    def _digits_apart(self, ends: Sequence[Any]) -> int:
        """The style's digits, or as many more as tell the two ends of an interval apart."""
        digits = self.style.digits
        if len(ends) != 2 or not all(isinstance(end, Expr) for end in ends) or ends[0] == ends[1]:
            return digits
        if not all(arrange.needs_rounding(end, True) for end in ends):
            return digits
        for more in range(digits, 40):
            low, high = (Decimal(f"{m}e{p}") for m, p in (arrange.rounded(e, more) for e in ends))
            if low != high:
                return more + (more > digits)
        return digits

    def _print_Rounded(self, item: Rounded) -> str:
        value = item.value
        if isinstance(value, sp.MatrixBase):
            return self.matrix([[Rounded(entry) for entry in row] for row in value.tolist()])
        if isinstance(value, list | tuple):
            with self.setting(style=replace(self.style, digits=self._digits_apart(value))):
                return self.show([Rounded(part) for part in value])
        exact = not arrange.needs_rounding(value, True)
        with self.setting(context=replace(self.context, decimals=True)):
            return (
                self.show(value)
                if exact
                else self.digits(*arrange.rounded(value, self.style.digits))
            )

    def digits(self, mantissa: str, power: int) -> str:
        return f"{mantissa}e{power}" if power else mantissa

    def _print_Float(self, expr: Expr) -> str:
        mantissa, power = arrange.rounded(expr, min(int(expr._prec * 0.301), 60))
        return self.digits(mantissa.rstrip("0").rstrip(".") if "." in mantissa else mantissa, power)

    def matrix(self, rows: Sequence[Sequence[Any]]) -> str:
        return self.show([row[0] for row in rows] if len(rows[0]) == 1 else list(rows))

    def _print_MatrixBase(self, matrix: Any) -> str:
        return self.matrix(matrix.tolist())

    def level(self, share: Expr) -> str:
        """A probability such as 0.95, which nobody writes as 19/20."""
        return self.show(share, context=replace(self.context, decimals=True), inline=True)

    def _print_Random(self, item: Any) -> str:
        return self.show(item.expr, random=True)

    def _print_Dummy(self, expr: Expr) -> str:
        return str(self._print_Symbol(expr))

    def _print_Index(self, expr: Expr) -> str:
        return self.index

    def _print_gamma(self, expr: Expr, exp: Any = None) -> str:
        """A factorial where the argument is whole, and that is no longer."""
        less = expr.args[0] - 1
        whole = self.facts.is_integer(less) or (less.is_integer and not less.is_number)
        return self.show(sp.factorial(less, evaluate=False)) if whole else self.gamma(expr.args[0])

    _print_LargeGamma = _print_gamma

    def gamma(self, argument: Expr) -> str:
        return self.call("GammaFn", argument)

    def _print_factorial(self, expr: Expr, exp: Any = None) -> str:
        argument = expr.args[0]
        operator = isinstance(self.seen(argument), Statistic | MatrixNode)
        return (self.bracket(self.show(argument)) if operator else self.base(argument)) + "!"

    def chained(self, condition: sp.Basic) -> list[str]:
        return [
            " ".join(
                self.relations[part]
                if isinstance(part, str)
                else self.bracket(self.show(part))
                if isinstance(part, sp.Or)
                else self.show(part)
                for part in chain
            )
            for chain in arrange.chains(condition)
        ]

    def _print_Relational(self, expr: sp.Basic) -> str:
        return self.chained(expr)[0]

    def _print_Indicator(self, expr: Expr) -> str:
        relation = Constraint(expr.args[0], ">" if expr.args[1] else ">=").relation()
        return self.indicator(relation)

    def indicator(self, condition: sp.Basic) -> str:
        return self.bracket(self.show(condition))

    def _print_Law(self, law: Law) -> str:
        family, arguments = law.family, []
        for name, value in law.spelling:
            named = name == family.must_name or name not in family.parameters
            arguments.append((name if named else "", value))
        return self.family(family.name, arguments)

    def _print_VectorLaw(self, law: compound.VectorLaw) -> str:
        named = [(name if name == "precision" else "", value) for name, value in law.written]
        return self.family(law.name, named)

    def _positional(self, name: str, *values: Any) -> str:
        return self.family(name, [("", value) for value in values])

    def _print_Categorical(self, spec: compound.Categorical) -> str:
        if not spec.values:
            return self._positional("Categorical", spec.probabilities)
        chances = spec.probabilities
        chances = chances.args if isinstance(chances, Listed) else list(chances)
        return self._positional("Categorical", dict(zip(spec.values, chances, strict=True)))

    def _print_PointMass(self, spec: compound.PointMass) -> str:
        return self._positional("PointMass", spec.value)

    def _print_Mixture(self, spec: compound.Mixture) -> str:
        return self._positional("Mixture", spec.weights, list(spec.parts))

    def _print_Truncated(self, spec: compound.Truncated) -> str:
        return self._positional("Truncated", spec.inner, spec.low, spec.high)

    def _print_Written(self, spec: compound.Written) -> str:
        name = "Mass" if spec.discrete else "Density"
        return self._positional(name, spec.expr, spec.low, spec.high)

    def _print_Objective(self, spec: compound.Objective) -> str:
        return self._positional(spec.name, *spec.ends)

    def _print_Derived(self, spec: compound.Derived) -> str:
        return self._positional("Posterior", Label("earlier data"))
