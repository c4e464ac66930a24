"""Rules that change the variable of a sum or integral."""

from collections.abc import Iterator

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Statistic, mentions
from bayes_sym.algebra.powers import Powers, collected
from bayes_sym.algebra.rational import coefficients
from bayes_sym.algebra.steps import Step
from bayes_sym.algebra.terms import Term
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.integrand import Close, Integrand
from bayes_sym.numeric.build import power
from bayes_sym.numeric.precision import infinite
from bayes_sym.numeric.substitution import put

_MAX_FEATURES = 12  # no change of variable closes a product of more, such as a plate of data


def _changed(
    p: Integrand, close: Close, u: Expr, old: Expr, new: Expr, jacobian: Powers, ends: list[Expr]
) -> Step | None:
    """Integrate in u = new(x), where x = old(u)."""
    facts = p.outer.declaring([u]) if p.discrete else p.outer
    term = Term((*p.kernel.constant, *p.kernel.powers)).put(
        {new: u, p.x: old} if isinstance(new, sp.log | sp.exp) else {p.x: old}
    )
    low, high = (tidy(end, p.outer) for end in ends)
    if term is None:
        return None
    step = close(
        Integrand((*term.powers, *jacobian), u, low, high, facts, p.depth + 1, p.converges)
    )
    return step and p.step(
        "substitute", "substitute {0} = {1}", step.after, u, new, substeps=[step]
    )


def _origins(p: Integrand) -> Iterator[tuple[Expr, Expr]]:
    """(origin, scale) that put the kernel's own zeros, or the range's ends, at 0 and 1."""
    if p.discrete:
        yield from (
            (end, sign) for end, sign in ((p.low, S.One), (p.high, -S.One)) if not infinite(end)
        )
        yield from (
            (1 - f.shape[0], S.One)
            for f in p.kernel.in_gammas()
            if f.kind == "gamma-rise" and f.weight == -1
        )
        return
    rises = (
        [-f.shape[0] for f in p.kernel.of("rise") if p.outer.nonnegative(p.low + f.shape[0])]
        if not infinite(p.low)
        else []
    )
    falls = (
        [f.shape[0] for f in p.kernel.of("fall") if p.outer.nonnegative(f.shape[0] - p.high)]
        if not infinite(p.high)
        else []
    )
    left = (
        p.low
        if p.low in rises
        else max(rises, key=lambda r: sum(p.outer.nonnegative(r - o) for o in rises), default=None)
    )
    right = p.high if p.high in falls else next(iter(falls), None)
    if left is not None and right is not None:
        yield left, right - left
    elif left is not None:
        yield left, S.One
    elif right is not None:
        yield right, -S.One


def shift_and_scale(p: Integrand, close: Close) -> Step | None:
    """u = (x - origin)/scale."""
    if len(p.kernel.features) > _MAX_FEATURES:
        return None
    for origin, scale in dict.fromkeys(_origins(p)):
        if (origin, scale) == (0, 1) or (p.x.name == "u" and p.x.is_Dummy):
            continue
        u, scale = sp.Dummy("u"), tidy(scale, p.outer)
        ends = [
            end * (-1 if scale == -1 else 1) if infinite(end) else (end - origin) / scale
            for end in (p.low, p.high)
        ]
        if scale == -1:
            step = _changed(p, close, u, origin - u, origin - p.x, (), ends[::-1])
        else:
            step = _changed(
                p, close, u, origin + scale * u, (p.x - origin) / scale, ((scale, S.One),), ends
            )
        if step:
            return step
    return None


def _inner_functions(p: Integrand) -> Iterator[Expr]:
    """Powers, logs and exponentials of x inside the features, other than the plain x^w."""
    for feature in p.kernel.features:
        if feature.kind in ("monomial", "square", "log-square", "quadratic", "other", "exponent"):
            base, exponent = feature.power(p.x)
            if any(mentions(s, (p.x,)) for own in (base, exponent) for s in own.atoms(Statistic)):
                return  # what stands inside a plate's product differs from element to element
            for part in sp.preorder_traversal(exponent if base is S.Exp1 else base):
                if (
                    part.is_Pow
                    and part.base == p.x
                    and not mentions(part.exp, (p.x,))
                    or isinstance(part, sp.log)
                    and part.args[0] == p.x
                    or isinstance(part, sp.exp)
                    and len(coefficients(part.args[0], p.x) or ()) == 2
                ):
                    yield part


def inner_function(p: Integrand, close: Close) -> Step | None:
    """v = x^r, log x or exp(c x), for the first of them inside the kernel."""
    inner = next(_inner_functions(p), None)
    if inner is None or p.depth > 2 or len(p.kernel.features) > _MAX_FEATURES:
        return None
    v, facts = sp.Dummy("v"), p.outer
    if isinstance(inner, sp.exp):
        c0, slope = coefficients(inner.args[0], p.x) or []
        old, jacobian = (sp.log(v) - c0) / slope, ((v, -S.One),)
        far = {-sp.oo: S.Zero, sp.oo: sp.oo}
    elif infinite(p.low) or not facts.nonnegative(p.low):
        return None
    elif isinstance(inner, sp.log):
        old, jacobian, slope, far = sp.exp(v), ((S.Exp1, v),), S.One, {S.Zero: -sp.oo, sp.oo: sp.oo}
    else:
        slope = inner.exp
        old, jacobian, far = (
            power(v, 1 / slope),
            ((v, 1 / slope - 1),),
            {S.Zero: S.Zero, sp.oo: sp.oo},
        )
    if facts.signs(slope) not in ({1}, {-1}):
        return None
    sign = 1 if facts.positive(slope) else -1
    if sign < 0:
        far = dict(zip(far, reversed(far.values()), strict=True))
    ends = [far[end] if end in far else put(inner, {p.x: end}) for end in (p.low, p.high)]
    return _changed(
        p, close, v, old, inner, collected([*jacobian, (sign * slope, -S.One)]), ends[::sign]
    )
