"""Which variables are observed, and whether they have a path to the target."""

import warnings
from collections.abc import Iterable

from bayes_sym.errors import UnusedDataWarning, near_match
from bayes_sym.inference.binding import needed
from bayes_sym.notation.given import Given
from bayes_sym.notation.program import Program, stem


def observed_names(program: Program, given: Given) -> list[str]:
    """The model's variables that the given says something about."""
    names = [
        *given.values,
        *given.symbolic,
        *(s.name for e in (*given.observed, *given.events) for s in e.free_symbols),
    ]
    return [name for name in dict.fromkeys(map(stem, names)) if name in program.scope.declared]


def _linked(
    program: Program, targets: set[str], observed: list[str], closed: Iterable[str] = ()
) -> set[str]:
    """The variables that have a path to the targets, but none that leads on from a `closed` one."""
    declared = program.scope.declared.difference(closed)
    links = [
        {stem(name), *(stem(n) for n in d.uses if stem(n) in declared)}
        for name, d in needed(program, [*targets, *observed]).declarations.items()
    ]
    reached = set(targets)
    while more := {name for link in links if link & reached for name in link} - reached:
        reached |= more
    return reached


def _constants(program: Program, names: Iterable[str]) -> set[str]:
    above = needed(program, names).declarations.values()
    return {stem(n) for d in above for n in d.uses} - program.scope.declared


def warn_if_unused(program: Program, targets: Iterable[str], observed: list[str]) -> None:
    """Warn if no datum bears on the targets, or if one is cut off by what looks like a slip."""
    names = set(map(stem, targets))
    reached = _linked(program, names, observed) & program.scope.declared
    if not (observed and reached):
        return
    near = _linked(program, names, observed, closed=observed) & program.scope.declared
    parents = {
        stem(n) for d in program.declarations.values() if stem(d.name) in near for n in d.uses
    }
    unused = [name for name in observed if name not in near | parents]
    strays = _constants(program, unused) - _constants(program, near) if unused else set()
    hints = [
        f" {n} is not declared.{hint}" for n in sorted(strays) if (hint := near_match(n, near))
    ]
    is_prior = reached.isdisjoint(observed)
    if hints or is_prior:
        outcome = "the answer is the prior" if is_prior else "it changes nothing"
        warnings.warn(
            f"{', '.join(unused)} has no path to {', '.join(sorted(names))}, so {outcome}."
            + "".join(hints[:1]),
            UnusedDataWarning,
            stacklevel=7,
        )
