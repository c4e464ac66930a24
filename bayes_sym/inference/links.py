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


def warn_if_unused(program: Program, targets: Iterable[str], observed: list[str]) -> None:
    relevant = needed(program, [*targets, *observed]).declarations
    reached = set(map(stem, targets))
    links = [
        {stem(name), *(stem(n) for n in d.uses if stem(n) in program.scope.declared)}
        for name, d in relevant.items()
    ]
    while more := {name for link in links if link & reached for name in link} - reached:
        reached |= more
    if observed and reached.isdisjoint(observed) and reached & program.scope.declared:
        used = {
            n for d in needed(program, observed).declarations.values() for n in d.uses
        } - program.scope.declared
        hint = next(
            (
                f" {name} is not declared.{m}"
                for name in sorted(used)
                if (m := near_match(name, reached))
            ),
            "",
        )
        warnings.warn(
            f"{', '.join(observed)} has no path to {', '.join(sorted(targets))}, so the answer is"
            f" the prior.{hint}",
            UnusedDataWarning,
            stacklevel=7,
        )
