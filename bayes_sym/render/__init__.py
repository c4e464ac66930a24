"""Derivations, formulas and figures as LaTeX, text and plots."""
