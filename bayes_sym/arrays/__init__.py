"""Derived formulas as float64 evaluators over NumPy arrays."""
