"""The vector and matrix families. Their formulas take explicit SymPy matrices."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.constraints import above, at_least, equal
from bayes_sym.algebra.matrices import determinant, inverse, is_matrix
from bayes_sym.algebra.powers import Powers
from bayes_sym.algebra.terms import Term
from bayes_sym.errors import ModelError
from bayes_sym.families.compound import VectorLaw
from bayes_sym.families.record import (
    COUNT,
    POSITIVE,
    PROBABILITY,
    REAL,
    Domain,
    Formula,
    Requirement,
    finite_if,
)
from bayes_sym.numeric.build import factorial, gamma

ONE = Domain("1", lambda x: (equal(x, 1),))


def _factored(minor: Expr) -> Expr:
    """SymPy's factoring would pull the matrices out of an entry such as (A b)[1]."""
    return minor if minor.has(sp.MatrixSymbol) else sp.factor_terms(minor)


@dataclass(frozen=True)
class VectorFamily:
    """`parameters` gives each one's kind: scalar, vector, or positive definite matrix."""

    name: str
    parameters: Mapping[str, tuple[str, Domain]]
    term: Callable[..., Term]
    mean: Formula
    covariance: Formula | None
    scipy: Formula
    mode: Formula | None = None
    discrete: bool = False
    is_matrix: bool = False
    alternatives: Mapping[str, tuple[str, Formula]] = field(default_factory=dict)
    aliases: tuple[str, ...] = ()

    def law(self, /, *positional: Expr, **named: Expr) -> VectorLaw:
        written = (*zip(self.parameters, positional, strict=False), *named.items())
        meant = [self.alternatives.get(name, (name,))[0] for name, _ in written]
        if sorted(meant) != sorted(self.parameters) or len(positional) > len(self.parameters):
            raise ModelError(
                f"these arguments do not fit {self.name}({', '.join(self.parameters)})."
            )
        order = list(self.parameters)
        return VectorLaw(
            self.name,
            tuple(pair for _, pair in sorted(zip(map(order.index, meant), written, strict=True))),
        )

    def arguments(self, written: Mapping[str, Any], size: Any = None) -> list[Any]:
        """The arguments in order, from shaped values. A scalar stands for a constant vector."""
        size = next((value.shape[0] for value in written.values() if is_matrix(value)), size)
        found = []
        for (name, value), (kind, _) in zip(written.items(), self.parameters.values(), strict=True):
            if kind != "scalar" and not is_matrix(value):
                if size is None or kind == "matrix":
                    example = (
                        f"{name}*Identity(n)"
                        if value.is_number
                        else f"{value}: Matrix(n, n)"
                        if kind == "matrix"
                        else f"{value} = [1, 2]"
                    )
                    raise ModelError(
                        f"the {name} of {self.name} must be a {kind} of known size. Give one, as in"
                        f" {example}."
                    )
                value = (
                    sp.ImmutableMatrix([value] * size)
                    if S(size).is_Integer
                    else value * sp.OneMatrix(size, 1)
                )
            wanted = {"scalar": None, "vector": (size, 1), "matrix": (size, size)}[kind]
            if (value.shape if is_matrix(value) else None) != wanted:
                raise ModelError(
                    f"the {name} of {self.name} should be a {kind} of size {size}, to fit the rest."
                )
            found.append(self.alternatives[name][1](value) if name in self.alternatives else value)
        return found

    def requirements(self, args: list[Any]) -> list[Requirement]:
        found = []
        for value, (name, (kind, domain)) in zip(args, self.parameters.items(), strict=True):
            subject = f"the {name} of {self.name}"
            if kind == "scalar":
                found.append(Requirement(subject, value, domain))
            elif kind == "vector":
                found += [
                    Requirement(f"each {name} of {self.name}", entry, domain) for entry in value
                ]
                found += [Requirement(f"the sum of {subject}", sp.Add(*value), ONE)] * (
                    domain is PROBABILITY
                )
            else:
                if (value - value.T).expand() != sp.zeros(*value.shape):
                    raise ModelError(f"{subject} must be symmetric. Make it equal its transpose.")
                size = value.rows
                minors = (
                    value.diagonal()
                    if value.is_diagonal()
                    else [_factored(determinant(value[:k, :k])) for k in range(1, size + 1)]
                )
                found += [
                    Requirement(
                        f"{subject} must be positive definite: each leading minor", m, POSITIVE
                    )
                    for m in minors
                ]
        if self.is_matrix:
            found.append(
                Requirement(
                    f"the df of {self.name}, less its size, plus 1,",
                    args[0] - args[1].rows + 1,
                    POSITIVE,
                )
            )
        return found


def _squares(x: Any, centre: Any, matrix: Any) -> tuple[Expr, Powers]:
    """(x - centre)' matrix^-1 (x - centre) as a sum of squares, and det(matrix)^(-1/2)."""
    lower, diagonal = (
        (sp.eye(matrix.rows), matrix)
        if matrix.is_diagonal()
        else matrix.LDLdecomposition(hermitian=False)
    )
    residuals = x - centre if matrix.is_diagonal() else lower.lower_triangular_solve(x - centre)
    variances = [sp.factor(v) if v.is_Add else v for v in diagonal.diagonal()]
    return sp.Add(*(r**2 / v for r, v in zip(residuals, variances, strict=True))), tuple(
        (v, -S.Half) for v in variances
    )


def _normal(x: Any, mean: Any, cov: Any) -> Term:
    form, root = _squares(x, mean, cov)
    return Term(((2 * sp.pi, -S(x.rows) / 2), *root, (S.Exp1, -form / 2)))


def _student(x: Any, df: Expr, loc: Any, shape: Any) -> Term:
    (form, root), d = _squares(x, loc, shape), S(x.rows)
    constant = gamma((df + d) / 2) / gamma(df / 2)
    return Term(((constant, S.One), (sp.pi * df, -d / 2), *root, (1 + form / df, -(df + d) / 2)))


def _over_beta(alpha: Any) -> Powers:
    return ((gamma(sp.Add(*alpha)), S.One), *((gamma(a), -S.One) for a in alpha))


def _dirichlet(x: Any, alpha: Any) -> Term:
    last = 1 - sp.Add(*x[:-1])
    parts = [*x[:-1], last]
    powers = (*_over_beta(alpha), *((p, a - 1) for p, a in zip(parts, alpha, strict=True)))
    return Term(powers, tuple(map(at_least, parts)), ((x[-1], last),))


def _counts(x: Any, n: Expr, powers: Powers) -> Term:
    ways = ((factorial(n), S.One), *((factorial(k), -S.One) for k in x))
    return Term((*ways, *powers), (*map(at_least, x), equal(sp.Add(*x), n)))


def _dirichlet_multinomial(x: Any, n: Expr, alpha: Any) -> Term:
    after = ((gamma(sp.Add(*alpha) + n), -S.One), *((gamma(a), S.One) for a in alpha + x))
    return _counts(x, n, (*_over_beta(alpha), *after))


def wishart_constant(df: Expr, scale: Any, sign: int) -> Powers:
    """What normalises a Wishart kernel (sign 1) or an inverse Wishart kernel (sign -1)."""
    d = scale.shape[0]
    gammas = ((gamma((df - j) / 2), -S.One) for j in range(d))
    return (
        (S(2), -df * d / 2),
        (sp.pi, -S(d * (d - 1)) / 4),
        *gammas,
        (determinant(scale), -sign * df / 2),
    )


def _wishart(sign: int) -> Callable[..., Term]:
    def term(x: Any, df: Expr, scale: Any) -> Term:
        trace = (inverse(scale) * x if sign > 0 else scale * inverse(x)).trace()
        powers = ((determinant(x), (sign * df - x.rows - 1) / 2), (S.Exp1, -trace / 2))
        minors = (above(determinant(x[:k, :k])) for k in range(1, x.rows + 1))
        return Term((*wishart_constant(df, scale, sign), *powers), tuple(minors))

    return term


def _spread(p: Any) -> Any:
    return sp.diag(*p) - p * p.T


def _moment(value: Any, shape: Expr, order: Any, undefined_to: int | None = None) -> Any:
    if not isinstance(value, sp.MatrixBase):
        return value
    return value.applyfunc(lambda entry: finite_if(entry, shape, order, undefined_to))


_MEAN, _MATRIX, _DF = ("vector", REAL), ("matrix", REAL), ("scalar", POSITIVE)
VECTOR_FAMILIES = {
    family.name: family
    for family in (
        VectorFamily(
            "MultivariateNormal",
            {"mean": _MEAN, "cov": _MATRIX},
            _normal,
            lambda mean, cov: mean,
            lambda mean, cov: cov,
            lambda mean, cov: ("multivariate_normal", {"mean": mean, "cov": cov}),
            mode=lambda mean, cov: mean,
            alternatives={"precision": ("cov", inverse)},
            aliases=("MVN", "MvNormal"),
        ),
        VectorFamily(
            "MultivariateT",
            {"df": _DF, "loc": _MEAN, "shape": _MATRIX},
            _student,
            lambda df, loc, shape: _moment(loc, df, 1, 1),
            lambda df, loc, shape: _moment(shape * (df / (df - 2)), df, 2, 2),
            lambda df, loc, shape: ("multivariate_t", {"df": df, "loc": loc, "shape": shape}),
            mode=lambda df, loc, shape: loc,
        ),
        VectorFamily(
            "Dirichlet",
            {"alpha": ("vector", POSITIVE)},
            _dirichlet,
            lambda alpha: alpha / sum(alpha),
            lambda alpha: _spread(alpha / sum(alpha)) / (sum(alpha) + 1),
            lambda alpha: ("dirichlet", {"alpha": alpha}),
            aliases=("Dir",),
        ),
        VectorFamily(
            "Multinomial",
            {"n": ("scalar", COUNT), "p": ("vector", PROBABILITY)},
            lambda x, n, p: _counts(x, n, tuple(zip(p, x, strict=True))),
            lambda n, p: n * p,
            lambda n, p: n * _spread(p),
            lambda n, p: ("multinomial", {"n": n, "p": p}),
            discrete=True,
            aliases=("Mult",),
        ),
        VectorFamily(
            "DirichletMultinomial",
            {"n": ("scalar", COUNT), "alpha": ("vector", POSITIVE)},
            _dirichlet_multinomial,
            lambda n, alpha: n * alpha / sum(alpha),
            lambda n, alpha: (
                _spread(alpha / sum(alpha)) * (n * (n + sum(alpha)) / (1 + sum(alpha)))
            ),
            lambda n, alpha: ("dirichlet_multinomial", {"n": n, "alpha": alpha}),
            discrete=True,
        ),
        VectorFamily(
            "Wishart",
            {"df": _DF, "scale": _MATRIX},
            _wishart(1),
            lambda df, scale: df * scale,
            None,
            lambda df, scale: ("wishart", {"df": df, "scale": scale}),
            mode=lambda df, scale: _moment(
                scale * (df - scale.shape[0] - 1), df, scale.shape[0] + 1, scale.shape[0] + 1
            ),
            is_matrix=True,
        ),
        VectorFamily(
            "InverseWishart",
            {"df": _DF, "scale": _MATRIX},
            _wishart(-1),
            lambda df, scale: _moment(
                scale / (df - scale.shape[0] - 1), df, scale.shape[0] + 1, scale.shape[0] + 1
            ),
            None,
            lambda df, scale: ("invwishart", {"df": df, "scale": scale}),
            mode=lambda df, scale: scale / (df + scale.shape[0] + 1),
            is_matrix=True,
            aliases=("InvWishart",),
        ),
    )
}
