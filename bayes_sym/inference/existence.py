"""Whether a posterior exists: the data are possible, the total finite, and the target defined."""

from dataclasses import replace

import sympy as sp

from bayes_sym.algebra.constraints import Constraint, Region
from bayes_sym.algebra.matrices import is_matrix
from bayes_sym.algebra.terms import Term
from bayes_sym.calculus.joint import Joint
from bayes_sym.calculus.outcomes import lowest, shared_region
from bayes_sym.calculus.undefined import ZERO_OVER_ZERO, gaps, where_defined
from bayes_sym.errors import (
    ImpossibleObservation,
    ImproperPosterior,
    ImproperPrior,
    ModelError,
)
from bayes_sym.inference.network import Network
from bayes_sym.numeric.nodes import Opaque
from bayes_sym.numeric.special import Indicator


def conditions_for(joint: Joint, observed: list[str]) -> tuple[Region, Region] | None:
    """When the data are possible and the posterior is proper. None if it is improper."""
    facts = joint.facts
    terms = [
        replace(t, region=r)
        for t in joint.normalised.terms
        if (r := facts.undecided(t.region)) is not None
    ]
    if not terms:
        raise ImpossibleObservation(
            f"the model gives what is observed of {', '.join(observed)} no probability at all."
            " Check the data against the supports of the priors."
        )
    sure = [term for term in terms if not term.region]
    terms = [t for t in terms if not sure or t.dimension <= lowest(sure)[0].dimension]
    finite, infinite = ([t for t in terms if t.is_infinite == kind] for kind in (False, True))
    if not finite or any(not term.region for term in infinite):
        return None
    possible = shared_region(terms)
    proper = [c for c in shared_region(finite) if c not in possible]
    for term in infinite:
        left = facts.given((*possible, *proper)).undecided(term.region)
        proper += [left[0].negated()] if left and len(left) == 1 else []
    return possible, facts.given(possible).essential(tuple(proper))


def atoms_in_force(joint: Joint) -> Region:
    """Data on an atom outrank a density, unless a constant at the end of its range empties it."""
    terms, facts = joint.normalised.terms, joint.facts
    if len(top := lowest(terms)) == len(terms):
        return ()
    symbols = {x for term in top for x in term.symbols if type(x) is sp.Symbol} - facts.integers
    ends = ((x, end) for x in sorted(symbols, key=str) for end in facts.closed_ends(x))
    return tuple(
        Constraint(x - end, "!=") for x, end in ends if not any(t.put({x: end}) for t in top)
    )


def is_in_doubt(joint: Joint, network: Network) -> bool:
    """Under an improper prior, is the total a nest of integrals that is not known to be finite?"""
    if not (network.improper and joint.is_in_doubt(joint.normalised)):
        return False
    nodes = (node for term in joint.normalised.terms for node in term.value.atoms(Opaque))
    return any(node.args[0].has(Opaque) for node in nodes)


def refuse_undefined(joint: Joint, target: sp.Basic) -> None:
    """A target needs a value wherever the posterior has mass. In an event, 0/0 is just false."""
    if target.is_Symbol:
        return
    is_event = not (isinstance(target, sp.Expr) or is_matrix(target))
    for formula in _formulas(target):
        for reason, region in gaps(formula, joint.known()):
            if is_event and reason is ZERO_OVER_ZERO:
                continue
            terms = (
                joint.times(where_defined([Term(region=region)], joint.known())).eliminated().terms
            )
            if any(not term.region and not term.value.has(Indicator) for term in terms):
                raise ModelError(
                    f"the target has no value where {reason}, and that has a probability. Rule it"
                    " out in given, or say what the value is there with `if`."
                )


def _formulas(item: sp.Basic) -> list[sp.Expr]:
    if isinstance(item, sp.Expr) and not is_matrix(item):
        return [item]
    parts = item if isinstance(item, sp.MatrixBase) else () if is_matrix(item) else item.args
    return [formula for part in parts for formula in _formulas(part)]


def refuse_improper(verdict: object, network: Network, observed: list[str]) -> None:
    if verdict is None and observed:
        cause = (
            f"the prior of {', '.join(network.improper)} is improper, and these data do not make "
            "its integral finite. Add data or use a proper prior."
            if network.improper
            else (
                f"the density of {', '.join(observed)} is infinite at what was observed. Observe "
                "a small interval about it instead."
            )
        )
        raise ImproperPosterior(f"the posterior is improper: {cause}")


def check_answerable(joint: Joint, network: Network, observed: list[str]) -> None:
    """Raise unless a joint with numbers for constants has a distribution to draw from."""
    if network.improper and not observed:
        raise ImproperPrior(f"the prior of {network.improper[0]} is improper. Condition on data.")
    if len(joint.unknowns) <= 3 and network.improper or not joint.unknowns:
        refuse_improper(conditions_for(joint, observed), network, observed)
