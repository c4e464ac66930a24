"""The masses of a discrete marginal with numbers for constants, and its quantiles."""

from collections.abc import Callable, Iterator

from sympy import Expr, S

from bayes_sym.calculus.outcomes import lowest
from bayes_sym.distribution.marginal import Marginal
from bayes_sym.errors import TooComplex
from bayes_sym.numeric.evaluate import ascending, evaluate
from bayes_sym.numeric.precision import Real, mp
from bayes_sym.numeric.series import on_integers

BITS = 160  # masses that agree to about this many bits are equal
_MAX_LISTED = 3000
_MAX_WALKED = 400


def weigher(m: Marginal) -> Callable[[Expr], Real]:
    """The unnormalised mass of a value."""
    stretches = [(on_integers(term.value, m.x, BITS), *ends) for term, *ends in m.spans]

    def weight(value: Expr) -> Real:
        own = (f(int(value)) for f, a, b in stretches if value.is_Integer and a <= value <= b)
        return mp.fsum([*own, *(evaluate(term.value, BITS) for term in m.atoms.get(value, ()))])

    return weight


def masses(m: Marginal) -> Iterator[tuple[Expr, Real]] | None:
    """Each value in order with its unnormalised mass, if the list is short."""
    if any(not high - low < _MAX_LISTED for _, low, high in m.spans):
        return None
    values = [*m.atoms, *(S(k) for _, low, high in m.spans for k in range(low, high + 1))]
    order, weight = values if m.has_labels else ascending(set(values)), weigher(m)
    return ((value, weight(value)) for value in dict.fromkeys(order))


def whole_weight(m: Marginal) -> Real:
    return mp.fsum(evaluate(term.value, BITS) for term in lowest(m.constant))


def quantile_of_masses(m: Marginal, p: Expr) -> Expr:
    slack = 1 - mp.ldexp(1, 20 - BITS)
    if (listed := masses(m)) is not None:
        table = [pair for pair in listed if pair[1]]
        left = evaluate(p, BITS) * mp.fsum(mass for _, mass in table) * slack
        return next(value for value, mass in table if (left := left - mass) <= 0)
    if not m.law and m.ends[0].is_Integer and evaluate(1 - p) > 1e-20:
        # Each tail of an unnamed law is a derivation, which costs as much as many masses.
        left, weight = evaluate(p, BITS) * whole_weight(m) * slack, weigher(m)
        for k in range(m.ends[0], m.ends[0] + _MAX_WALKED):
            if (left := left - weight(S(k))) <= 0:
                return S(k)
    # The tail of an endless sum closes more often than its start does.
    upper = bool(p > (S.Half if m.law or m.ends[1].is_finite else S.One / 1000))
    goal = 1 - p if upper else p

    def reached(k: int) -> bool:
        bits = 100 + k.bit_length()  # neighbours far out differ only in the last of these
        with mp.workprec(bits):
            excess = evaluate(m.tail(S(k), upper), bits) / evaluate(goal, bits) - 1
            return bool((-excess if upper else excess) >= -mp.ldexp(1, 10 - bits))

    low, high = m.ends
    centre = m.law and m.law.formula("mean")
    start = (
        int(evaluate(centre))
        if centre and centre.is_finite
        else int(next((e for e in (low, high) if e.is_finite), 0))
    )
    side, step = -1 if reached(start) else 1, 1
    while reached(start + side * step) == (side < 0):
        start, step = start + side * step, 2 * step if step < 2**20 else step**2
        if step > 2**3000:
            raise TooComplex(
                "this quantile is too far out to be written down. Ask for a milder tail."
            )
    a, b = sorted((start, start + side * step))
    while b - a > 1:
        middle = (a + b) // 2
        a, b = (a, middle) if reached(middle) else (middle, b)
    return S(b)
