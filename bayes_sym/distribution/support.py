"""Where a scalar distribution lives, as a SymPy set."""

import sympy as sp
from sympy import Expr, S

from bayes_sym.distribution.marginal import Marginal
from bayes_sym.numeric.substitution import compare, put


def _stretch(low: Expr, high: Expr, discrete: bool) -> sp.Set:
    if discrete and low.is_number and high.is_number:
        return sp.Range(low, high + 1)
    interval = sp.Interval(low, high)
    return sp.Intersection(interval, S.Integers, evaluate=False) if discrete else interval


def _hull(m: Marginal) -> sp.Set:
    """The atoms, and each span from end to end."""
    stretches = [m.ends] if m.law or m.is_scattered else [(s.low, s.high) for s in m.spans]
    parts = [sp.FiniteSet(*m.atoms)] if m.atoms else []
    parts += [_stretch(low, high, m.discrete) for low, high in stretches]
    return parts[0] if len(parts) == 1 else sp.Union(*parts)


def support(m: Marginal) -> sp.Set:
    """A formula of one count, such as 2*k, has the image of that count's support."""
    if not m.has_gaps:
        return _hull(m)
    z = sp.Dummy("z")
    unknowns = m.target.free_symbols.intersection(m.joint.unknowns)
    if not m.is_variable and len(unknowns) == 1:
        (x,) = unknowns
        base = m.of(x)
        if base.discrete and not base.has_gaps:
            image, values = sp.Lambda(z, put(m.target, {x: z})), _hull(base)
            # SymPy can tell what lies in the image of a Range, but not of an Intersection.
            return (sp.imageset if isinstance(values, sp.Range) else sp.ImageSet)(image, values)
    return sp.ConditionSet(z, compare(">", m.pdf(z), S.Zero), _hull(m))
