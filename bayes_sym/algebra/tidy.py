"""The one simplifier: a few targeted rewrites, of which the shorter result is kept."""

from collections.abc import Iterable
from functools import lru_cache

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra import gammas
from bayes_sym.algebra.atoms import Statistic, size
from bayes_sym.algebra.constraints import regions
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import Power, Powers, collected, powers_of, product
from bayes_sym.algebra.rational import factor_list, generators
from bayes_sym.numeric import build, special
from bayes_sym.numeric.held import Held, LargePower
from bayes_sym.numeric.nodes import Opaque
from bayes_sym.numeric.substitution import absolute, conditional, extreme, put, rebuilt

_MAX_SIZE = 700  # nobody reads a longer formula, so it is not worth the time


def _is_plain(expr: Expr) -> bool:
    """A symbol, a number, or a sum of their multiples."""
    if expr.is_Add:
        return all(map(_is_plain, expr.args))
    if expr.is_Mul:
        return bool(len(expr.args) == 2 and expr.args[0].is_Rational and _is_plain(expr.args[1]))
    return (
        not expr.args or isinstance(expr, Statistic | Opaque | Held) or hasattr(expr, "is_opaque")
    )


def best_of(kind: type, options: Iterable[Expr], facts: Facts) -> Expr:
    """Max or Min of the options that the facts do not rule out."""
    sign, kept = 1 if kind is sp.Max else -1, list(dict.fromkeys(options))
    for option in list(kept):
        if any(other != option and facts.nonnegative(sign * (other - option)) for other in kept):
            kept.remove(option)
    return extreme(kind, *kept)


def _branches(expr: sp.Piecewise, facts: Facts) -> Expr:
    kept = []
    for value, when in expr.args:
        live = [r for region in regions(when) if (r := facts.undecided(region)) is not None]
        failing = [
            r for region in regions(when, False) if (r := facts.undecided(region)) is not None
        ]
        if live:
            kept.append(
                (
                    tidy(value, facts.given(live[0]) if len(live) == 1 else facts),
                    when if failing else sp.true,
                )
            )
        if not failing:
            break
        facts = facts.given(failing[0]) if len(failing) == 1 else facts
    return conditional(kept)


def _inside(expr: Expr, facts: Facts) -> Expr:
    """Tidy the arguments of a function or power, and apply what the facts decide about it."""
    if _is_plain(expr) or isinstance(expr, sp.hyper):
        return expr
    if isinstance(expr, sp.Piecewise):
        return _branches(expr, facts)
    if isinstance(expr, sp.exp):
        return build.exp(_exponent(expr.args[0], facts))
    args = [tidy(arg, facts) if isinstance(arg, Expr) else arg for arg in expr.args]
    if isinstance(expr, sp.Max | sp.Min):
        return best_of(type(expr), args, facts)
    if isinstance(expr, sp.Abs):
        return product(powers_of(absolute(args[0]), S.One, facts))
    if isinstance(expr, sp.floor | sp.ceiling) and facts.is_integer(args[0]):
        return args[0]
    if isinstance(expr, sp.log):
        pairs = collected([(args[0], S.One)], facts)
        if len(pairs) == 1 and pairs[0][0] is S.Exp1:
            return pairs[0][1]
        if len(pairs) == 1 and facts.positive(pairs[0][0]):
            return pairs[0][1] * sp.log(pairs[0][0])
    if isinstance(expr, special.Indicator):
        signs = facts.signs(args[0])
        if signs <= {1, 1 if args[1] else 0} or signs <= {-1, 0 if args[1] else -1}:
            return S.One if 1 in signs or (signs == {0} and not args[1]) else S.Zero
    return rebuilt(expr, args)


def _exponent(expr: Expr, facts: Facts) -> Expr:
    apart = sp.Add(*(tidy(part, facts) for part in sp.Add.make_args(expr)))
    return min(apart, tidy(apart, facts), key=size) if apart.is_Add else apart


def _merged(expr: Expr, facts: Facts) -> Expr:
    """`expr` with like bases merged in each product, and the insides of its functions tidied."""
    if _is_plain(expr):
        return expr
    if expr.is_Add:
        return rebuilt(expr, [_merged(arg, facts) for arg in expr.args])
    if not (expr.is_Mul or expr.is_Pow or isinstance(expr, LargePower)):
        return _inside(expr, facts)
    pairs = collected([(expr, S.One)], facts)
    new = _prepared(pairs, facts)
    same = new == pairs and len(pairs) == len(sp.Mul.make_args(expr)) and not expr.has(sp.Abs)
    if same and all(b.is_Symbol or b.is_Rational or e.is_Integer for b, e in pairs):
        nested = any(a.is_Pow and a.base.is_Pow for a in (expr, *expr.args))
        return product(new) if nested else expr
    return product(new)


def _under_one_exponent(pairs: Powers) -> Powers:
    """2^(k + 1)/3^k as 2 (2/3)^k. In p^k q^(10 - k) the exponents mean something, and stay."""
    groups: dict[Expr, list[tuple[Power, Expr, Expr]]] = {}
    for base, exponent in pairs:
        if base.is_Rational and base.p > 0 and not exponent.is_Rational:
            shift, rest = exponent.as_coeff_Add()
            sign, rest = rest.as_coeff_Mul()
            if shift in (-1, 0, 1) and sign in (-1, 1):
                groups.setdefault(rest, []).append(((base, exponent), sign, shift))
    for rest, group in groups.items():
        if len(group) > 1:
            kept = [pair for pair in pairs if all(pair != own for own, _, _ in group)]
            ratio = sp.Mul(*(base**sign for (base, _), sign, _ in group))
            pairs = collected([*kept, (ratio, rest), *((b, c) for (b, _), _, c in group)])
    return pairs


def _prepared(pairs: Powers, facts: Facts) -> Powers:
    found: list[Power] = []
    for base, exponent in _under_one_exponent(pairs):
        if base is S.Exp1:
            found.append((base, _exponent(exponent, facts)))
        elif exponent.is_Integer:
            found.append((_merged(base, facts), exponent))
        else:
            found.append((tidy(base, facts), tidy(exponent, facts)))
    return pairs if tuple(found) == pairs else collected(found, facts)


def _in_common_terms(expr: Expr) -> Expr:
    """Rewrite related generators, such as b^(k + 1) and b^k, so that they can cancel."""
    found = list(dict.fromkeys(generators(expr)))
    functions = [g for g in found if isinstance(g, gammas.GAMMA_LIKE)]
    lowest = gammas.floors(functions) if len(functions) > 1 else {}
    return put(expr, {f: gammas.lowered(f, lowest) for f in functions}) if lowest else expr


def _without_common_powers(expr: Expr, facts: Facts) -> Expr:
    """A sum with the symbolic powers and exponentials that its terms share taken out in front."""
    terms = [dict(collected([(part, S.One)], facts)) for part in expr.args]
    common: dict[Expr, Expr] = {}
    for base, first in terms[0].items():
        exponents = [term.get(base) for term in terms]
        if None in exponents or (first.is_Integer and base is not S.Exp1):
            continue
        if base is S.Exp1:
            shared = set.intersection(*(set(sp.Add.make_args(e)) for e in exponents))
            common[base] = sp.Add(*shared)
        elif all((e - first).is_Integer for e in exponents):
            common[base] = first + min(e - first for e in exponents)
    if not any(e != 0 for e in common.values()):
        return expr
    rest = sp.Add(*(product((b, e - common.get(b, 0)) for b, e in term.items()) for term in terms))
    return product(common.items()) * rest


def _minuses(total: Expr) -> int:
    """How many more of a sum's symbolic terms are negative than positive."""
    return sum(1 if t.as_coeff_Mul()[0] < 0 else -1 for t in total.args if not t.is_Number)


def _looks_negative(total: Expr, facts: Facts) -> bool:
    if all(t.as_coeff_Mul()[0] > 0 for t in total.args):
        return False
    if total.is_number and total.has(Opaque):  # looks are not worth a quadrature
        return _minuses(total) > 1
    signs = facts.signs(total)
    return 1 not in signs or (-1 in signs and _minuses(total) > 1)


def _exponential_inside(pairs: Powers, facts: Facts) -> Expr | None:
    """The product with its exponential multiplied into a sum that has exponentials of its own."""
    sums = [base for base, exponent in pairs if base.is_Add and exponent == 1 and base.has(sp.exp)]
    outer = [pair for pair in pairs if pair[0] is S.Exp1]
    if len(sums) != 1 or not outer:
        return None
    inside = sp.Add(*(tidy_powers([(part, S.One), *outer], facts) for part in sums[0].args))
    return product(p for p in pairs if p not in outer and p[0] != sums[0]) * inside


def _cancelled(pairs: Powers, facts: Facts, thorough: bool, lowering: bool = True) -> Expr:
    lifted = [
        (
            (
                _without_common_powers(b, facts)
                if b.is_Add and e.is_Integer and not _is_plain(b)
                else b
            ),
            e,
        )
        for b, e in pairs
    ]
    pairs = collected(lifted, facts) if tuple(lifted) != pairs else pairs
    whole = [(b, e) for b, e in pairs if e.is_Integer and abs(e) < 100 and b is not S.Exp1]
    others = [pair for pair in pairs if pair not in whole]
    coefficient, found = factor_list(
        _in_common_terms(product(whole)) if lowering else product(whole), thorough
    )
    factors = list(found)
    bases = {base for base, _ in others}
    for k, (base, n) in enumerate(factors):
        # Positive things should look positive: (1 - x)/log(1/x), not (x - 1)/log(x).
        if base.is_Add and base not in bases and (-base in bases or _looks_negative(base, facts)):
            factors[k], coefficient = (-base, n), coefficient * (-1) ** abs(n)
    for k, (base, n) in enumerate(factors):
        if (
            coefficient < 0
            and n % 2
            and base.is_Add
            and base not in bases
            and not facts.nonnegative(base)
            and _minuses(base) >= 0
        ):
            factors[k], coefficient = (-base, n), -coefficient
    result = collected([(coefficient, S.One), *((b, S(n)) for b, n in factors), *others], facts)
    if any(isinstance(base, sp.gamma) for base, _ in result):
        return product(gammas.regrouped(result, facts))
    return product(result)


@lru_cache(maxsize=8192)
def tidy(expr: Expr, facts: Facts, thorough: bool = False) -> Expr:
    """An equal expression, no longer than `expr`. With `thorough`, polynomials are factorised."""
    if (
        _is_plain(expr)
        or size(expr, _MAX_SIZE) >= _MAX_SIZE
        or expr.has(sp.oo, -sp.oo, sp.zoo)
        and not expr.has(Opaque, sp.Piecewise)
    ):
        return expr
    merged = _merged(expr, facts)
    if _is_plain(merged) or not (merged.is_Add or merged.is_Mul or merged.is_Pow):
        return merged
    pairs = collected([(merged, S.One)], facts)
    related = sum(isinstance(base, gammas.GAMMA_LIKE) for base, _ in pairs) > 1
    sums = [base for base, exponent in pairs if base.is_Add and exponent.is_Integer]
    backwards = any(all(t.as_coeff_Mul()[0] < 0 for t in s.args) for s in sums)
    if not (
        related or backwards or any(not _is_plain(s) or len(sums) > 1 or thorough for s in sums)
    ):
        return merged
    cancelled = _cancelled(pairs, facts, thorough)
    if size(cancelled) > size(merged) + 1:
        has_gammas = any(base.has(*gammas.GAMMA_LIKE) for base in sums)
        plainly = _cancelled(pairs, facts, thorough, lowering=False) if has_gammas else merged
        cancelled = min(merged, plainly, key=size)
    inside = _exponential_inside(pairs, facts)
    return cancelled if inside is None else min(cancelled, inside, key=size)


def tidy_powers(powers: Iterable[Power], facts: Facts) -> Expr:
    """The tidy product of (base, exponent) pairs."""
    return tidy(product(collected(powers, facts)), facts)
