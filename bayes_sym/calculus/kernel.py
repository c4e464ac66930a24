"""A function of one variable as a constant times standard features, however it was spelled."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra import gammas
from bayes_sym.algebra.atoms import mentions
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import Power, Powers, collected, product, raised
from bayes_sym.algebra.rational import coefficients, factor_list
from bayes_sym.algebra.squares import Square, completed, summands
from bayes_sym.algebra.tidy import tidy
from bayes_sym.numeric.build import gamma
from bayes_sym.numeric.substitution import absolute, put


class Feature(NamedTuple):
    """One factor of a kernel, with w its weight:

    rise (x + c)^w; fall (c - x)^w; quadratic ((x - m)^2 + s)^w; other base^w;
    monomial exp(w x^r); square exp(w (x - m)^2); log-square exp(w (log x - m)^2);
    distance exp(w |x - m|); cosine exp(w cos(x - m)); exponent exp(w f(x));
    on the integers, ratio w^x; gamma-rise Gamma(x + c)^w; gamma-fall Gamma(c - x)^w.
    """

    kind: str
    shape: tuple[Expr, ...]
    weight: Expr

    def power(self, x: Expr) -> Power:
        kind, w, c = self.kind, self.weight, self.shape[0] if self.shape else S.Zero
        if kind in ("rise", "fall", "gamma-rise", "gamma-fall"):
            line = c + x if kind.endswith("rise") else c - x
            return (sp.gamma(line) if kind.startswith("gamma") else line), w
        if kind == "quadratic":
            return (x - c) ** 2 + self.shape[1], w
        if kind in ("other", "ratio"):
            return (c, w) if kind == "other" else (w, x)
        inner = {
            "monomial": lambda: x**c,
            "square": lambda: (x - c) ** 2,
            "log-square": lambda: (sp.log(x) - c) ** 2,
            "distance": lambda: absolute(x - c),
            "cosine": lambda: sp.cos(x - c),
            "exponent": lambda: c,
        }
        return S.Exp1, w * inner[kind]()


@dataclass(frozen=True)
class Kernel:
    x: Expr
    constant: Powers
    features: tuple[Feature, ...]

    @property
    def powers(self) -> Powers:
        """The part that depends on x."""
        return tuple(feature.power(self.x) for feature in self.features)

    def of(self, *kinds: str) -> list[Feature]:
        return [feature for feature in self.features if feature.kind in kinds]

    def weight(self, kind: str, *shape: Expr) -> Expr:
        return next((f.weight for f in self.features if f[:2] == (kind, shape)), S.Zero)

    def in_gammas(self) -> list[Feature]:
        """The features, each gamma function singly, and x + c as Gamma(x + c + 1)/Gamma(x + c)."""
        counts: Counter[tuple[str, Expr]] = Counter()
        found = []
        for feature in self.features:
            kind, shape, w = feature
            if not (w.is_Integer and abs(w) <= 3 and kind.endswith(("rise", "fall"))):
                found.append(feature)
            elif kind.startswith("gamma"):
                counts[kind, shape[0]] += int(w)
            else:
                counts["gamma-" + kind, shape[0] + 1] += int(w)
                counts["gamma-" + kind, shape[0]] -= int(w)
        for (kind, c), n in counts.items():
            found += [Feature(kind, (c,), S.One if n > 0 else S.NegativeOne)] * abs(n)
        return found


class _Reader:
    def __init__(self, x: Expr, facts: Facts) -> None:
        self.x, self.facts, self.discrete = x, facts, x in facts.integers
        self.constant: list[Power] = []
        self.weights: dict[tuple[str, tuple[Expr, ...]], list[Expr]] = {}
        self.exponent: list[tuple[Expr, Expr]] = []
        self.ratio: list[Power] = []

    def add(self, kind: str, weight: Expr, *shape: Expr) -> None:
        self.weights.setdefault((kind, shape), []).append(weight)

    def read(self, powers: Powers) -> None:
        x = self.x
        for base, exponent in collected(powers, self.facts):
            if mentions(base, (x,)):
                if mentions(exponent, (x,)):
                    self.add("other", S.One, raised(base, exponent))
                else:
                    self._base(base, exponent)
                continue
            for c, function in summands(exponent, (x,)):
                if function is S.One:
                    self.constant.append((base, c))
                elif function == x and self.discrete:
                    self.ratio.append((base, c))
                else:
                    self._in_exponent(c if base is S.Exp1 else c * sp.log(base), function)

    def _in_exponent(self, c: Expr, function: Expr) -> None:
        if function != self.x and not (function.is_Pow and function.exp == 2):
            pairs = collected([(function, S.One)], self.facts)
            inside = [p for p in pairs if mentions(p[0], (self.x,)) or mentions(p[1], (self.x,))]
            c, function = c * product(p for p in pairs if p not in inside), product(inside)
        if function.is_Add:
            self.read(((S.Exp1, c * function),))
        elif function is S.One:
            self.constant.append((S.Exp1, c))
        elif isinstance(function, sp.log):
            self.read(((function.args[0], c),))
        else:
            self.exponent.append((c, function))

    def _base(self, base: Expr, w: Expr) -> None:
        x, facts = self.x, self.facts
        if line := coefficients(base, x):
            if not self._line(base, line[0], line[1], w):
                self.add("other", w, base)
        elif self.discrete and isinstance(base, gammas.GAMMA_LIKE):
            for argument, n in gammas.as_gammas(base):
                line = coefficients(argument, x)
                if line and len(line) == 1:
                    self.constant.append((gamma(argument), n * w))
                elif line and line[1] in (1, -1):
                    self.add("gamma-rise" if line[1] == 1 else "gamma-fall", n * w, line[0])
                else:
                    self.add("other", n * w, sp.gamma(argument))
        elif (
            base.is_Add
            and w.is_Integer
            and facts.signs(base) <= {-1, 0}
            and facts.signs(base) != {0}
        ):
            self.read(((S.NegativeOne, w), (-base, w)))
        elif not (base.is_Add and (self._quadratic(base, w) or self._factors(base, w))):
            self.add("other", w, base)

    def _line(self, base: Expr, c0: Expr, c1: Expr, w: Expr) -> bool:
        facts = self.facts
        if (signs := facts.signs(c1)) not in ({1}, {-1}):
            return False
        if w.is_Integer and not facts.nonnegative(base) and facts.nonnegative(-base):
            self.constant.append((S.NegativeOne, w))
            c0, c1, signs = -c0, -c1, frozenset(-sign for sign in signs)
        scale = c1 if signs == {1} else -c1
        self.constant.append((scale, w))
        self.add("rise" if signs == {1} else "fall", w, tidy(c0 / scale, facts))
        return True

    def _quadratic(self, base: Expr, w: Expr) -> bool:
        square = completed(list(summands(base, (self.x,))), self.x, self.facts)
        signs = self.facts.signs(square.weight) if square else set[int]()
        if square is None or signs not in ({1}, {-1}):
            return False
        z, spread = self.x - square.centre, tidy(sp.Add(*square.rest) / square.weight, self.facts)
        if signs == {-1}:  # a downward parabola is positive between its roots
            if not self.facts.positive(-spread):
                return False
            radius = tidy(sp.sqrt(-spread), self.facts)
            self.read(((-square.weight, w), (radius - z, w), (radius + z, w)))
        elif spread == 0:
            self.read(((square.weight, w), (z**2, w)))
        elif self.facts.nonnegative(spread) or not self._factors(base, w):
            self.constant.append((square.weight, w))
            self.add("quadratic", w, square.centre, spread)
        return True

    def _factors(self, base: Expr, w: Expr) -> bool:
        scale, found = factor_list(base, True)
        factors = list(found)
        if len(factors) == 1 and factors[0][1] == 1:
            return False
        for k, (factor, n) in enumerate(factors):
            if not w.is_Integer and not self.facts.nonnegative(factor):
                if not self.facts.nonnegative(-factor):
                    return False
                factors[k], scale = (-factor, n), scale * (-1) ** abs(n)
        self.read(((scale, w), *((factor, n * w) for factor, n in factors)))
        return True

    def _completed(self, kind: str, square: Square) -> None:
        self.add(kind, square.weight, square.centre)
        self.constant += [(S.Exp1, part) for part in square.rest]

    def _cosine(self, waves: list[tuple[Expr, Expr]]) -> bool:
        """a cos x + b sin x is one cosine."""
        x, a, b = self.x, S.Zero, S.Zero
        for c, wave in waves:
            line = coefficients(wave.args[0], x)
            if not line or line[1] not in (1, -1):
                return False
            phase = (line[0] - (sp.pi / 2 if isinstance(wave, sp.sin) else 0)) * -line[1]
            a, b = a + c * sp.cos(phase), b + c * sp.sin(phase)
        if len(waves) == 1 and self.facts.nonnegative(c):
            self.add("cosine", c, phase)
        else:
            self.add("cosine", sp.sqrt(a**2 + b**2), sp.atan2(b, a))
        return True

    def _read_exponent(self) -> None:
        x, facts, parts = self.x, self.facts, self.exponent
        quadratic = [p for p in parts if coefficients(p[1], x, 2)]
        if any(f != x for _, f in quadratic):
            if square := completed(quadratic, x, facts):
                self._completed("square", square)
                parts = [p for p in parts if p not in quadratic]
            else:  # the squares cancel
                parts = [p for p in parts if p not in quadratic]
                for c, f in quadratic:
                    c0, c1 = (coefficients(f, x, 2) or [])[:2]
                    self.constant.append((S.Exp1, c * c0))
                    parts.append((c * c1, x))
        u = sp.Dummy("u")
        logs = {p: put(p[1], {sp.log(x): u}) for p in parts if p[1].has(sp.log)}
        logs = {p: f for p, f in logs.items() if not mentions(f, (x,)) and coefficients(f, u, 2)}
        if logs:
            own = sp.Add(*self.weights.get(("rise", (S.Zero,)), []))
            if square := completed([*((p[0], f) for p, f in logs.items()), (own, u)], u, facts):
                self.weights.pop(("rise", (S.Zero,)), None)
                self._completed("log-square", square)
                parts = [p for p in parts if p not in logs]
        waves = [p for p in parts if isinstance(p[1], sp.cos | sp.sin)]
        if waves and self._cosine(waves):
            parts = [p for p in parts if p not in waves]
        for c, f in parts:
            base, r = f.as_base_exp()
            line = coefficients(f.args[0], x) if isinstance(f, sp.Abs) else None
            if base == x and not mentions(r, (x,)):
                self.add("monomial", c, r)
            elif line and line[1].is_number:
                self.add("distance", c * abs(line[1]), -line[0] / line[1])
            else:
                self.add("exponent", c, f)

    def kernel(self) -> Kernel:
        self._read_exponent()
        found = [Feature(*key, tidy(sp.Add(*w), self.facts)) for key, w in self.weights.items()]
        found = [feature for feature in found if feature.weight != 0]
        if (ratio := tidy(product(self.ratio), self.facts)) != 1:
            found.append(Feature("ratio", (), ratio))
        return Kernel(self.x, collected(self.constant, self.facts), tuple(found))


def kernel_of(powers: Powers, x: Expr, facts: Facts) -> Kernel:
    """Decompose a product. `facts` should hold the range of x."""
    reader = _Reader(x, facts)
    reader.read(powers)
    return reader.kernel()
