"""Model choice: the evidence of several models for the same observations."""

from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import permutations
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import varies
from bayes_sym.algebra.constraints import boolean
from bayes_sym.algebra.data import Column, exact
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.joint import Joint
from bayes_sym.distribution.promises import NONNEGATIVE, PROBABILITY, is_made_up, kept, public
from bayes_sym.errors import (
    AmbiguousMode,
    BayesSymError,
    ImpossibleObservation,
    ImproperPrior,
    ModelError,
    TooComplex,
    near_match,
)
from bayes_sym.inference.answers import bounds_on_plate
from bayes_sym.inference.binding import bound
from bayes_sym.inference.likelihood import bic
from bayes_sym.inference.links import observed_names
from bayes_sym.inference.network import Network
from bayes_sym.inference.question import evidence, network_of
from bayes_sym.model import Model
from bayes_sym.notation.given import Given, read_given
from bayes_sym.notation.program import stem
from bayes_sym.numeric.inexact import floated
from bayes_sym.numeric.substitution import put, restricted

if TYPE_CHECKING:
    from bayes_sym.render.derivation import Derivation


class Row(NamedTuple):
    """The Bayes factor is against the first model, and None if neither allows the data.

    The BIC is None if the likelihood has no maximum that can be found.
    """

    evidence: Expr
    bayes_factor: Expr | None
    prior: Expr
    posterior: Expr
    bic: Expr | None


def _ratio(top: Expr, bottom: Expr) -> Expr | None:
    if bottom == 0:
        return None if top == 0 else sp.oo
    return put(tidy(top / bottom, Facts()), {sp.zoo: sp.oo})  # a case of `bottom` may be 0


@dataclass(frozen=True, repr=False)
class Comparison(Mapping[str, Row]):
    """A row for each model, by name."""

    rows: Mapping[str, Row]
    _exact: Mapping[str, Expr]  # the evidences, before any is rounded to a Float

    def __getitem__(self, name: str) -> Row:
        return self.rows[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    @public(NONNEGATIVE)
    def bayes_factor(self, first: str, second: str) -> Expr:
        """How many times better `first` predicts the observations than `second`."""
        for name in {first, second} - self.rows.keys():
            raise ModelError(f"no model here is called {name}.{near_match(name, map(str, self))}")
        found = _ratio(self._exact[first], self._exact[second])
        if found is None:
            raise ImpossibleObservation(
                f"neither {first} nor {second} gives the data any probability. Check the data."
            )
        return found

    def _table(self) -> "Derivation":
        from bayes_sym.render.derivation import Derivation, Table
        from bayes_sym.render.nodes import Rounded

        heads = ("model", "evidence", "Bayes factor", "prior", "posterior", "BIC")
        rows = (
            (str(name), *("" if c is None else Rounded(c) if c.is_number else c for c in row))
            for name, row in self.items()
        )
        return Derivation([Table(heads, tuple(rows))])

    def latex(self, **options: Any) -> str:
        return self._table().latex(**options)

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_markdown_(self) -> str:
        return self._table().markdown()


def _own(model: Model, given: Any, names: frozenset[str]) -> Given:
    """The given, less the constants that only the other models have."""
    found = model.values.plus(read_given(given, model.program.scope, names))
    foreign = names - model.program.names
    values = {name: value for name, value in found.values.items() if stem(name) not in foreign}
    return replace(
        found, values=values, symbolic=tuple(n for n in found.symbolic if stem(n) not in foreign)
    )


def _same_observations(models: Mapping[str, Model], givens: Mapping[str, Given]) -> None:
    (first, mine), *others = (
        (name, set(observed_names(m.program, givens[name]))) for name, m in models.items()
    )
    for name, theirs in others:
        if mine != theirs:
            raise ModelError(
                f"{first} and {name} are models of different observations: only one of them has"
                f" {min(mine ^ theirs)} as a random variable. Give both the same data."
            )
        shared = Given({n: v for n, v in givens[first].values.items() if stem(n) in mine})
        shared.plus(Given({n: v for n, v in givens[name].values.items() if stem(n) in mine}))


def _priors(names: list[str], prior: Any) -> list[Expr]:
    if prior is None:
        return [S.One / len(names)] * len(names)
    keys = list(prior.keys()) if hasattr(prior, "keys") else None
    if keys is not None and keys != list(range(len(keys))):  # a mapping, or a Series by name
        weights = [prior[name] for name in names] if set(keys) == set(names) else []
    else:
        weights = [] if isinstance(prior, str) or not isinstance(prior, Iterable) else list(prior)
    found = [
        exact(weight, f"the prior of {name}") for name, weight in zip(names, weights, strict=False)
    ]
    off = sp.Add(*found) - 1
    if (
        len(weights) != len(names)
        or any(p.is_negative for p in found)
        or (off.is_number and abs(off) > 1e-12)
    ):
        raise ModelError(
            f"prior needs a probability for each of {', '.join(names)}, and they must add up to 1."
        )
    return found


def _kinds(
    joint: Joint, network: Network, given: Given, variables: Container[str]
) -> dict[str, int]:
    """Whether the data have a density: all together, and each variable that is of one kind.

    Of data with values, also how many have one, since the others may lie on atoms.
    """
    densities = min(term.dimension for term in joint.terms)
    found: dict[str, int] = {"the data": densities > 0}
    for piece in network.pieces:
        own = {term.dimension > 0 for term in piece.each or piece.terms}
        if piece.role == "likelihood" and piece.name and len(own) == 1:
            found[stem(piece.name)] = own.pop()
    if given.symbolic or given.observed or network.model.summaries:
        return found
    if not network.model.wholes:
        found["some of the data"] = densities
    elif all(found.values()):  # a vector counts as one in a term's dimension
        data = (v for n, v in given.values.items() if stem(n) in variables)
        found["some of the data"] = sum(prod(v.shape) if isinstance(v, Column) else 1 for v in data)
    return found


def _same_kinds(kinds: Mapping[str, Mapping[str, int]]) -> None:
    for (first, mine), (second, theirs) in permutations(kinds.items(), 2):
        for what in (what for what in mine if mine[what] < theirs.get(what, 0)):
            raise ModelError(
                f"{first} gives {what} a probability and {second} a density, which cannot be"
                " compared. Observe the continuous variable rounded."
            )


def _on_support(value: Expr, own: Facts, others: list[Facts], model: Model, given: Given) -> Expr:
    """An evidence in symbolic data holds on its support. Where another's goes on, it is 0."""
    lengths = model.program.lengths
    whole = {
        each: every
        for name in lengths.keys() & given.symbolic
        for each, every in bounds_on_plate(name, lengths[name], own).items()
    }
    extra = [c for c in own.constraints if not all(facts.entails(c) for facts in others)]
    if not extra:
        return value
    # What the model asks of its constants before any data is no part of the support.
    declared = model.program.scope.declared
    constants = Given({n: v for n, v in given.values.items() if stem(n) not in declared})
    required = Facts()
    with suppress(BayesSymError):
        required = network_of(bound(model.program, constants, (), declared)).joint().facts
    bounds = (
        whole.get(c, c)
        for c in extra
        if any(stem(s.name) in declared for s in c.gap.free_symbols) or not required.entails(c)
    )
    return restricted(value, boolean(c for c in bounds if not varies(c.gap)), S.Zero)


@public()
def compare(models: Mapping[str, Model], given: Any, prior: Any = None) -> Comparison:
    """Evidence, Bayes factors, posterior probabilities and BIC of models of the same observations.

    >>> fair = Model("k ~ Binomial(n, 1/2)")
    >>> any_coin = Model("p ~ Uniform(0, 1); k ~ Binomial(n, p)")
    >>> compare({"fair": fair, "biased": any_coin}, "k = 3, n = 3")["biased"].posterior
    2/3
    """
    if (
        not isinstance(models, Mapping)
        or len(models) < 2
        or not all(isinstance(m, Model) for m in models.values())
    ):
        raise ModelError(
            'compare needs two or more models by name, as in {"fair": m0, "biased": m1}.'
        )
    names = frozenset().union(*(model.program.names for model in models.values()))
    givens = {name: _own(model, given, names) for name, model in models.items()}
    _same_observations(models, givens)
    evidences, criteria, kinds, supports = [], [], {}, {}
    for name, model in models.items():
        try:
            value, joint, network = evidence(model.program, givens[name])
            kinds[name] = _kinds(joint, network, givens[name], model.program.scope.declared)
            supports[name] = joint.facts
        except ImproperPrior as error:
            raise ImproperPrior(f"in {name}, {error}") from None
        except ImpossibleObservation:
            value = S.Zero
        try:
            criteria.append(bic(model.program, givens[name]) if value != 0 else None)
        except (AmbiguousMode, ModelError, TooComplex):
            criteria.append(None)
        evidences.append(value)
    _same_kinds(kinds)
    for k, (name, model) in enumerate(models.items()):
        if name in supports:
            others = list(supports.values())
            evidences[k] = _on_support(evidences[k], supports[name], others, model, givens[name])
    priors, facts = _priors(list(models), prior), Facts()
    whole = sp.Add(*(p * e for p, e in zip(priors, evidences, strict=True)))
    if whole == 0:
        raise ImpossibleObservation(
            "none of these models gives the data any probability. Check the data."
        )
    outward = {plain: own for model in models.values() for plain, own in model.outward.items()}
    rows = {}
    for k, (name, e, p, b) in enumerate(zip(models, evidences, priors, criteria, strict=True)):
        share = kept(tidy(p * e / whole, facts), within=PROBABILITY)
        cells = (
            kept(e, is_made_up, NONNEGATIVE),
            _ratio(e, evidences[0]) if k else S.One,
            p,
            share,
            b,
        )
        rows[name] = Row(*(None if c is None else floated(put(c, outward)) for c in cells))
    return Comparison(rows, {n: put(e, outward) for n, e in zip(models, evidences, strict=True)})
