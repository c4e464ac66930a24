"""Name a joint density: the vector family whose kernel it has."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import mentions
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.gammas import as_gammas
from bayes_sym.algebra.matrices import solve
from bayes_sym.algebra.powers import collected
from bayes_sym.algebra.terms import Term
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.quadratic import quadratic_form
from bayes_sym.families.vectors import VECTOR_FAMILIES, VectorFamily


@dataclass(frozen=True, eq=False)
class NamedVector:
    """A vector family with its arguments as SymPy matrices or matrix expressions.

    They are worked out when first asked for, since a large covariance is costly.
    """

    family: VectorFamily
    find_args: Callable[[], tuple[Any, ...]]

    @cached_property
    def args(self) -> tuple[Any, ...]:
        return self.find_args()

    @property
    def params(self) -> dict[str, Any]:
        return dict(zip(self.family.parameters, self.args, strict=True))


def named(name: str, facts: Facts, *args: Any) -> NamedVector:
    def neat(value: Any) -> Any:
        explicit = isinstance(value, sp.MatrixBase)
        return (
            sp.ImmutableMatrix(value.applyfunc(lambda e: tidy(e, facts, True)))
            if explicit
            else tidy(value, facts)
        )

    return NamedVector(VECTOR_FAMILIES[name], lambda: tuple(map(neat, args)))


def _elliptical(term: Term, variables: Sequence[Expr], facts: Facts) -> NamedVector | None:
    varying = collected(term.parted(variables)[1], facts)
    if len(varying) != 1 or any(mentions(c.gap, variables) for c in term.region):
        return None
    ((base, exponent),), d = varying, len(variables)
    form = quadratic_form(exponent if base is S.Exp1 else -base, variables)
    if (
        form is None
        or any(form.penalties)
        or (base is not S.Exp1 and mentions(exponent, variables))
    ):
        return None
    both = solve(form.precision, form.shift.row_join(sp.eye(d)))
    if both is None:
        return None
    centre, inverse = both[:, 0], both[:, 1:]
    if base is S.Exp1:
        return named("MultivariateNormal", facts, centre, inverse)
    df, least = -2 * exponent - d, -form.constant - (form.shift.T * centre)[0] / 2
    return named("MultivariateT", facts, df, centre, inverse * (2 * least / df))


def _on_simplex(term: Term, variables: Sequence[Expr], facts: Facts) -> NamedVector | None:
    last = 1 - sp.Add(*variables[:-1])
    parts = [*variables[:-1], last]
    exponents = dict(collected(term.parted(variables)[1], facts.given(term.region)))
    bounds = {
        c.gap
        for c in term.region
        if mentions(c.gap, variables)
        and not Facts(o for o in term.region if o.gap in parts).entails(c)
        or c.gap in parts
    }
    if (
        dict(term.points) != {variables[-1]: last}
        or not exponents.keys() <= set(parts)
        or bounds != set(parts)
    ):
        return None
    return named("Dirichlet", facts, sp.Matrix([exponents.get(part, S.Zero) + 1 for part in parts]))


def _of_counts(term: Term, variables: Sequence[Expr], facts: Facts) -> NamedVector | None:
    total = sp.Add(*variables)
    sums = [c.gap for c in term.region if c.op == "==" and not mentions(c.gap - total, variables)]
    betas = [(b, e) for b, e in term.powers if isinstance(b, sp.beta)]
    gammas = ((sp.gamma(argument), n * e) for b, e in betas for argument, n in as_gammas(b))
    powers = collected([*gammas, *(pair for pair in term.powers if pair not in betas)], facts)
    exponents = {
        b: e
        for b, e in Term(powers).parted(variables)[1]
        if not (isinstance(b, sp.gamma) and not (b.args[0] - total).has(*variables))
    }
    if len(sums) != 1 or any(exponents.pop(sp.factorial(x), None) != -1 for x in variables):
        return None
    if any(mentions(c.gap, variables) and c.gap not in (*variables, *sums) for c in term.region):
        return None
    n, weights, shapes = total - sums[0], dict.fromkeys(variables, S.One), {}
    for base, exponent in exponents.items():
        own = [x for x in variables if base.has(x)]
        if not own and set(sp.Add.make_args(exponent)) <= set(variables):
            weights |= {x: weights[x] * base for x in exponent.free_symbols}
        elif (
            isinstance(base, sp.gamma)
            and exponent == 1
            and len(own) == 1
            and not (base.args[0] - own[0]).has(*own)
        ):
            shapes[own[0]] = base.args[0] - own[0]
        else:
            return None
    if not shapes:
        return named(
            "Multinomial", facts, n, sp.Matrix(list(weights.values())) / sum(weights.values())
        )
    if len(shapes) < len(variables) or set(weights.values()) != {1}:
        return None
    return named("DirichletMultinomial", facts, n, sp.Matrix([shapes[x] for x in variables]))


def recognised(term: Term, variables: Sequence[Expr], facts: Facts) -> NamedVector | None:
    if variables[0] in facts.integers:
        return _of_counts(term, variables, facts)
    return (_on_simplex if term.points else _elliptical)(term, variables, facts)
