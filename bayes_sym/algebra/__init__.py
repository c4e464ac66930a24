"""Constraints, facts, terms and steps, and the rewrites that keep formulas short."""

from bayes_sym.algebra.zeros import factored, vanishes
from bayes_sym.numeric.sharpening import take_algebra

take_algebra(vanishes, factored)
