"""Draws from a posterior: exact for whatever closed, and by NUTS for the rest."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp
from scipy import linalg, stats
from sympy import Expr, S

from bayes_sym.algebra.atoms import Label
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.matrices import Listed, is_matrix
from bayes_sym.algebra.terms import Term, Terms, put_all
from bayes_sym.calculus.joint import Factor, Joint
from bayes_sym.calculus.outcomes import total
from bayes_sym.calculus.rules import eliminate
from bayes_sym.distribution.scalar import Distribution
from bayes_sym.errors import ModelError, SamplingWarning, TooComplex
from bayes_sym.families.compound import Derived
from bayes_sym.inference import linear, nuts
from bayes_sym.inference.binding import bound, needed, unrolled
from bayes_sym.inference.existence import check_answerable
from bayes_sym.inference.links import observed_names
from bayes_sym.inference.question import Question, network_of
from bayes_sym.inference.reduction import Reduction
from bayes_sym.notation.given import Given
from bayes_sym.notation.program import Declaration, Program, stem
from bayes_sym.numeric.logarithms import float_function
from bayes_sym.numeric.substitution import put

Values = dict[Expr, Any]


class Draws(dict[str, Any]):
    """An array of the shape (chain, draw, ...) for each name, which is what ArviZ reads.

    `sampled` are the variables that came from MCMC, with their worst `r_hat` and the number of
    `divergences`. A variable with labels holds places in `labels`.
    """

    sampled: tuple[str, ...] = ()
    r_hat: float | None = None
    divergences: int = 0
    labels: tuple[str, ...] = ()

    def __repr__(self) -> str:
        chains, draws = next(iter(self.values())).shape[:2]
        head = f"{chains} chains of {draws} draws of {', '.join(self)}"
        if not self.sampled:
            return f"{head}, all exact and independent"
        return (
            f"{head}; Monte Carlo by NUTS for {', '.join(self.sampled)}: R-hat {self.r_hat:.3f},"
            f" {self.divergences} divergences"
        )


def _at(expr: Expr, values: Values, size: int) -> Any:
    symbols = list(expr.free_symbols)
    with np.errstate(all="ignore"):
        return np.broadcast_to(
            float_function(expr, symbols)(*(values[s] for s in symbols)), size
        ).astype(float)


def _by_quantile(x: Expr, terms: Terms, facts: Facts, values: Values, size: int, rng: Any) -> Any:
    """Any conditional at all, through the compiled inverse of its distribution function."""
    parents = sorted({s for term in terms for s in term.symbols} - {x}, key=str)
    plain = {s: sp.Symbol(f"v{k}") for k, s in enumerate([x, *parents])}
    own = [
        replace(t, points=tuple((plain[x], v) for y, v in t.points if y == x), dimension=0)
        for t in put_all(
            [replace(t, points=tuple(p for p in t.points if p[0] == x)) for t in terms], plain
        )
    ]
    known = tuple(c.put(plain) for c in facts.constraints if c.gap.free_symbols <= set(parents))
    declaration = Declaration("v0", Derived(plain[x], tuple(own), x in facts.integers, known))
    conditional = Distribution(Question(Program({"v0": declaration}), Given(), plain[x]))
    return conditional.compile()({plain[s].name: values[s] for s in parents}).quantile(
        rng.uniform(size=size)
    )


def _from_term(x: Expr, term: Term, facts: Facts, values: Values, size: int, rng: Any) -> Any:
    if x in dict(term.points):
        return _at(dict(term.points)[x], values, size)
    _, steps = eliminate(term, x, facts, closed_only=True) or ([], [])
    if (
        len(steps) == 1
        and steps[0].rule == "recognise"
        and steps[0].law.family.scipy
        and steps[0].law.family.name != "VonMises"
    ):
        name, arguments = steps[0].law.family.scipy(*steps[0].law.args)
        arrays = {key: _at(S(value), values, size) for key, value in arguments.items()}
        whole = {
            key: a.astype(int) if facts.is_integer(S(arguments[key])) else a
            for key, a in arrays.items()
        }
        return getattr(stats, name).rvs(**whole, size=size, random_state=rng)
    return _by_quantile(x, [term], facts, values, size, rng)


def _conditional(x: Expr, terms: Terms, facts: Facts, values: Values, size: int, rng: Any) -> Any:
    """Draws of x given the variables that were eliminated after it: a term, then a value."""
    if len(terms) == 1:
        return _from_term(x, terms[0], facts, values, size, rng)
    logs = []
    for term in terms:
        fixed = [sp.Eq(y, v, evaluate=False) for y, v in term.points if y != x]
        weight = total(
            (
                eliminate(
                    replace(term, points=tuple(p for p in term.points if p[0] == x)), x, facts
                )
                or ([], [])
            )[0],
            facts,
        )
        if weight.has(sp.Integral, sp.Sum) and weight.free_symbols:
            return _by_quantile(x, terms, facts, values, size, rng)
        log = (
            _at(sp.Add(*nuts.logs(Term.of(weight).powers)), values, size)
            if weight != 0
            else np.full(size, -np.inf)
        )
        for equation in fixed:
            log = np.where(
                np.isclose(_at(equation.lhs - equation.rhs, values, size), 0), log, -np.inf
            )
        logs.append(np.nan_to_num(log, nan=-np.inf, neginf=-np.inf))
    chosen, found = (
        np.argmax(np.array(logs) + rng.gumbel(size=(len(terms), size)), axis=0),
        np.empty(size),
    )
    for k in np.unique(chosen):
        rows = chosen == k
        found[rows] = _from_term(
            x, terms[k], facts, {s: v[rows] for s, v in values.items()}, int(rows.sum()), rng
        )
    return found


def _block_draws(reduction: Reduction, values: Values, size: int, rng: Any) -> dict[str, Any]:
    def floats(matrix: Any) -> Any:
        return np.array(matrix, dtype=float)

    if block := reduction.block:
        lower = linalg.cholesky(floats(block.precision), lower=True)
        noise = linalg.solve_triangular(lower.T, rng.normal(size=(len(lower), size)))
        stacked = (floats(block.mean) + noise * np.sqrt(_at(block.scale, values, size))).T
        parts = np.split(
            stacked, np.cumsum([int(n or 1) for n in block.unknowns.values()])[:-1], axis=1
        )
        return {
            x.name: part if n else part[:, 0]
            for (x, n), part in zip(block.unknowns.items(), parts, strict=True)
        }
    assert reduction.wishart
    name, inverse, df, scatter, mean = reduction.wishart
    d = scatter.shape[0]
    covariances = stats.invwishart.rvs(
        float(df), floats(scatter), size=size, random_state=rng
    ).reshape(size, d, d)
    found = {name: covariances if inverse else np.linalg.inv(covariances)}
    if mean:
        noise = np.linalg.cholesky(covariances) @ rng.normal(size=(size, d, 1))
        found[mean[0]] = (floats(mean[1]) + noise / np.sqrt(float(mean[2])))[..., 0]
    return found


def _coded(joint: Joint, codes: Mapping[Expr, Expr]) -> Joint:
    factors = tuple(Factor(put_all(factor.terms, codes)) for factor in joint.factors)
    return replace(joint, factors=factors) if codes else joint


def _labels(terms: Iterable[Term]) -> list[Expr]:
    return list(dict.fromkeys(v for term in terms for _, v in term.points if isinstance(v, Label)))


def sample(
    program: Program, given: Given, draws: int, rng: Any, progress: bool, exact_only: bool = False
) -> Draws:
    """`draws` draws in each of four chains, of everything that is not observed."""
    if not (isinstance(draws, int | np.integer) and 0 < draws <= 10**7):
        raise ModelError(f"draws must be a whole number from 1 to ten million, not {draws}.")
    rng, size = np.random.default_rng(rng), nuts.CHAINS * draws
    instance = bound(program, given, ())
    try:
        reduction = linear.reduced(instance)
    except TooComplex:  # a Laplace prior, which goes to NUTS
        reduction = None
    names = [
        n
        for n in (reduction.instance.program if reduction else program).declarations
        if not instance.is_observed(n) and "standardised" not in n
    ]
    if reduction is None:
        instance = bound(program, given, map(sp.Symbol, names))
        hidden = {n for n in names if program.declarations[n].plate}
        instance = unrolled(instance, hidden) if hidden else instance
    else:
        reduction = replace(
            reduction, instance=replace(reduction.instance, wanted=tuple(map(sp.Symbol, names)))
        )
    network = network_of(instance, reduction=reduction)
    labels = _labels(term for piece in network.pieces for term in piece.terms)
    codes = {label: S(k) for k, label in enumerate(labels)}
    joint = _coded(network.joint(), codes)
    if missing := {s for factor in joint.factors for s in factor.symbols} - set(joint.unknowns):
        raise ModelError(
            "sampling needs numbers. Give values to"
            f" {', '.join(sorted({stem(s.name) for s in missing}))}."
        )
    joint = joint.eliminated(closed_only=True)
    if len(joint.unknowns) < 2:
        joint = joint.eliminated()
    check_answerable(joint, network, observed_names(program, given))
    result, values = Draws(), Values()
    if joint.unknowns and exact_only:
        raise TooComplex(
            "this joint has no closed form to draw from exactly. Use model.sample(), which runs"
            " MCMC and reports on it."
        )
    if joint.unknowns:
        chains = nuts.run(joint, draws, rng, progress)
        values = {x: array.ravel() for x, array in chains.values.items()}
        result.sampled = tuple(dict.fromkeys(stem(x.name) for x in joint.unknowns))
        result.r_hat, result.divergences = chains.r_hat, chains.divergences
    for x, terms, facts in reversed(joint.conditionals):
        values[x] = _conditional(x, terms, facts, values, size, rng)
    arrays = _block_draws(reduction, values, size, rng) if reduction else {}
    parts: dict[str, list[Any]] = {}
    for name, wanted in zip(names, network.model.wanted, strict=True):
        entries = [
            _at(put(entry, codes), values, size)
            for entry in (wanted if is_matrix(wanted) else [wanted])
        ]
        if is_matrix(wanted) or name != stem(name):
            parts.setdefault(stem(name), []).extend(entries)
        else:
            arrays[name] = (
                entries[0].astype(int)
                if joint.facts.is_integer(wanted)
                or any(
                    dict(t.points).get(wanted) in codes for t in network.supports.get(wanted, ())
                )
                else entries[0]
            )
    arrays |= {name: np.stack(entries, axis=-1) for name, entries in parts.items()}
    if not arrays:
        raise ModelError(
            "everything in the model is observed, so there is nothing to draw. Leave a variable out"
            " of given."
        )
    result.update(
        {
            name: array.reshape(nuts.CHAINS, draws, *array.shape[1:])
            for name, array in arrays.items()
        }
    )
    result.labels = tuple(map(str, labels))
    if result.divergences or not (result.r_hat or 1) <= 1.01:
        warnings.warn(
            f"do not trust these draws yet ({result}). Draw more, or write a hierarchy in"
            " non-centred form.",
            SamplingWarning,
            stacklevel=4,
        )
    return result


def of_target(question: Question, size: int, rng: Any) -> Any:
    """Exact draws of a list or vector target, one to a row."""
    program, target = question.program, question.target
    parts = target.args if isinstance(target, Listed) else (target,)
    extra = {
        f"target {k}": Declaration(f"target {k}", part)
        for k, part in enumerate(parts)
        if part.args or part.name != stem(part.name)
    }
    whole = needed(
        replace(program, declarations={**program.declarations, **extra}),
        [*extra, *observed_names(program, question.given), *(s.name for s in target.free_symbols)],
    )
    given = replace(
        question.given,
        values={n: v for n, v in question.given.values.items() if stem(n) in whole.names},
    )
    found = sample(whole, given, -(-size // nuts.CHAINS), rng, progress=False, exact_only=True)
    arrays = [
        found[f"target {k}" if f"target {k}" in extra else part.name]
        for k, part in enumerate(parts)
    ]
    return np.concatenate([a.reshape(a.shape[0] * a.shape[1], -1) for a in arrays], axis=1)[:size]
