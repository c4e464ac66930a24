"""Families of distributions, each one record, and laws: a family with its arguments."""

from bayes_sym.families.continuous import CONTINUOUS
from bayes_sym.families.discrete import DISCRETE
from bayes_sym.families.record import Family

# Where a kernel fits several families, the first one names it.
FAMILIES: dict[str, Family] = {family.name: family for family in (*CONTINUOUS, *DISCRETE)}


def register(family: Family) -> None:
    """Add a family to the notation, and to the kernels that the engine recognises."""
    FAMILIES[family.name] = family
