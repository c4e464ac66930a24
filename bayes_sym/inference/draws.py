"""Draws from a posterior: exact for whatever closed, and by NUTS for the rest."""

import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp
from scipy import linalg, stats
from sympy import Expr, S

from bayes_sym.algebra.atoms import Label, component
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.matrices import Listed, is_matrix
from bayes_sym.algebra.terms import put_all
from bayes_sym.arrays.functions import Array
from bayes_sym.calculus.joint import Factor, Joint
from bayes_sym.distribution.sampling import generator_of
from bayes_sym.errors import ModelError, SamplingWarning, TooComplex
from bayes_sym.inference import linear, nuts
from bayes_sym.inference.binding import Instance, bound, needed, unrolled
from bayes_sym.inference.conditionals import Drawn, draw_back
from bayes_sym.inference.existence import check_answerable
from bayes_sym.inference.forms import family_of
from bayes_sym.inference.links import observed_names, warn_if_unused
from bayes_sym.inference.network import Network
from bayes_sym.inference.question import Question, network_of
from bayes_sym.inference.reduction import Reduction
from bayes_sym.notation.given import Given
from bayes_sym.notation.program import Declaration, Program, stem
from bayes_sym.numeric.substitution import put

MAX_DRAWS = 10**7


class Draws(dict[str, Any]):
    """An array of the shape (chain, draw, ...) for each name, which is what ArviZ reads.

    `sampled` are the variables that came from MCMC, with their worst `r_hat` and the number of
    `divergences`. Those that are `labelled` hold places in `labels`.
    """

    sampled: tuple[str, ...] = ()
    r_hat: float | None = None
    divergences: int = 0
    labels: tuple[str, ...] = ()
    labelled: tuple[str, ...] = ()

    def __repr__(self) -> str:
        chains, draws = next(iter(self.values())).shape[:2]
        head = f"{chains} chains of {draws} draws of {', '.join(self)}"
        if not self.sampled:
            return f"{head}, all exact and independent"
        return (
            f"{head}; Monte Carlo by NUTS for {', '.join(self.sampled)}: R-hat {self.r_hat:.3f},"
            f" {self.divergences} divergences"
        )


def _floats(matrix: Any) -> Array:
    return np.array(matrix, dtype=float)


def _block_draws(
    reduction: Reduction, readings: Array, scale: Array, drawn: Drawn
) -> dict[str, Array]:
    """The normal block given its scale, and given the numbers that were read off it."""
    block = reduction.block
    assert block
    lower = linalg.cholesky(_floats(block.precision), lower=True)
    noise = linalg.solve_triangular(lower.T, drawn.rng.normal(size=(len(lower), drawn.size)))
    stacked = _floats(block.mean) + noise * np.sqrt(scale)
    if len(readings):  # moved by its regression on them, a free draw is one given them
        lines = np.vstack([_floats(line) for line in reduction.lines])
        spread = linalg.cho_solve((lower, True), lines.T)
        stacked += spread @ np.linalg.lstsq(lines @ spread, readings - lines @ stacked)[0]
    edges = np.cumsum([int(n or 1) for n in block.unknowns.values()])[:-1]
    return {
        x.name: part if n else part[:, 0]
        for (x, n), part in zip(block.unknowns.items(), np.split(stacked.T, edges, 1), strict=True)
    }


def _wishart_draws(reduction: Reduction, drawn: Drawn) -> dict[str, Array]:
    assert reduction.wishart
    name, inverse, df, scatter, mean = reduction.wishart
    own = {name, *(mean or ())[:1]}
    if reduction.readings or own & set(map(stem, reduction.instance.program.declarations)):
        raise TooComplex(
            f"{' and '.join(sorted(own))} can be drawn only given normal data. Leave the other"
            " conditions out, and keep the draws that meet them."
        )
    d, size = scatter.shape[0], drawn.size
    covariances = stats.invwishart.rvs(
        float(df), _floats(scatter), size=size, random_state=drawn.rng
    ).reshape(size, d, d)
    found = {name: covariances if inverse else np.linalg.inv(covariances)}
    if mean:
        noise = np.linalg.cholesky(covariances) @ drawn.rng.normal(size=(size, d, 1))
        found[mean[0]] = (_floats(mean[1]) + noise / np.sqrt(float(mean[2])))[..., 0]
    return found


def _unobserved(program: Program, instance: Instance) -> list[str]:
    """Each name once, though x[1] and the rest of x be declared apart."""
    return list(dict.fromkeys(stem(n) for n in program.declarations if not instance.is_observed(n)))


def _written_out(program: Program, given: Given, names: Sequence[str]) -> Instance:
    """The instance that asks for these names, with their plates element by element."""
    instance = bound(program, given, map(sp.Symbol, names))
    hidden = {n for n, d in program.declarations.items() if d.plate and stem(n) in names}
    return unrolled(instance, hidden) if hidden else instance


def _restricted(program: Program, given: Given) -> Given:
    """The values of the names that a part of a model has."""
    return replace(
        given, values={n: v for n, v in given.values.items() if stem(n) in program.names}
    )


class _Sampler:
    """Fills `arrays`, by name, with one draw to a row."""

    def __init__(self, draws: int, rng: Any, progress: bool, exact_only: bool) -> None:
        self.draws, self.progress, self.exact_only = draws, progress, exact_only
        self.drawn = Drawn(nuts.CHAINS * draws, generator_of(rng))
        self.arrays: dict[str, Array] = {}
        self.codes: dict[Expr, Expr] = {}
        self.result = Draws()

    def _joint(self, network: Network, joint: Joint) -> Joint:
        """The joint in numbers alone, with each label as its place."""
        parts = [v for piece in network.pieces for t in piece.terms for _, v in t.points]
        for part in (*parts, *network.model.wanted):
            for label in sorted(part.atoms(Label), key=str):
                self.codes.setdefault(label, S(len(self.codes)))
        symbols = {s for own in (*joint.factors, *network.model.wanted) for s in _symbols(own)}
        if missing := symbols.difference(network.unknowns, self.drawn.arrays):
            names = ", ".join(sorted({stem(s.name) for s in missing}))
            raise ModelError(f"sampling needs numbers. Give values to {names}.")
        factors = tuple(Factor(put_all(factor.terms, self.codes)) for factor in joint.factors)
        return replace(joint, factors=factors) if self.codes else joint

    def _run_chains(self, joint: Joint) -> None:
        if self.exact_only:
            raise TooComplex(
                "this joint has no closed form to draw from exactly. Use model.sample(), which runs"
                " MCMC and reports on it."
            )
        chains = nuts.run(joint, self.draws, self.drawn.rng, self.progress)
        self.drawn.arrays |= {x: array.ravel() for x, array in chains.values.items()}
        self.result.sampled = tuple(dict.fromkeys(stem(x.name) for x in joint.unknowns))
        self.result.r_hat, self.result.divergences = chains.r_hat, chains.divergences

    def _collect(self, names: Sequence[str], network: Network, facts: Facts) -> None:
        for name, wanted in zip(names, network.model.wanted, strict=False):
            entries = list(wanted) if is_matrix(wanted) else [wanted]
            coded = [put(entry, self.codes) for entry in entries]
            array = self.drawn.at(coded, Facts((), facts.integers)).T
            has_labels = any(_has_labels(entry, network) for entry in entries)
            if (has_labels or all(map(facts.is_integer, coded))) and abs(array).max(
                initial=0
            ) < 2**62:
                array = array.astype(int)
            self.result.labelled += (name,) * has_labels
            shape = wanted.shape[: 1 + (wanted.shape[1] > 1)] if is_matrix(wanted) else ()
            self.arrays[name] = array.reshape(len(array), *shape)

    def posterior(self, network: Network, names: Sequence[str], observed: list[str]) -> None:
        joint = self._joint(network, network.joint()).eliminated(closed_only=True)
        if len(joint.unknowns) < 2:
            joint = joint.eliminated()
        check_answerable(joint, network, observed)
        if joint.unknowns:
            self._run_chains(joint)
        draw_back(joint.conditionals, self.drawn)
        self._collect(names, network, joint.facts)

    def reduced(self, reduction: Reduction, program: Program, observed: list[str]) -> None:
        """The scalars that a block leaves, and then the block."""
        instance = reduction.instance
        names = [n for n in _unobserved(instance.program, instance) if n in program.scope.declared]
        wanted = (*map(sp.Symbol, names), *reduction.readings)
        reduction = replace(reduction, instance=replace(instance, wanted=wanted))
        network = network_of(instance, reduction=reduction)
        self.posterior(network, names, observed)
        if reduction.block:
            *readings, scale = self.drawn.at(
                [*network.model.wanted[len(names) :], reduction.block.scale], Facts()
            )
            arrays = _block_draws(reduction, np.array(readings), scale, self.drawn)
        else:
            arrays = _wishart_draws(reduction, self.drawn)
        self.arrays |= arrays
        for name, array in arrays.items():
            for place in np.ndindex(array.shape[1:]):
                x = component(name, *(k + 1 for k in place)) if place else sp.Symbol(name)
                self.drawn.arrays[x] = array[(slice(None), *place)]

    def descendant(self, program: Program, given: Given, name: str) -> None:
        """A variable that no data depend on, forwards from its parents."""
        above = needed(program, [name])
        values = _restricted(above, Given(given.values))
        network = network_of(_written_out(above, values, [name]))
        new = tuple(x for x in network.unknowns if x not in self.drawn.arrays)
        pieces = [p for p in network.pieces if p.role == "prior" and set(new) & set(p.variables)]
        joint = network.joint(pieces)
        facts = Facts((), joint.facts.integers, new)
        joint = self._joint(network, replace(joint, unknowns=new, facts=joint.facts))
        draw_back(joint.eliminated().conditionals, self.drawn)
        self._collect([name], network, facts)


def _symbols(part: Factor | Expr) -> Iterable[Expr]:
    return part.symbols if isinstance(part, Factor) else part.free_symbols


def _has_labels(entry: Expr, network: Network) -> bool:
    if isinstance(entry, sp.Piecewise):
        return any(_has_labels(value, network) for value, _ in entry.args)
    own = (dict(term.points).get(entry) for term in network.supports.get(entry, ()))
    return any(isinstance(value, Label) for value in (entry, *own))


def sample(
    program: Program, given: Given, draws: int, rng: Any, progress: bool, exact_only: bool = False
) -> Draws:
    """`draws` draws in each of four chains, of everything that is not observed."""
    if not (isinstance(draws, int | np.integer) and 0 < draws <= MAX_DRAWS):
        raise ModelError(f"draws must be a whole number from 1 to ten million, not {draws}.")
    sampler, observed = _Sampler(draws, rng, progress, exact_only), observed_names(program, given)
    matrices = [n for n, d in program.declarations.items() if family_of(d).endswith("Wishart")]
    instance = bound(program, given, (), matrices)
    names = _unobserved(program, instance)
    if not exact_only:  # a joint's own question has warned already
        warn_if_unused(program, names, observed)
    try:
        reduction = linear.reduced(instance)
    except TooComplex:  # a Laplace prior, which goes to NUTS
        reduction = None
    if reduction is None:
        sampler.posterior(network_of(_written_out(program, given, names)), names, observed)
    else:
        sampler.reduced(reduction, program, observed)
        lengths = Given(
            {s.name: value for s, value in instance.constants.items()} | {**given.values}
        )
        for name in (name for name in names if name not in sampler.arrays):
            if not needed(program, [name]).names.isdisjoint(matrices):
                continue  # what depends on a random matrix is left to be drawn from its draws
            with suppress(ModelError):  # a prediction whose own constants have no values
                sampler.descendant(program, lengths, name)
    if not sampler.arrays:
        raise ModelError(
            "everything in the model is observed, so there is nothing to draw. Leave a variable out"
            " of given."
        )
    result = sampler.result
    for name, array in sampler.arrays.items():
        result[name] = array.reshape(nuts.CHAINS, draws, *array.shape[1:])
    result.labels = tuple(map(str, sampler.codes))
    if result.divergences or not (result.r_hat or 1) <= 1.01:
        warnings.warn(
            f"do not trust these draws yet ({result}). Draw more, or write a hierarchy in"
            " non-centred form.",
            SamplingWarning,
            stacklevel=4,
        )
    return result


def of_target(question: Question, size: int, rng: Any) -> Any:
    """Exact draws of a list or vector target, one to a row. Labels come as text."""
    program, target = question.program, question.target
    parts = target.args if isinstance(target, Listed) else (target,)
    names = [
        part.name if part.is_Symbol and part.name == stem(part.name) else f"target {k}"
        for k, part in enumerate(parts)
    ]
    given = question.given
    names = [f"target {k}" if n in given.values else n for k, n in enumerate(names)]
    extra = {
        name: Declaration(name, part)
        for name, part in zip(names, parts, strict=True)
        if name not in program.scope.declared
    }
    whole = needed(
        replace(program, declarations={**program.declarations, **extra}),
        [*names, *observed_names(program, given)],
    )
    asked = {stem(s.name) for e in (*given.observed, *given.events) for s in e.free_symbols}
    constants = {s.name: value for s, value in question.instance.constants.items()}
    values = {
        n: v for n, v in (constants | {**given.values}).items() if stem(n) in whole.names | asked
    }
    draws = max(1, -(-size // nuts.CHAINS))
    found = sample(whole, replace(given, values=values), draws, rng, False, exact_only=True)
    if missing := [str(part) for name, part in zip(names, parts, strict=True) if name not in found]:
        raise TooComplex(
            f"{missing[0]} cannot be drawn. Give its constants values, or work it out from"
            " model.sample()."
        )
    labels = np.array(found.labels, dtype=object)
    arrays = [labels[found[n]] if n in found.labelled else found[n] for n in names]
    return np.concatenate([a.reshape(nuts.CHAINS * draws, -1) for a in arrays], axis=1)[:size]
