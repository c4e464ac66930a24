"""Exact expressions to any number of right digits: special functions, integrals and roots."""
