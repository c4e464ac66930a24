"""Constraints, facts, terms and steps, and the rewrites that keep formulas short."""

from bayes_sym.algebra.zeros import vanishes
from bayes_sym.numeric.enclosure import take_zeros_from

take_zeros_from(vanishes)
