"""Check a derivation by numbers: each step against the one before, apart from the rule that made it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.atoms import size
from bayes_sym.numeric.evaluate import evaluate
from bayes_sym.numeric.precision import mp
from bayes_sym.render.text import text

_SHOWN_DATA = 8
_SHOWN_DIGITS = 6


def _shown(value: Any) -> str:
    if isinstance(value, list):
        more = f", ... ({len(value)} values)" * (len(value) > _SHOWN_DATA)
        return f"[{', '.join(map(_shown, value[:_SHOWN_DATA]))}{more}]"
    return text(value)


def at_values(point: Mapping[str, Any]) -> str:
    """The opening of a sentence about a counterexample."""
    return f"at {', '.join(f'{name} = {_shown(v)}' for name, v in point.items())}, " * bool(point)


def _number(value: Expr) -> str:
    if value is sp.nan:
        return "no value"
    if not value.is_number or value.is_infinite:
        return text(value)
    digits = mp.nstr(evaluate(value, 40), _SHOWN_DIGITS)
    lengths = [(r.p * r.q).bit_length() for r in value.atoms(sp.Rational)]
    if size(value) > 6 or max(lengths, default=0) > 40:
        return f"about {digits}"
    exact = text(value)
    return exact if exact.lstrip("-").replace(".", "").isdigit() else f"{exact} ≈ {digits}"


def both_values(a: Expr, b: Expr) -> tuple[str, str]:
    """Two values in words. Where their first digits are the same, the second has the difference."""
    first, second = _number(a), _number(b)
    if a.is_number and first.split()[-1] == second.split()[-1] and a != b and b is not sp.nan:
        second += f", which differs by {mp.nstr(evaluate(b - a, 20), 3)}"
    return first, second
