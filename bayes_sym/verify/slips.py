"""Name the common mistake that explains why a claim is false, if one does."""

from collections.abc import Callable, Iterator, Sequence

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.atoms import Element, Label, size
from bayes_sym.algebra.comparison import Equation
from bayes_sym.algebra.samples import Sample
from bayes_sym.algebra.tidy import tidy
from bayes_sym.algebra.witnesses import GENERIC
from bayes_sym.families.record import Law
from bayes_sym.numeric.substitution import compare, conditional, put
from bayes_sym.render.text import text

_POINTS = 4
_MAX_SIZE = 80
_POWERS = {
    ("variance", 2): "it gives the standard deviation in place of the variance",
    ("variance", -1): "it gives the precision in place of the variance",
    ("std", sp.S.Half): "it gives the variance in place of the standard deviation",
    ("var", 2): "it gives the standard deviation in place of the variance",
    ("var", -1): "it gives the precision in place of the variance",
    ("sd", sp.S.Half): "it gives the variance in place of the standard deviation",
    ("sd", -sp.S.Half): "it gives the precision in place of the standard deviation",
    ("precision", -1): "it gives the variance in place of the precision",
    ("rate", -1): "it gives the scale in place of the rate",
    ("scale", -1): "it gives the rate in place of the scale",
    ("scale", sp.S.Half): "it gives the square of the scale",
}


class Tester:
    """Tells whether a repaired formula is right, at a few points with no special values."""

    def __init__(self, equation: Equation, counterexample: Sample) -> None:
        self.equation = equation
        sampler = equation.sampler()
        drawn = (sampler.draw(GENERIC) for _ in range(3 * _POINTS))
        usable = (s for s in drawn if s and equation.holds_at(s) is not None)
        self.samples = [*(s for s, _ in zip(usable, range(_POINTS), strict=False)), counterexample]

    def same(self, a: Expr, b: Expr) -> bool:
        equation = Equation(a, b, self.equation.facts, self.equation.dense)
        return all(map(equation.holds_at, self.samples))

    def is_between(self, truth: Expr, one: Expr, other: Expr) -> bool:
        inside = compare("<=", (truth - one) * (truth - other), sp.S.Zero)
        return self.same(conditional([(sp.S.One, inside), (sp.S.Zero, sp.true)]), sp.S.One)


def _whole_repairs(claimed: Expr, kind: str) -> Iterator[tuple[Expr, str]]:
    for (own, exponent), words in _POWERS.items():
        if own == kind:
            yield claimed**exponent, words
    yield claimed + 1, "it is too small by one"
    yield claimed - 1, "it is too large by one"
    yield -claimed, "its sign is wrong"
    yield 1 / claimed, "it is upside down"
    yield 1 - claimed, "it gives the complement, 1 minus the right value"


def _inner_repairs(claimed: Expr, spreads: dict[Expr, str]) -> Iterator[tuple[Expr, str]]:
    symbols = sorted((s for s in claimed.free_symbols if not isinstance(s, Element)), key=str)
    for x in symbols:
        for right, roles, words in (
            (x**2, ("sd", "var"), ", a standard deviation for a variance"),
            (sp.sqrt(x), ("sd", "var"), ", a variance for a standard deviation"),
            (1 / x, ("rate", "scale"), ", a scale for a rate"),
        ):
            cause = words * (spreads.get(x) in roles)
            yield put(claimed, {x: right}), f"{x} stands where {text(right)} belongs{cause}"
    sums = sorted((s for s in claimed.atoms(sp.Add) if s != claimed), key=sp.default_sort_key)
    for part in (*sums, *symbols):
        for step in (1, -1):
            words = f"{text(part)} is off by one: it should be {text(part + step)}"
            yield put(claimed, {part: part + step}), words
    for k, x in enumerate(symbols):
        for y in symbols[:k]:
            yield put(claimed, {x: y, y: x}), f"{y} and {x} are swapped"


def inside(claimed: Expr, spreads: dict[Expr, str], is_right: Callable[[Expr], bool]) -> str | None:
    """A slip in one part of a formula. `spreads` says which constants are an sd or a rate."""
    if size(claimed) > _MAX_SIZE or claimed.has(sp.Piecewise):  # a branch may go untested
        return None
    repairs = _inner_repairs(claimed, spreads)
    return next((words for repaired, words in repairs if is_right(repaired)), None)


def in_formula(
    truth: Expr,
    claimed: Expr,
    kind: str,
    variables: Sequence[Expr],
    spreads: dict[Expr, str],
    tester: Tester,
) -> str | None:
    """`kind` is that of the query, and `variables` are those of its density."""
    if sp.Tuple(truth, claimed).has(Label) or claimed == 0:
        return None
    for repaired, words in _whole_repairs(claimed, kind):
        if tester.same(truth, repaired):
            return words
    factor = tidy(truth / claimed, tester.equation.facts)
    is_constant = factor.free_symbols.isdisjoint(variables or factor.free_symbols)
    if truth.free_symbols and is_constant and factor != 0 and tester.same(truth, factor * claimed):
        return f"a constant is missing: it should be multiplied by {text(factor)}"
    return inside(claimed, spreads, lambda repaired: tester.same(truth, repaired))


def in_figures(truth: Expr, claimed: Expr, units: dict[Expr, Expr], tester: Tester) -> str | None:
    """`units` has what the last digit of each decimal figure in the claim is worth."""
    for figure, unit in units.items():
        for signed in {figure, -figure} & claimed.atoms(sp.Rational):
            ends = (put(claimed, {signed: signed + step}) for step in (-unit / 2, unit / 2))
            if tester.is_between(truth, *ends):
                remedy = ": write ≈ in place of =" * (signed == claimed)
                return f"the rounded figure {text(figure)} is written as exact{remedy}"
    return None


def in_law(truth: Law, claimed: Law, tester: Tester) -> str | None:
    """Compare the parameters of two members of one family, as the claim spells them."""
    if truth.family is not claimed.family:
        return None
    if len(truth.args) == 2 and all(map(tester.same, truth.args, claimed.args[::-1])):
        return "its two parameters are swapped"
    found = []
    for place, (name, value) in enumerate(claimed.spelling):
        if tester.same(truth.args[place], claimed.args[place]):
            continue
        for repaired, words in _whole_repairs(value, name):
            law = truth.family.law(**{**dict(claimed.spelling), name: repaired})
            if tester.same(truth.args[place], law.args[place]):
                found.append(f"in the parameter {name}, {words}")
                break
        else:
            return None
    return "; ".join(found) or None
