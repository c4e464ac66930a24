"""Finite networks with derived quantities, events, plates, groups and ties, by enumeration."""

import random
from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from math import comb, prod

from several.formulas import Plate, in_fractions

MAX_ROWS = 1500


@dataclass
class Network:
    """`rows` is the whole prior: pairs of a mapping from name to value, and its probability.

    `laws` gives each random name's mass function (a mapping) from a row; a plate's is of its tuple.
    `given` is a list of conditions, each true of some row together with the others.
    """

    text: str
    rows: list
    laws: dict
    unknowns: list  # the scalar random variables, parents first
    derived: list
    plate: str | None
    given: list

    @property
    def given_text(self):
        return ", ".join(map(spelled, self.given))

    def posterior(self, given=None):
        """The rows where the conditions hold, with probabilities that add up to 1."""
        rows = self.where(self.given if given is None else given)
        total = sum(weight for _, weight in rows)
        return [(row, weight / total) for row, weight in rows]

    def where(self, conditions):
        return [(r, w) for r, w in self.rows if all(holds(c, r) for c in conditions)]

    def masses(self, *formulas, given=None):
        """The posterior of one formula, by value, or of several, by tuples of values."""
        found = defaultdict(Fraction)
        for row, weight in self.posterior(given):
            values = tuple(in_fractions(formula, row) for formula in formulas)
            found[values if len(values) > 1 else values[0]] += weight
        return dict(sorted(found.items()))

    def expect(self, formula, given=None):
        return sum(value * weight for value, weight in self.masses(formula, given=given).items())

    def formula(self, rng):
        """A formula in the unknowns."""
        return _formula(rng, self.unknowns + self.derived)

    def event(self, rng):
        return _event(rng, self.unknowns + self.derived)

    def statistic(self, rng):
        """Something that could be observed, as a formula: a name, or a summary of the plate."""
        options = [*self.unknowns[1:], *self.derived, *self.derived]
        if self.plate:
            options += [f"{word}({self.plate})" for word in ("sum", "sum", "mean", "max", "min")]
        return rng.choice(options)


def holds(condition, row):
    """A condition is an event's text, or a pair of a formula and its observed value."""
    if isinstance(condition, str):
        return in_fractions(condition, row)
    return in_fractions(condition[0], row) == condition[1]


def spelled(condition):
    if isinstance(condition, str):
        return condition
    formula, value = condition
    shown = f"[{', '.join(map(str, value))}]" if isinstance(value, tuple) else value
    return f"{formula} = {shown}"


def _formula(rng, names):
    a, b = rng.sample(names, 2) if len(names) > 1 else names * 2
    return rng.choice(
        [
            f"{a} + {b}",
            f"{a} - {b}",
            f"{a}*{b}",
            f"2*{a} + 3*{b}",
            f"max({a}, {b})",
            f"min({a}, {b})",
            f"abs({a} - {b})",
            f"floor(({a} + {b})/2)",
            f"({a} + {b})/2",
            f"{a}/4",
            f"{a}/({b}^2 + 1)",
            f"({a} - 1)^2",
            f"({a} if {b} > 1 else 0)",
        ]
    )


def _event(rng, names):
    a, b = rng.sample(names, 2) if len(names) > 1 else names * 2
    k = rng.randint(0, 2)
    return rng.choice(
        [
            f"{a} > {b}",
            f"{a} <= {b}",
            f"{a} == {b}",
            f"{a} != {b}",
            f"{a} >= {k}",
            f"{a} + {b} > {k + 1}",
            f"{a}*{b} < {k + 1}",
            f"({a} == {k} or {b} == {a})",
            f"({a} > 0 and {b} != {k})",
        ]
    )


def _chance(rng, parents):
    """A probability, as a formula in these variables, which are whole and not negative."""
    plain = ["1/2", "1/3", "3/4", "0.1", "0.8"]
    if not parents:
        return rng.choice(["1/2", *plain])
    first, second = rng.sample(plain, 2)  # equal branches would hide that a parent is none
    a, b = rng.choice(parents), rng.choice(parents)
    return rng.choice(
        [
            f"1/({a} + 1)",
            f"{a}/({a} + 2)",
            f"({a} + 1)/({a} + {b} + 2)",
            f"1/2^{a}",
            f"({first} if {_event(rng, parents)} else {second})",
            f"(0.9 if {a} == 1 else 0.2)",
            f"(1 if {a} > 1 else 1/4)",
        ]
    )


def _law(rng, parents, chance=None, small=False):
    """The text of a distribution, and its mass function from a row."""
    kind = rng.choice(["Bernoulli", "Binomial"] + ["uniform", "table", "thinned"] * (not chance))
    p = chance or _chance(rng, parents)
    if kind == "uniform":
        low = rng.choice(["0", "1", *parents])
        high = f"{low} + {rng.randint(1, 2)}" if low in parents else str(rng.randint(2, 4))
        if parents and rng.random() < 0.4:
            low, high = "0", rng.choice(parents)

        def uniform(row):
            values = range(int(in_fractions(low, row)), int(in_fractions(high, row)) + 1)
            return dict.fromkeys(map(Fraction, values), Fraction(1, len(values)))

        return f"DiscreteUniform({low}, {high})", uniform
    if kind == "table":
        values = sorted(rng.sample(range(5), rng.randint(2, 3)))
        weights = [rng.randint(1, 3) for _ in values]
        table = {
            Fraction(v): Fraction(w, sum(weights)) for v, w in zip(values, weights, strict=True)
        }
        return (
            f"Categorical({{{', '.join(f'{v}: {w}' for v, w in table.items())}}})",
            lambda _: table,
        )
    trials = "1" if kind == "Bernoulli" else "2" if small else str(rng.randint(2, 3))
    if kind == "thinned" and parents:
        trials = rng.choice(parents)

    def binomial(row):
        n, q = int(in_fractions(trials, row)), in_fractions(p, row)
        return {Fraction(k): comb(n, k) * q**k * (1 - q) ** (n - k) for k in range(n + 1)}

    return f"Bernoulli({p})" if kind == "Bernoulli" else f"Binomial({trials}, {p})", binomial


def _plate_law(each, n):
    def law(row):
        masses = [each({**row, "i": Fraction(i)}) for i in range(1, n + 1)]
        return {
            Plate(values): prod(m[v] for m, v in zip(masses, values, strict=True))
            for values in product(*masses)
        }

    return law


def _build(rng):
    lines, laws, rows = [], {}, [({}, Fraction(1))]

    def declare(name, line, law):
        lines.append(line)
        laws[name] = law
        rows[:] = [({**r, name: v}, w * m) for r, w in rows for v, m in law(r).items() if m]

    def derive(name, formula):
        lines.append(f"{name} = {formula}")
        rows[:] = [({**r, name: in_fractions(formula, r)}, w) for r, w in rows]

    unknowns, derived, parents = list("abcd"[: rng.choice([2, 2, 3, 3, 4])]), [], []
    for name in unknowns:
        text, law = _law(rng, rng.sample(parents, min(len(parents), rng.choice([0, 1, 2, 2]))))
        declare(name, f"{name} ~ {text}", law)
        parents.append(name)
        if len(parents) == 2 and rng.random() < 0.25:  # a derived quantity as a parent
            derive("s", rng.choice(["a + b", "max(a, b)", "abs(a - b)", "a*b"]))
            derived.append("s")
            parents.append("s")
    if rng.random() < 0.6:
        derive("z", _formula(rng, unknowns))
        derived.append("z")
    plate = "y" if len(rows) < 60 and rng.random() < 0.5 else None
    if plate:
        n, shape = rng.randint(2, 3), rng.choice(["like", "like", "index", "hidden", "groups"])
        chance = _chance(rng, rng.sample(parents, 2))
        if shape == "index":
            chance = f"({chance} if i <= {rng.choice(parents)} else 1/3)"
        elif shape in ("hidden", "groups"):
            count = n if shape == "hidden" else 2
            text, law = _law(rng, [], chance, small=True)
            declare("h", f"h[i] ~ {text} for i in 1..{count}", _plate_law(law, count))
            chance = "(h[i] + 1)/4"
            if shape == "groups":
                groups = [rng.randint(1, 2) for _ in range(n)]
                lines.append(f"g = {groups}")
                rows[:] = [({**r, "g": Plate(groups)}, w) for r, w in rows]
                chance = "(h[g[i]] + 1)/4"
        text, law = _law(rng, [], chance, small=True)
        declare("y", f"y[i] ~ {text} for i in 1..{n}", _plate_law(law, n))
    return Network("\n".join(lines), rows, laws, unknowns, derived, plate, [])


def draw(seed):
    rng = random.Random(f"network {seed}")
    case = _build(rng)
    while not 3 < len(case.rows) <= MAX_ROWS:
        case = _build(rng)
    truth = rng.choices([r for r, _ in case.rows], [w for _, w in case.rows])[0]
    for _ in range(rng.choice([1, 1, 2])):
        kind = rng.random()
        if kind < 0.25:
            event = case.event(rng)
            case.given += [event] if holds(event, truth) else []
            continue
        seen = case.statistic(rng)
        if case.plate and kind < 0.55:
            seen = rng.choice(["y", "y", "y[1]", "y[2]"])
        elif kind > 0.9:
            seen = case.formula(rng)
        if all(isinstance(c, str) or c[0] != seen for c in case.given):
            case.given.append((seen, in_fractions(seen, truth)))
    return case
