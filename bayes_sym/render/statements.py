"""A model's declarations as the statements that open a derivation."""

from collections.abc import Iterable, Iterator
from typing import Any

import sympy as sp

from bayes_sym.algebra.atoms import Element, Mean, Total
from bayes_sym.algebra.facts import Facts
from bayes_sym.families import compound
from bayes_sym.families.record import Law
from bayes_sym.numeric.substitution import joined
from bayes_sym.render.arrangement import is_decimal
from bayes_sym.render.derivation import Statement
from bayes_sym.render.nodes import Distributed, Times
from bayes_sym.render.style import Context

SPELLED = {"var": "variance", "cov": "covariance", "loc": "location", "df": "degrees of freedom"}
_CONFUSABLE = {"rate", "scale", "var", "cov", "sigma"}


def _stem(name: str) -> str:
    return name.partition("[")[0]


def ancestors(program: Any, names: Iterable[str]) -> list[Any]:
    """The declarations that these names need, parents first."""
    needed = set(map(_stem, names))
    while (
        more := {
            _stem(used)
            for n, d in program.declarations.items()
            if _stem(n) in needed
            for used in d.uses
        }
        - needed
    ):
        needed |= more
    return [d for name, d in program.declarations.items() if _stem(name) in needed]


def _parameterisation(spec: Any) -> str:
    """The names of the arguments, where books differ and the printed law does not say."""
    if isinstance(spec, compound.Truncated):
        return _parameterisation(spec.inner)
    if isinstance(spec, compound.VectorLaw):
        names = [name for name, _ in spec.written]
    elif isinstance(spec, Law) and not spec.family.discrete:
        normal = spec.family.name == "Normal"
        names = list(spec.params) if normal else [name for name, _ in spec.spelling]
        if not normal and (spec.family.must_name or not set(names) <= set(spec.params)):
            return ""
    else:
        return ""
    return ", ".join(SPELLED.get(n, n) for n in names) if _CONFUSABLE & set(names) else ""


def statements(program: Any, declarations: Iterable[Any]) -> Iterator[Statement]:
    """Each declaration, with the random variables that it is conditional on."""
    for d in declarations:
        note, slots = "", tuple[Any, ...]()
        if d.plate:
            index, length, first = d.plate
            ends = [sp.Le(*pair, evaluate=False) for pair in ((first, index), (index, length))]
            note, slots = "independent, " * d.is_random + "{0}", (joined(sp.And, ends),)
        if not d.is_random:
            rule = d.rule
            if isinstance(rule, Mean):  # a bar over the letter would define itself
                rule = Times(1 / rule.length, Total(*rule.args))
            yield Statement(sp.Eq(d.symbol, rule, evaluate=False), note, slots, random=True)
            continue
        used = {s for part in compound.expressions(d.rule) for s in part.free_symbols}
        parents = [s for s in used if _stem(s.name) in program.scope.declared and s.name != d.name]
        parents = [
            s if d.plate or not isinstance(s, Element) else sp.Symbol(s.name) for s in parents
        ]
        given = tuple(sorted(set(parents), key=lambda s: s.name))
        yield Statement(
            Distributed((d.symbol,), given, d.rule), note, slots, _parameterisation(d.rule)
        )


def context_in(
    program: Any, observed: Iterable[str], values: Iterable[Any], facts: Facts
) -> Context:
    """How the model's names print. Decimals among its numbers or `values` ask for decimals out."""
    declarations = program.declarations.values()
    parts = [part for d in declarations for part in compound.expressions(d.rule)]
    numbers = [
        r for v in (*parts, *values) if isinstance(v, sp.Basic) for r in v.atoms(sp.Rational)
    ]
    vectors = {d.name for d in declarations if isinstance(d.rule, compound.VectorLaw)}
    unobserved = {d.name for d in declarations if d.plate} - set(observed)
    return Context(
        frozenset(map(_stem, program.names)),
        frozenset(_stem(d.name) for d in declarations),
        frozenset(observed),
        frozenset(
            d.name for d in declarations if d.plate and not (vectors and d.name in unobserved)
        ),
        frozenset(vectors | (unobserved if vectors else set())),
        facts,
        any(map(is_decimal, numbers)),
    )
