"""Rules that turn one sum or integral into several simpler ones."""

from collections.abc import Iterator
from math import lcm, prod

import sympy as sp
from sympy import Expr, S
from sympy.polys.densearith import dup_mul, dup_pow

from bayes_sym.algebra.atoms import mentions, size
from bayes_sym.algebra.constraints import within
from bayes_sym.algebra.gammas import GAMMA_LIKE, as_gammas
from bayes_sym.algebra.powers import Power, Powers, collected
from bayes_sym.algebra.rational import coefficients, generators
from bayes_sym.algebra.squares import summands
from bayes_sym.algebra.steps import Step
from bayes_sym.algebra.terms import Term, merged
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.integrand import Close, Integrand, summed
from bayes_sym.calculus.kernel import Feature
from bayes_sym.calculus.maximum import log_slope
from bayes_sym.numeric import build, special
from bayes_sym.numeric.precision import infinite
from bayes_sym.numeric.substitution import put

MAX_DEGREE = 1500  # of a polynomial with rational coefficients
MAX_EXPANDED = 40  # alternating sums of more terms than this cancel past what evalf recovers
_MAX_SYMBOLIC_TERMS = 300


def polynomial_features(p: Integrand, limit: int) -> dict[Feature, list[Expr]]:
    """The features that are whole powers of polynomials, with the coefficients of their bases."""
    found = {}
    for f in p.kernel.of("rise", "fall", "quadratic", "other"):
        if (
            f.weight.is_Integer
            and 0 < f.weight <= limit
            and (c := coefficients(f.power(p.x)[0], p.x, 12))
        ):
            found[f] = c
    return found


def degree(features: dict[Feature, list[Expr]]) -> int:
    return sum(int(f.weight) * (len(c) - 1) for f, c in features.items())


def exact_polynomial(p: Integrand, close: Close) -> Step | None:
    """A polynomial with rational coefficients between rational ends, in exact arithmetic."""
    features = polynomial_features(p, MAX_DEGREE)
    numbers = [p.low, p.high, *(c for base in features.values() for c in base)]
    if len(features) < len(p.kernel.features) or not all(c.is_Rational for c in numbers):
        return None
    if (
        degree(features) * max((c.p * c.q).bit_length() + 1 for c in numbers)
        > build.EXACT_BITS // 2
    ):
        return None
    if degree(features) > MAX_EXPANDED and len(features) <= 2 >= max(map(len, features.values())):
        return None  # a Beta kernel, which needs no multiplying out
    # In whole numbers, since a fraction takes a greatest common divisor at every step.
    total, scale = [sp.ZZ.one], 1
    for feature, base in features.items():
        common, n = lcm(*(c.q for c in base)), int(feature.weight)
        whole = [sp.ZZ(c.p * common // c.q) for c in reversed(base)]
        total, scale = dup_mul(total, dup_pow(whole, n, sp.ZZ), sp.ZZ), scale * common**n
    common = lcm(*range(1, len(total) + 1))
    primitive = [int(c) * common // (len(total) - k) for k, c in enumerate(total)] + [0]

    def at(end: Expr) -> Expr:
        top = sum(c * end.p ** (len(total) - k) * end.q**k for k, c in enumerate(primitive))
        return sp.Rational(top, end.q ** len(total) * common * scale)

    return p.equals("polynomial", "expand the polynomial", at(p.high) - at(p.low))


def symbolic_polynomial(p: Integrand, close: Close) -> Step | None:
    """A polynomial whose coefficients or ends hold one other unknown, as in a convolution."""
    features = polynomial_features(p, MAX_EXPANDED)
    parts = [p.low, p.high, *(f.power(p.x)[0] for f in features)]
    others = {s for part in parts for s in part.free_symbols} - {p.x}
    if (
        len(features) < max(3, len(p.kernel.features))
        or len(others) != 1
        or degree(features) > 3 * MAX_EXPANDED
    ):
        return None
    (y,), ring = others, sp.ring([p.x, *others], sp.QQ)[0]
    if infinite(p.low) or infinite(p.high) or not set().union(*map(generators, parts)) <= {p.x, y}:
        return None
    if not all(part.is_polynomial(p.x, y) for part in parts):
        return None
    low, high, *bases = map(ring.from_expr, parts)
    whole = prod((b ** int(f.weight) for b, f in zip(bases, features, strict=True)), start=ring.one)
    primitive = ring.from_dict({(i + 1, j): c / (i + 1) for (i, j), c in whole.items()})
    value, order = primitive.compose(ring.gens[0], high) - primitive.compose(ring.gens[0], low), 0
    while value and not (high - low).is_ground and not value % (high - low):  # these would cancel
        value, order = value // (high - low), order + 1
    return p.equals(
        "polynomial", "expand the polynomial", value.as_expr() * (p.high - p.low) ** order
    )


def expanded_about(features: dict[Feature, list[Expr]], x: Expr, origin: Expr) -> list[Expr] | None:
    """The coefficients of the features' product in powers of x - origin."""
    symbolic = [f for f, c in features.items() if not all(k.is_Rational for k in (*c, origin))]
    if prod(int(f.weight) + 1 for f in symbolic) > _MAX_SYMBOLIC_TERMS:
        return None
    if size(origin) * degree(features) ** 2 > 2 * _MAX_SYMBOLIC_TERMS:
        return None
    whole = sp.Mul(*(put(f.power(x)[0], {x: x + origin}) ** f.weight for f in features))
    return coefficients(whole, x, degree(features))


def polynomial_factor(p: Integrand, close: Close) -> Step | None:
    """Multiply out the polynomial factors, in powers of the kernel's own linear factor."""
    features = polynomial_features(p, MAX_EXPANDED)
    origin = S.Zero
    has_log = p.kernel.weight("other", sp.log(p.x)) != 0  # which only powers of x close with
    for kind, end in (("fall", p.high), ("rise", p.low)):
        lines = [f for f in p.kernel.of(kind) if not has_log or f[:2] == ("rise", (0,))]
        sign = 1 if kind == "fall" else -1
        lines.sort(
            key=lambda f: (
                f not in features,
                sign * f.shape[0] == end,
                features.get(f) and f.weight or 0,
            )
        )
        if (
            lines
            and (
                kind == "rise"
                or lines[-1] not in features
                or lines[-1].shape[0] == end
                and p.kernel.of("rise")
            )
            and (lines[-1] not in features or len(features) > 1)
        ):
            features.pop(lines[-1], None)
            origin = sign * lines[-1].shape[0]
    if not features or degree(features) > MAX_EXPANDED or p.kernel.of("square"):
        return None
    if len(features) == 1 and next(iter(features))[:2] == ("rise", (-origin,)):
        return None
    series = expanded_about(features, p.x, origin)
    rest = p.without(list(features))
    parts = (
        p.part([*rest, (c, S.One), (p.x - origin, S(k))])
        for k, c in enumerate(series or ())
        if c != 0
    )
    return summed(p, parts, close, "expand", "expand the polynomial") if series else None


def generating_function(p: Integrand, close: Close) -> Step | None:
    """A polynomial times r^x times the rest: each power of x is r d/dr of the sum."""
    features, ratios = polynomial_features(p, 12), p.kernel.of("ratio")
    series = expanded_about(features, p.x, S.Zero) if features and ratios and p.converges else None
    if series is None or not p.outer.nonnegative(ratios[0].weight):
        return None
    if len(series) > 4 and (p.high - p.low).is_Integer:
        return None  # the formula would be longer than the sum
    r, value = sp.Dummy("r"), ratios[0].weight
    facts = p.outer.given(within(r, S.Zero, S.One if p.outer.positive(1 - value) else sp.oo, ">"))
    step = close(
        Integrand(
            (*p.without([*features, *ratios]), (r, p.x)), p.x, p.low, p.high, facts, p.depth + 1
        )
    )
    if step is None or len(step.after) != 1 or step.after[0].region or step.after[0].is_infinite:
        return None
    (whole,), moment, mean = step.after, S.One, S.Zero
    slope = tidy(r * log_slope(whole.parted([r])[1], r), facts)
    for c in series:
        if size(moment, _MAX_SYMBOLIC_TERMS) >= _MAX_SYMBOLIC_TERMS:
            return None
        mean, moment = mean + c * moment, tidy(r * moment.diff(r) + moment * slope, facts)
    term = whole.scaled([(mean, S.One)]).put({r: value})
    return p.step("differentiate", "differentiate the generating function", [term] if term else [])


def _multiplied_out(base: Expr, n: int, x: Expr) -> list[Powers]:
    parts = list(summands(base, (x,)))
    return [
        (
            (S(ways), S.One),
            *((f, S(k)) for part, k in zip(parts, ks, strict=True) if k for f in part),
        )
        for ks, ways in sp.multinomial_coefficients(len(parts), n).items()
    ]


def _as_sum(base: Expr, w: Expr, x: Expr) -> list[Powers] | None:
    """base^w as a sum of products, if it is one."""
    if not (w.is_Integer and 0 < w <= MAX_EXPANDED):
        return None
    if isinstance(base, special.Between):
        base = base.doit()
    if base.is_Add and sp.binomial(len(base.args) + w - 1, w) <= _MAX_SYMBOLIC_TERMS:
        return _multiplied_out(base, int(w), x)
    if w != 1 or not isinstance(base, special.BetaCDF) or not mentions(base.args[0], (x,)):
        return None
    # I_y(a, b) is the chance of fewer than b failures in a + b - 1 trials.
    y, a, b = base.args
    short = [k for k in (b, a) if k.is_Integer and k <= MAX_DEGREE]
    if not short:
        return None
    n, count, sign, success = a + b - 1, *((b, 1, y) if short[0] == b else (a, -1, 1 - y))
    terms: list[Powers] = [
        ((sign * build.binomial(n, S(j)), S.One), (success, n - j), (1 - success, S(j)))
        for j in range(count)
    ]
    return terms if sign > 0 else [(), *terms]


def sum_of_products(p: Integrand, close: Close) -> Step | None:
    """Distribute over a factor that is a sum, and not a polynomial."""
    sums = [
        (f, s)
        for f in p.kernel.of("other")
        if not coefficients(f.shape[0], p.x, 12) and (s := _as_sum(f.shape[0], f.weight, p.x))
    ]
    if not sums or (len(sums) > 1 and prod(len(s) for _, s in sums) > _MAX_SYMBOLIC_TERMS):
        return None
    feature, products = sums[0]
    parts = (p.part([*p.without([feature]), *powers]) for powers in products)
    step = summed(p, parts, close, "expand", "expand the sum")
    return step and p.step(
        "expand", step.reason, merged(step.after, p.outer), substeps=step.substeps
    )


def log_factor(p: Integrand, close: Close) -> Step | None:
    """log(g)^m is the m-th derivative of g^t at t = 0."""
    logs = [f for f in p.kernel.of("other") if isinstance(f.shape[0], sp.log)]
    if not logs or not p.converges or not all(f.weight in (1, 2, 3, 4) for f in logs):
        return None
    shifts = [sp.Dummy("t") for _ in logs]
    small = [c for t in shifts for c in within(t, S.Zero, sp.Rational(1, 10**30), ">")]
    powers = [
        *p.without(logs),
        *((f.shape[0].args[0], t) for f, t in zip(logs, shifts, strict=True)),
    ]
    step = close(Integrand(tuple(powers), p.x, p.low, p.high, p.outer.given(small), p.depth + 1))
    if step is None:
        return None
    zero = dict.fromkeys(shifts, S.Zero)
    # A formula that is 0/0 at t = 0, or that holds at one t alone, has no derivative to take.
    if any(put(base, zero) == 0 for term in step.after for base, _ in term.powers) or any(
        c.op == "==" and mentions(c.gap, shifts) for term in step.after for c in term.region
    ):
        return None
    terms = []
    for term in step.after:
        region = tuple(c.put(zero) for c in term.region)
        if (left := p.outer.undecided(region)) is None:
            continue
        if term.is_infinite or term.value.has(
            special.Cumulative, sp.Integral, sp.hyper, sp.besselk, special.Tricomi, sp.uppergamma
        ):
            return None
        # Derivatives of the log keep the normalising constant as one factor.
        log = sp.Add(*(e * _log_of(b) for b, e in collected(term.parted(shifts)[1])))
        ratio = S.One
        for t, feature in zip(shifts, logs, strict=True):
            for _ in range(feature.weight):
                ratio = ratio.diff(t) + ratio * log.diff(t)
        whole = Term((*term.powers, (tidy(put(ratio, zero), p.outer), S.One))).put(zero)
        terms += [whole.on(left)] if whole and whole.value != 0 else []
    if any(term.value.has(sp.nan, sp.zoo) for term in terms):
        return None
    return p.step("differentiate", "differentiate under the integral sign", terms)


def _log_of(base: Expr) -> Expr:
    if isinstance(base, GAMMA_LIKE):
        return sp.Add(*(n * sp.loggamma(argument) for argument, n in as_gammas(base)))
    return sp.log(base)


def _unfolded(function: Expr, x: Expr, w: Expr) -> Iterator[tuple[list[Power], Expr, Expr]]:
    """A distribution function of x as an integral over w between fixed ends."""
    argument = function.args[0]
    if isinstance(function, special.Phi):
        yield [(S.Exp1, -((w + argument) ** 2) / 2), (2 * sp.pi, -S.Half)], -sp.oo, S.Zero
    if isinstance(function, special.Between) and isinstance(argument, special.Phi):
        upper, lower = (part.args[0] for part in function.args)
        if not mentions(width := sp.expand(upper - lower), (x,)):
            yield [(S.Exp1, -((w + lower) ** 2) / 2), (2 * sp.pi, -S.Half)], S.Zero, width
    if isinstance(function, special.GammaCDF | special.GammaSF) and not mentions(
        a := function.args[1], (x,)
    ):
        powers = [(argument, a), (w, a - 1), (S.Exp1, -w * argument), (build.gamma(a), -S.One)]
        yield (powers, S.Zero, S.One) if function.rising else (powers, S.One, sp.oo)


def swap_order(p: Integrand, close: Close) -> Step | None:
    """Write a distribution function as its integral, and integrate over x first."""
    kinds = special.Cumulative | special.Between
    functions = [f for f in p.kernel.of("other") if isinstance(f.shape[0], kinds)]
    if (
        len(functions) != 1
        or functions[0].weight != 1
        or size(functions[0].shape[0]) > 60
        or p.depth > 2
    ):
        return None
    w = sp.Dummy("w")
    for powers, low, high in _unfolded(functions[0].shape[0], p.x, w):
        facts = p.outer.declaring(unknowns=[w]).given(within(w, low, high, ">"))
        inner = close(
            Integrand((*p.without(functions), *powers), p.x, p.low, p.high, facts, p.depth + 1)
        )
        if inner is None or any(
            t.region or t.is_infinite or t.value.has(special.Cumulative) for t in inner.after
        ):
            return None
        outer = (Integrand(t.powers, w, low, high, p.outer, p.depth + 1) for t in inner.after)
        step = summed(p, outer, close, "swap", "swap the order of integration")
        return step and p.step("swap", step.reason, step.after)
    return None
