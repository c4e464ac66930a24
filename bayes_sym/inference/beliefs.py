"""A family's member from beliefs: a mean, a standard deviation, or quantiles."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.constraints import above
from bayes_sym.algebra.data import exact
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.solving import roots
from bayes_sym.distribution.scalar import probability
from bayes_sym.errors import ModelError, TooComplex
from bayes_sym.families.record import REAL, Family, Law
from bayes_sym.numeric.evaluate import evaluate, function_of
from bayes_sym.numeric.precision import Real, mp
from bayes_sym.numeric.substitution import put

DIGITS = 30  # of a parameter that has no formula


def _main(value: Expr) -> Expr:
    return value.args[0][0] if isinstance(value, sp.Piecewise) else value


def _by_formula(gaps: list[Expr], unknowns: list[Expr], facts: Facts) -> dict[Expr, Expr] | None:
    """Solve the equations one unknown at a time."""
    if not gaps:
        return {}
    for gap, x in product(gaps, unknowns):
        for root, _ in (gap.has(x) and roots(gap, x, facts)) or ():
            others = [tidy(put(other, {x: root}), facts) for other in gaps if other is not gap]
            found = _by_formula(others, [y for y in unknowns if y != x], facts)
            if found is not None and not (value := tidy(put(root, found), facts)).has(x):
                found[x] = value
                if all(c.put(found).truth() is not False for c in facts.constraints):
                    return found
    return None


def _by_newton(
    misses: list[Expr], law: Law, unknowns: list[Expr], centre: Real, spread: Real
) -> dict[Expr, Expr] | None:
    """Damped Newton steps, in the logs of positive parameters, from the best of a few starts."""
    free = [law.family.parameters[x.name] is REAL for x in unknowns]
    functions = [function_of(miss, *unknowns) for miss in misses]

    def values(u: Any) -> list[Real]:
        return [c * spread if real else mp.exp(c) for c, real in zip(u, free, strict=True)]

    def residual(u: Any) -> Any:
        found = mp.matrix([f(*values(u), mp.prec - 10) for f in functions])
        return found if all(map(mp.isfinite, found)) else found.apply(lambda _: mp.inf)

    size = mp.log(abs(centre) or 1)
    logs = [
        0,
        1.5,
        4,
        -1.5,
        size,
        -size,
        size + 2,
        2 - size,
        mp.log(spread),
        2 * mp.log(spread),
        2 * (size - mp.log(spread)),
    ]
    starts = product(
        *(
            [centre / spread, size / spread, centre / spread + 2, centre / spread - 2]
            if real
            else logs
            for real in free
        )
    )
    with mp.workprec(40):
        ranked = sorted((mp.matrix(start) for start in starts), key=lambda u: mp.norm(residual(u)))
    for u in ranked[:4]:
        for _ in range(150):
            here, h = residual(u), mp.ldexp(1, -mp.prec // 2)
            if mp.norm(here) < 10 ** -(DIGITS + 6):
                return {
                    x: sp.Rational(mp.nstr(v, DIGITS, min_fixed=-mp.inf, max_fixed=mp.inf))
                    for x, v in zip(unknowns, values(u), strict=True)
                }
            slopes = mp.matrix(
                [list((residual(u + h * mp.eye(len(u))[:, k]) - here) / h) for k in range(len(u))]
            ).T
            if not mp.isfinite(mp.norm(slopes)) or not mp.det(slopes):
                break
            step = mp.lu_solve(slopes, here)
            step /= max(1, mp.norm(step) / 2)
            better = next(
                (v for k in range(12) if mp.norm(residual(v := u - step / 2**k)) < mp.norm(here)),
                None,
            )
            if better is None or mp.norm(better) > 1e6:
                break
            u = better
    return None


def matching(family: Family, mean: Any, sd: Any, quantiles: Mapping[Any, Any]) -> dict[str, Expr]:
    """The parameters by name: exact if there is a formula, and otherwise to 30 digits."""
    points = {
        probability(p, "a quantile's probability"): exact(x, "a quantile")
        for p, x in quantiles.items()
    }
    moments = {name: exact(v, name) for name, v in (("mean", mean), ("sd", sd)) if v is not None}
    names = [name for name in family.parameters if name not in family.defaults]
    if len(points) + len(moments) != len(names) or any(
        family.parameters[name].whole for name in names
    ):
        raise ModelError(
            f"{family.name}.matching needs {len(names)} beliefs, out of mean=, sd= and quantiles=,"
            " and parameters that are not counts."
        )
    unknowns = [sp.Dummy(name) for name in names]
    law = family.law(**dict(zip(names, unknowns, strict=True)))
    stated = {"mean": law.formula("mean"), "sd": law.formula("variance")}
    if any(stated[name] is None or stated[name].is_number for name in moments) or (
        points and (family.discrete or not (family.cdf or family.quantile))
    ):
        raise ModelError(
            f"{family.name} cannot be matched to these beliefs. Give"
            f" {'quantiles' if moments else 'a mean and an sd'} instead."
        )
    goals = {name: value**2 if name == "sd" else value for name, value in moments.items()}
    facts = Facts([*law.conditions(), *(above(v) for name, v in moments.items() if name == "sd")])
    gaps = [_main(stated[name]) - goal for name, goal in goals.items()]
    found = (
        _by_formula(
            gaps + [law.formula("quantile", p) - x for p, x in points.items()], unknowns, facts
        )
        if family.quantile or not points
        else None
    )
    numbers = [*moments.values(), *points.values()]
    if (
        found is None
        and all(v.is_number for v in numbers)
        and facts.undecided(()) == ()
        and all(c.truth() is not False for c in facts.constraints)
    ):
        with mp.workprec(5 * DIGITS + 20):
            places = [evaluate(v) for v in (*points.values(), moments.get("mean")) if v is not None]
            spread = (
                evaluate(moments["sd"])
                if "sd" in moments
                else max(places) - min(places) or abs(places[0]) or mp.one
            )
            misses = [sp.log(_main(stated["sd"]) / goals["sd"])] if "sd" in moments else []
            misses += (
                [sp.asinh((_main(stated["mean"]) - goals["mean"]) / S(spread))]
                if "mean" in moments
                else []
            )
            misses += [
                sp.log(law.formula("cdf", x) / law.formula("sf", x) * (1 - p) / p)
                for p, x in points.items()
            ]
            try:
                found = _by_newton(misses, law, unknowns, places[0] if places else spread, spread)
            except TooComplex:
                found = None
    if found is None or any(put(stated[name], found).has(sp.oo, sp.nan) for name in moments):
        raise ModelError(
            f"no {family.name} has these beliefs. Check that they lie in its support, that"
            " quantiles rise with their probabilities, and that the sd is not too large."
        )
    return {x.name: found[x] for x in unknowns}
