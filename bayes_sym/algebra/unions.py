"""Unions of regions, kept as regions that do not overlap."""

from bayes_sym.algebra.constraints import Region
from bayes_sym.algebra.facts import Facts


def less(region: Region, others: list[Region], facts: Facts) -> list[Region]:
    """A region without what the others cover, in disjoint parts."""
    parts = [region]
    for other in others:
        whole = [part for part in parts if facts.undecided((*part, *other)) is None]
        parts = whole + [
            (*part, *other[:k], c.negated())
            for part in parts
            if part not in whole
            for k, c in enumerate(other)
            if facts.undecided((*part, *other[:k], c.negated())) is not None
        ]
    return parts


def united(pieces: list[Region], facts: Facts) -> list[Region]:
    """Pieces that a needless comparison has cut in two, joined again."""
    for a in pieces:
        for b in pieces:
            for cut in (c for c in a if c.negated() in b):
                rest_a, rest_b = (
                    tuple(c for c in r if c not in (cut, cut.negated())) for r in (a, b)
                )
                if all(facts.given(b).entails(c) for c in rest_a) and all(
                    facts.given(a).entails(c) for c in rest_b
                ):
                    return united(
                        [
                            *(r for r in pieces if r not in (a, b)),
                            facts.essential(tuple(dict.fromkeys(rest_a + rest_b))),
                        ],
                        facts,
                    )
    return pieces
