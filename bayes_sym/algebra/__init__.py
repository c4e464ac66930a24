"""Constraints, facts, terms and steps, and the rewrites that keep formulas short."""
