"""Rules from the tables: elementary antiderivatives, and the classical special integrals."""

from operator import mul

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.constraints import Constraint, equal
from bayes_sym.algebra.powers import collected
from bayes_sym.algebra.rational import coefficients
from bayes_sym.algebra.steps import Step
from bayes_sym.algebra.terms import Term
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.integrand import Close, Integrand
from bayes_sym.numeric import build, special
from bayes_sym.numeric.build import power
from bayes_sym.numeric.precision import infinite
from bayes_sym.numeric.substitution import absolute, put

_MAX_RATIONAL_DEGREE = 8
_MAX_HYPERGEOMETRIC = 2000  # past this size of argument, quadrature is the quicker and surer


def _unless_zero(
    p: Integrand, rate: Expr, general: Expr, at_zero: Expr, reason: str, order: int = 1
) -> Step:
    """general/rate^order, whose limit as the rate vanishes is `at_zero`."""
    terms = []
    for condition in (Constraint(rate, "!="), equal(rate)):
        if (region := p.outer.undecided([condition])) is not None:
            value = at_zero if condition.op == "==" else general / rate**order
            value = tidy(value, p.outer.given(region))
            terms.append(Term(collected([*p.kernel.constant, (value, S.One)], p.outer), region))
    return p.step("antiderivative", reason, terms)


def elementary(p: Integrand, close: Close) -> Step | None:
    """A constant, one power of a line, or one exponential."""
    features = p.kernel.features
    if not features and p.converges:
        return p.equals(
            "antiderivative", "the length of the range", p.high - p.low + int(p.discrete)
        )
    if len(features) != 1 or not p.converges:
        return None
    (feature,), ends = features, (p.high, p.low)
    kind, shape, w = feature
    if kind == "ratio":
        high, low = (
            S.Zero if infinite(e) else power(w, e + k) for e, k in zip(ends, (1, 0), strict=True)
        )
        return _unless_zero(p, 1 - w, low - high, p.high - p.low + 1, "a geometric series")
    if p.discrete:
        return None
    if (kind, shape) == ("monomial", (1,)):
        high, low = (S.Zero if infinite(end) else build.exp(w * end) for end in ends)
        return _unless_zero(p, w, high - low, p.high - p.low, "integrate the exponential")
    if kind not in ("rise", "fall"):
        return None
    high, low = (
        sp.oo if infinite(end) else tidy(feature.power(end)[0], p.outer)
        for end in ends[:: 1 if kind == "rise" else -1]
    )
    a, b = (S.Zero if infinite(end) or end == 0 else power(end, w + 1) for end in (high, low))
    return _unless_zero(p, w + 1, a - b, sp.log(high / low), "integrate the power")


def power_of_log(p: Integrand, close: Close) -> Step | None:
    """x^w log(x)^m, by parts m times."""
    if not p.kernel.of("other"):
        return None
    m, rate = p.kernel.weight("other", sp.log(p.x)), p.kernel.weight("rise", S.Zero) + 1
    if len(p.kernel.features) != 1 + (rate != 1) or m not in range(1, 9) or not p.converges:
        return None
    general = at_zero = S.Zero
    for end, sign in ((p.high, 1), (p.low, -1)):
        if not (end == 0 or infinite(end)):
            parts = (
                sp.ff(m, j) * (-1) ** j * (rate * sp.log(end)) ** (m - j) for j in range(m + 1)
            )
            general += sign * power(end, rate) * sp.Add(*parts)
            at_zero += sign * sp.log(end) ** (m + 1) / (m + 1)
    return _unless_zero(p, rate, general, at_zero, "integrate by parts", m + 1)


def _antiderivative(part: Expr, x: Expr) -> tuple[Expr, Expr] | None:
    """Of one partial fraction: its antiderivative, and that at +oo less any multiple of log x."""
    constant, rest = part.as_independent(x, as_Add=False)
    top, bottom = rest.as_numer_denom()
    base, n = bottom.as_base_exp()
    line, below = coefficients(top, x, _MAX_RATIONAL_DEGREE), coefficients(base, x, 2)
    if line is None or below is None:
        return None
    if len(below) == 1:
        return (
            constant / bottom * sp.Add(*(c * x ** (k + 1) / (k + 1) for k, c in enumerate(line))),
            S.Zero,
        )
    constant /= below[-1] ** n
    if len(below) == 2:
        z = x + below[0] / below[1]
        return constant * top * (sp.log(absolute(z)) if n == 1 else z ** (1 - n) / (1 - n)), S.Zero
    centre = -below[1] / (2 * below[2])
    z, s = x - centre, sp.factor(below[0] / below[2] - centre**2)
    q, slope = z**2 + s, line[1] if len(line) > 1 else S.Zero
    even, limit = sp.atan(z / sp.sqrt(s)) / sp.sqrt(s), sp.pi / (2 * sp.sqrt(s))
    for k in range(1, n):
        even = (z / q**k + (2 * k - 1) * even) / (2 * k * s)
        limit *= (2 * k - 1) / (2 * k * s)
    odd = sp.log(q) / 2 if n == 1 else q ** (1 - n) / (2 - 2 * n)
    level = line[0] + slope * centre
    return constant * (slope * odd + level * even), constant * level * limit


def partial_fractions(p: Integrand, close: Close) -> Step | None:
    """A rational function with few linear and positive quadratic factors below the line."""
    features = p.kernel.features
    if not p.converges or not all(
        f.weight.is_Integer and f.kind in ("rise", "fall", "quadratic") for f in features
    ):
        return None
    degrees = [int(f.weight) * (1 + (f.kind == "quadratic")) for f in features]
    limit = _MAX_RATIONAL_DEGREE if p.is_numeric else _MAX_RATIONAL_DEGREE // 2
    shapes = [c for f in features for c in f.shape]
    if (
        -sum(d for d in degrees if d < 0) > (limit if all(c.is_Rational for c in shapes) else 3)
        or sum(d for d in degrees if d > 0) > limit
    ):
        return None
    if not all(p.outer.positive(f.shape[1]) for f in p.kernel.of("quadratic")) or not all(
        c.is_rational_function() and not c.has(sp.Function, sp.pi) for c in shapes
    ):
        return None
    value = S.Zero
    for part in sp.Add.make_args(sp.apart(Term(p.kernel.powers).value, p.x)):
        found = _antiderivative(part, p.x)
        if found is None:
            return None
        for end, sign in ((p.high, 1), (p.low, -1)):
            value += found[1] if infinite(end) else sign * put(found[0], {p.x: end})
    if value.has(sp.nan, sp.zoo, sp.I):
        return None
    return p.equals("partial fractions", "partial fractions", tidy(value, p.outer))


def two_lorentzians(p: Integrand, close: Close) -> Step | None:
    """Up to a square over two positive quadratics on the whole line, by its two residues."""
    below = p.kernel.of("quadratic")
    if not (infinite(p.low) and infinite(p.high) and [f.weight for f in below] == [-1, -1]):
        return None
    others = Term(tuple(f.power(p.x) for f in p.kernel.features if f not in below))
    top = coefficients(others.value, p.x, 2)
    if not (top and all(p.outer.positive(f.shape[1]) for f in below)):
        return None
    (m, a), (n, b) = ((f.shape[0], tidy(power(f.shape[1], S.Half), p.outer)) for f in below)
    moments = (a + b, b * m + a * n, b * m**2 + a * n**2 + a * b * (a + b))
    value = sp.pi * sp.Add(*map(mul, top, moments)) / (a * b * ((m - n) ** 2 + (a + b) ** 2))
    return p.equals("table", "the residues at the two poles above the axis", value)


def _hypergeometric(p: Integrand) -> tuple[str, Expr] | None:
    kernel, facts = p.kernel, p.outer
    a = kernel.weight("rise", S.Zero) + 1
    rest = [f for f in kernel.features if f[:2] != ("rise", (0,))]
    rate = kernel.weight("monomial", S.One)
    if (p.low, p.high) == (0, 1):
        b = kernel.weight("fall", S.One) + 1
        rest = [f for f in rest if f[:2] != ("fall", (1,))]
        if len(rest) != 1 or not (facts.positive(a) and facts.positive(b)):
            return None
        kind, (c, *_), w = rest[0]
        if rate != 0:
            return "Kummer's integral", build.beta(a, b) * special.hyper([a], [a + b], rate)
        if kind in ("rise", "fall") and facts.positive(c - int(kind == "fall")):
            z = 1 / c if kind == "fall" else -1 / c
            series = (
                power(1 - z, -a)
                if tidy(a + b + w, facts) == 0
                else special.hyper([-w, a], [a + b], z)
            )
            return "Euler's integral", build.beta(a, b) * power(c, w) * series
    if p.high is not sp.oo or not facts.positive(-rate):
        return None
    if len(rest) == 1 and facts.positive(p.low):
        return "the incomplete gamma function", power(-rate, -a) * sp.uppergamma(
            a, -rate * p.low, evaluate=False
        )
    other = next((f for f in rest if f[:2] != ("monomial", (1,))), None)
    if p.low != 0 or len(rest) != 2 or other is None:
        return None
    kind, (c, *_), w = other
    if kind == "rise" and facts.positive(a) and facts.positive(c):
        return "Tricomi's integral", build.gamma(a) * power(c, a + w) * special.Tricomi(
            a, a + w + 1, -rate * c
        )
    if (kind, c) == ("monomial", -1) and facts.nonnegative(-w):
        z = 2 * sp.sqrt(-w) * sp.sqrt(-rate)
        return "Bessel's integral", 2 * power(-w, a / 2) * power(-rate, -a / 2) * _bessel_k(a, z)
    return None


def _bessel_k(order: Expr, z: Expr) -> Expr:
    """K is elementary at an order half an odd number."""
    n = abs(order) - S.Half
    if not (n.is_Integer and n < 10):
        return sp.besselk(order, z)
    f = sp.factorial
    series = sp.Add(*(f(n + k) / (f(k) * f(n - k) * (2 * z) ** k) for k in range(n + 1)))
    return sp.sqrt(sp.pi / 2) * series * sp.exp(-z) / sp.sqrt(z)


def special_integral(p: Integrand, close: Close) -> Step | None:
    """The integrals of Euler, Kummer, Tricomi and Bessel."""
    numbers = [abs(c) for f in p.kernel.features for c in (*f.shape, f.weight) if c.is_Rational]
    found = _hypergeometric(p) if max(numbers, default=0) <= _MAX_HYPERGEOMETRIC else None
    return found and p.equals("table", found[0], found[1])


def frullani(p: Integrand, close: Close) -> Step | None:
    """Powers over log x on (0, 1): x^a/log x stands for log(a + 1), and the poles cancel."""
    logs = [f for f in p.kernel.of("other") if f[1:] == ((sp.log(p.x),), -1)]
    lowest = p.kernel.weight("rise", S.Zero)
    rest = Term(
        tuple(f.power(p.x) for f in p.kernel.features if f not in logs and f[:2] != ("rise", (0,)))
    )
    series = coefficients(rest.value, p.x, 20) if logs and (p.low, p.high) == (0, 1) else None
    if not series or sp.Add(*series) != 0 or not p.outer.positive(lowest + 1):
        return None
    return p.equals(
        "table",
        "Frullani's integral",
        sp.Add(*(c * sp.log(lowest + k + 1) for k, c in enumerate(series))),
    )


def quadrant(p: Integrand, close: Close) -> Step | None:
    """Half a normal kernel times a Phi with the same centre: the angle of a wedge in the plane."""
    squares, others = p.kernel.of("square"), p.kernel.of("other")
    if len(p.kernel.features) != 2 or len(squares) != 1 or len(others) != 1 or not p.converges:
        return None
    (centre,), w = squares[0][1:]
    (phi,), side = others[0].shape, {(centre, sp.oo): 1, (-sp.oo, centre): -1}.get((p.low, p.high))
    line = coefficients(phi.args[0], p.x) if isinstance(phi, special.Phi) else None
    if not (
        side and line and others[0].weight == 1 and tidy(line[0] + line[1] * centre, p.outer) == 0
    ):
        return None
    share = S.One / 4 + side * sp.atan(line[1] / sp.sqrt(-2 * w)) / (2 * sp.pi)
    return p.equals("table", "a quadrant of a bivariate normal", sp.sqrt(-sp.pi / w) * share)


def power_sum(p: Integrand, close: Close) -> Step | None:
    """The sum of (x + c)^w: a harmonic number, or Hurwitz's zeta function."""
    features = p.kernel.features
    if len(features) != 1 or features[0].kind != "rise" or not p.converges or infinite(p.low):
        return None
    _, (c,), w = features[0]
    first, last = p.low + c, p.high if infinite(p.high) else p.high + c
    if w.is_Integer and 0 < w <= 12:
        value = (sp.bernoulli(w + 1, last + 1) - sp.bernoulli(w + 1, first)) / (w + 1)
        return p.equals("table", "a sum of powers", tidy(value, p.outer, True))
    if not p.outer.positive(first):
        return None
    if infinite(last):
        return p.equals("table", "Hurwitz's zeta function", sp.zeta(-w, first, evaluate=False))
    order = () if w == -1 else (-w,)
    if not p.outer.is_integer(c) or not (w == -1 or p.outer.positive(-w - 1)) or p.is_numeric:
        return None
    value = sp.harmonic(last, *order, evaluate=False) - sp.harmonic(
        first - 1, *order, evaluate=False
    )
    return p.equals("table", "harmonic numbers", value)


def bessel_sum(p: Integrand, close: Close) -> Step | None:
    """The sum of r^x / (x! Gamma(x + c)), which is Bessel's I."""
    features = p.kernel.in_gammas()
    below = [f.shape[0] for f in features if f.kind == "gamma-rise" and f.weight == -1]
    if (
        len(below) != 2
        or len(features) != 2 + len(p.kernel.of("ratio"))
        or (p.low, p.high) != (0, sp.oo)
        or 1 not in below
    ):
        return None
    below.remove(1)
    r, order = next((f.weight for f in p.kernel.of("ratio")), S.One), below[0] - 1
    return p.equals(
        "table", "Bessel's series", power(r, -order / 2) * sp.besseli(order, 2 * sp.sqrt(r))
    )
