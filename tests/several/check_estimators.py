"""Estimators, coverage, likelihoods and comparisons, against enumeration and the lattice."""

import math
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate

import numpy as np
import pytest
import sympy as sp
from scipy import optimize

import bayes_sym as bs
from several.formulas import Plate, in_fractions
from several.networks import spelled


def _names(text):
    return set(re.findall(r"\b[a-dhsyz]\b", text))


def _written_out(case, text):
    for name, rule in reversed(re.findall(r"^([sz]) = (.*)$", case.text, re.MULTILINE)):
        text = re.sub(rf"\b{name}\b", f"({rule})", text)
    return text


def _parents(case, text):
    """The random variables that a formula uses, through derived quantities."""
    return _names(_written_out(case, text))


def _variables(case, formula):
    """The parents that do not cancel, as the a of z - a does where z = a + b."""
    text = _written_out(case, formula)
    return _names(text if " if " in text else str(sp.sympify(text)))


def _uses(case, name):
    return _parents(case, re.search(rf"^{name}(?:\[i\])? ~ (.*)$", case.text, re.MULTILINE)[1])


class Problem:
    """A target and what is seen, with the posterior for every value of the data."""

    def __init__(self, case, rng, target=None):
        self.case, self.model = case, bs.Model(case.text)
        self.target = target or rng.choice([*case.unknowns[:-1] * 3, case.formula(rng)])
        options = [case.statistic(rng), case.statistic(rng), case.formula(rng), case.unknowns[-1]]
        options += [case.plate] * 2 if case.plate else []
        own = _parents(case, self.target) | _names(self.target)
        options = [o for o in options if o not in own and o != self.target and len(self.law(o)) > 1]
        self.seen = list(
            dict.fromkeys(rng.sample(options, min(len(options), rng.choice([1, 1, 2]))))
        )
        if case.plate in self.seen:
            self.seen = [s for s in self.seen if s == case.plate or case.plate not in s]
        self.given = ", ".join(self.seen)
        self.posteriors = defaultdict(lambda: defaultdict(Fraction))
        for row, weight in case.rows:
            self.posteriors[self.data(row)][in_fractions(self.target, row)] += weight
        self.values = sorted(self.law(self.target))
        self.row = rng.choice(case.rows)[0]
        self.point = self.data(self.row)
        self.valued = ", ".join(map(spelled, zip(self.seen, self.point, strict=True)))

    def __str__(self):
        return f"{self.target} | {self.given}"

    def law(self, formula):
        return self.case.masses(formula, given=[])

    def data(self, row):
        return tuple(in_fractions(formula, row) for formula in self.seen)

    def overall(self, score):
        """The mean of score(data, truth)."""
        return sum(w * score(x, t) for x, own in self.posteriors.items() for t, w in own.items())

    def conditional(self, score):
        own = self.posteriors[self.point]
        return sum(w * score(self.point, t) for t, w in own.items()) / sum(own.values())

    def check_fixed(self, got, score, what):
        """A function of the truth: the mean given the unknowns that it holds, and the target's."""
        names = {s.name for s in got.free_symbols}
        assert not names & set(self.seen), f"the {what} of {self} holds the data: {got}"
        assert names <= set(self.case.unknowns), f"the {what} of {self} holds {names}"
        names |= _variables(self.case, self.target)
        rows = [(r, w) for r, w in self.case.rows if all(r[n] == self.row[n] for n in names)]
        want = sum(w * score(self.data(r), in_fractions(self.target, r)) for r, w in rows)
        at = {sp.Symbol(n): sp.Rational(self.row[n]) for n in names}
        same(got.subs(at), want / sum(w for _, w in rows), f"the {what} of {self} at {at}")


def same(got, want, asked):
    gap = (got - sp.Rational(want)).evalf(20)
    assert gap.is_number and abs(gap) < 1e-15, f"{asked} is {want}, not {got}"


def _quantile(masses, share):
    values = sorted(masses)
    below = accumulate(masses[v] for v in values)
    return next(v for v, p in zip(values, below, strict=True) if p >= share * sum(masses.values()))


def _least(values, cost):
    return min(values, key=cost)  # the first at a tie


def _linear(problem):
    """Least squares in fractions, on every number that is seen."""

    def flat(x):
        return [1, *(v for part in x for v in (part if isinstance(part, Plate) else [part]))]

    gram = sum(
        (
            sum(own.values()) * sp.Matrix(flat(x)) * sp.Matrix(flat(x)).T
            for x, own in problem.posteriors.items()
        ),
        sp.zeros(size := len(flat(problem.point))),
    )
    pull = sp.Matrix([problem.overall(lambda x, t, k=k: t * flat(x)[k]) for k in range(size)])
    slopes, free = gram.gauss_jordan_solve(pull)
    slopes = slopes.subs(dict.fromkeys(free, 0))
    return {x: Fraction(str(slopes.dot(sp.Matrix(flat(x))))) for x in problem.posteriors}


def _rule(problem, rng):
    """The arguments of an estimator, its value for each datum, and its loss."""
    own, values = problem.posteriors, problem.values
    kind = rng.choice(["lms", "map", "map", "median", "llms", "formula", "table", "pinball"])
    squared = lambda g, t: (g - t) ** 2  # noqa: E731
    if kind == "lms":
        found = {x: sum(t * w for t, w in p.items()) / sum(p.values()) for x, p in own.items()}
    elif kind == "map":
        found = {x: _least(sorted(p), lambda t, p=p: -p[t]) for x, p in own.items()}
    elif kind == "median":
        found = {x: _quantile(p, Fraction(1, 2)) for x, p in own.items()}
    elif kind == "llms":
        found = _linear(problem)
    elif kind == "formula":
        x = problem.seen[0] if problem.seen[0] != problem.case.plate else "sum(y)"
        kind = rng.choice([f"({x})", f"({x})/2 + 1", f"max({x}, 1)", f"(1 if {x} > 1 else 0)"])
        found = {problem.data(row): in_fractions(kind, row) for row, _ in problem.case.rows}
    elif kind == "pinball":
        loss = f"3*max(({problem.target}) - estimate, 0) + max(estimate - ({problem.target}), 0)"
        found = {x: _quantile(p, Fraction(3, 4)) for x, p in own.items()}
        if problem.target.isidentifier():
            return {"loss": loss}, found, lambda g, t: 3 * max(t - g, 0) + max(g - t, 0)
        found = {x: _quantile(p, Fraction(1, 2)) for x, p in own.items()}
        return {"loss": "absolute"}, found, lambda g, t: abs(g - t)
    else:
        costs = {(t, d): rng.randint(1, 3) * (t != d) for t in values for d in values}
        found = {
            x: _least(values, lambda d, p=p: sum(costs[t, d] * w for t, w in p.items()))
            for x, p in own.items()
        }
        return {"loss": costs}, found, lambda g, t: costs[t, g]
    return {"rule": kind}, found, squared


def estimates(case, rng):
    problem = Problem(case, rng)
    if not problem.seen:
        return
    how, g, _ = _rule(problem, rng)
    rule, want = problem.model.estimator(problem.target, problem.valued, **how), g[problem.point]
    asked = f"{how} for {problem.target} | {problem.valued}"
    same(rule.expr, want, asked)
    error = problem.conditional(lambda x, t: (want - t) ** 2)
    same(rule.conditional_mse(), error, f"the conditional mse of {asked}")
    error = problem.conditional(lambda x, t: want != t)
    same(rule.conditional_error_probability(), error, f"the conditional error of {asked}")
    if all(s.isidentifier() and s != case.plate for s in problem.seen):
        general = problem.model.estimator(problem.target, problem.given, **how)
        at = dict(zip(problem.seen, problem.point, strict=True))
        if all(Fraction(float(v)) == v for v in at.values()):
            got = general.compile()(**{name: float(v) for name, v in at.items()})
            assert got == pytest.approx(float(want)), f"compiled, {asked} is {want}, not {got}"
        if how.get("rule") == "map" or isinstance(how.get("loss"), dict):
            at = {sp.Symbol(name): sp.Rational(v) for name, v in at.items()}
            chosen = [h for h, when in general.regions().items() if when.subs(at)]
            assert chosen == [sp.Rational(want)], f"the regions of {asked} give {chosen}"


def overall_errors(case, rng):
    problem = Problem(case, rng)
    if not problem.seen:
        return
    how, g, loss = _rule(problem, rng)
    rule, asked = problem.model.estimator(problem.target, problem.given, **how), f"{how}, {problem}"
    same(rule.mse(), problem.overall(lambda x, t: (g[x] - t) ** 2), f"the mse of {asked}")
    same(rule.error_probability(), problem.overall(lambda x, t: g[x] != t), f"P(error), {asked}")
    if "loss" in how:
        same(rule.expected_loss(), problem.overall(lambda x, t: loss(g[x], t)), f"loss of {asked}")
    elif "(" in how["rule"]:
        square = f"({how['rule']} - ({problem.target}))^2"
        assert rule.mse() == problem.model.expect(square), f"the mse is not E[{square}]"


def errors_given_the_truth(case, rng):
    problem = Problem(case, rng)
    if not problem.seen:
        return
    how, g, loss = _rule(problem, rng)
    rule = problem.model.estimator(problem.target, problem.given, **how)
    problem.check_fixed(rule.bias(), lambda x, t: g[x] - t, f"bias, by {how},")
    problem.check_fixed(rule.risk(), lambda x, t: loss(g[x], t), f"risk, by {how},")


def coverage(case, rng):
    problem, level = Problem(case, rng), rng.choice([Fraction(1, 2), Fraction(4, 5)])
    if not problem.seen:
        return
    ends = {
        x: (_quantile(p, (1 - level) / 2), _quantile(p, (1 + level) / 2))
        for x, p in problem.posteriors.items()
    }
    got = problem.model.coverage(problem.target, problem.given, sp.Rational(level))
    problem.check_fixed(got, lambda x, t: ends[x][0] <= t <= ends[x][1], f"coverage at {level}")


def _matters(heights, k):
    """Does parameter k change the likelihood? In `a + b > b`, b is no parameter at all."""
    levels = {(place[:k], place[k + 1 :], height) for place, height in heights.items()}
    return len(levels) > len({level[:2] for level in levels})


def likelihoods(case, rng):
    """The data are a last variable, with its parents as parameters, or a formula with noise."""
    seen = rng.choice([case.plate or case.unknowns[-1], *case.derived])
    if "h[" in case.text and seen == case.plate:
        direct = _uses(case, "h")
    else:
        direct = _parents(case, seen) if seen in case.derived else _uses(case, seen)
    if not direct:
        return
    target, row = rng.choice(sorted(direct)), rng.choice(case.rows)[0]
    if seen in case.derived:
        noise = direct - {target}
        direct = {target}.union(*(_uses(case, name) for name in noise)) - noise
    names, totals, hits = sorted(direct), defaultdict(Fraction), defaultdict(Fraction)
    for other, weight in case.rows:
        place = tuple(other[name] for name in names)
        totals[place] += weight
        hits[place] += weight * (other[seen] == row[seen])
    heights = {place: hits[place] / totals[place] for place in totals}
    top, given = max(heights.values()), spelled((seen, row[seen]))
    best = {place[names.index(target)] for place, height in heights.items() if height == top}
    model = bs.Model(case.text)
    if len(best) > 1:
        with suppress(bs.AmbiguousMode):
            got = model.mle(target, given)
            raise AssertionError(f"MLE[{target} | {given}] is any of {best}, not {got}")
    else:
        same(model.mle(target, given), best.pop(), f"MLE[{target} | {given}]")
    if seen not in case.derived:
        line = re.search(rf"^{seen}(?:\[i\])? ~ (.*)$", case.text, re.MULTILINE)[1]
        trials = re.match(r"Binomial\((\d)", line)
        n = (int(trials[1]) if trials else 1) * (len(row[seen]) if seen == case.plate else 1)
        want = len(names) * math.log(n) - 2 * math.log(top)
        if all(_matters(heights, k) for k in range(len(names))):
            got = model.bic(given)
            assert float(got) == pytest.approx(want, abs=1e-12), f"BIC[{given}] is {want}: {got}"


def _tilted(case, share):
    """The model in which a has its least value with this extra share; and a weight for each row."""
    masses = case.masses("a", given=[])
    first = min(masses)
    table = ", ".join(
        f"{v}: (1 - {share})*{w} + {share}*{int(v == first)}" for v, w in masses.items()
    )
    text = re.sub(
        r"^a ~ .*$", f"a ~ Categorical({{{table}}})", case.text, count=1, flags=re.MULTILINE
    )
    return text, lambda row: (row["a"] == first) / masses[first] - 1


def information(case, rng):
    """Every probability is linear in t, so the information is a sum of slope^2/probability."""
    text, slope = _tilted(case, "t")
    seen = [
        rng.choice([case.statistic(rng), case.formula(rng), case.event(rng), case.plate or "b"])
    ]
    seen += [case.statistic(rng)] if rng.random() < 0.3 and seen != [case.plate] else []
    if " and " in seen[0]:  # in a given, that is two conditions
        seen[:1] = seen[0].strip("()").split(" and ")
    if (
        any(isinstance(in_fractions(s, case.rows[0][0]), bool) for s in seen[:1])
        and len(case.masses(seen[0], given=[])) < 2
    ):
        return
    t, masses, slopes = (
        Fraction(rng.randint(1, 9), 10),
        defaultdict(Fraction),
        defaultdict(Fraction),
    )
    for row, weight in case.rows:
        x = tuple(in_fractions(formula, row) for formula in seen)
        masses[x] += weight * (1 + t * slope(row))
        slopes[x] += weight * slope(row)
    want = sum(slopes[x] ** 2 / masses[x] for x in masses)
    got = bs.Model(f"t ~ Uniform(0, 1)\n{text}").fisher_information("t", ", ".join(seen))
    if got.free_symbols <= {sp.Symbol("t")} and _only_below_a(case):
        same(got.subs("t", sp.Rational(t)), want, f"Fisher[t | {seen}] at {t}")
    assert not {s.name for s in got.free_symbols} & set(seen), f"Fisher[t | {seen}] is {got}"


def _only_below_a(case):
    """Is there no second parameter, which the information would hold fixed?"""
    return all(_uses(case, name) for name in case.unknowns[1:])


def comparison(case, rng):
    if not case.given or all(isinstance(c, str) for c in case.given):
        return
    text, slope = _tilted(case, "1/2")
    rows = case.where(case.given)
    first, second = sum(w for _, w in rows), sum(w * (1 + slope(r) / 2) for r, w in rows)
    models = {"plain": bs.Model(case.text), "tilted": bs.Model(text)}
    table = bs.compare(models, case.given_text, prior=[0.25, 0.75])
    same(table.bayes_factor("tilted", "plain"), second / first, "the Bayes factor")
    same(table["plain"].posterior, first / (first + 3 * second), "the posterior of a model")


# The mean and the variance of a datum, in its family's arguments.
_MOMENTS = {
    "Binomial": ("{0}*({1})", "{0}*({1})*(1 - ({1}))"),
    "Bernoulli": ("({0})", "({0})*(1 - ({0}))"),
    "Poisson": ("({0})", "({0})"),
    "Normal": ("({0})", "({1})^2"),
    "Laplace": ("({0})", "2*({1})^2"),
    "Uniform": ("({1})/2", "({1})^2/12"),
}


def linear_rules(case, rng):
    """The errors of a line in the data, and the best line, from the moments on the lattice."""
    law, values = case.data["y"]
    if law.family not in _MOMENTS or "exp" in case.text:
        return
    n = len(values) if isinstance(values, list) else 0
    given, x = (f"y, n = {n}", "mean(y)") if n else ("y", "y")
    mean, variance = (f"({f.format(*law.args)})" for f in _MOMENTS[law.family])
    prior, target = replace(case, data={}, events=[]), rng.choice(case.unknowns)
    model, risk = bs.Model(case.text), f"({mean}/2 - {target})^2 + {variance}/{4 * max(n, 1)}"
    rule = model.estimator(target, given, f"{x}/2")
    got = rule.mse().evalf(8)
    assert prior.expect(risk).agrees(got), f"the mse of {x}/2 for {target} is not {got}"
    spread = (
        prior.expect(f"{mean}^2 + {variance}/{max(n, 1)}").value - prior.expect(mean).value ** 2
    )
    centre = prior.expect(target).value
    cross = prior.expect(f"{target}*{mean}").value - centre * prior.expect(mean).value
    want = prior.expect(f"{target}^2").value - centre**2 - cross**2 / spread
    got = float(model.estimator(target, given, "llms").mse())
    assert got == pytest.approx(want, rel=1e-3), f"the mse of the LLMS of {target} is {want}: {got}"


def highest_likelihood(case, rng):
    """No point of the lattice is likelier than the BIC says, and a climb gets as high."""
    if case.events or "h" in case.priors:
        return
    try:
        bic = float(bs.Model(case.text).bic(case.given_text))
    except (bs.AmbiguousMode, bs.ModelError):
        return  # a ridge, or no finite maximum
    text = " ".join([*(str(law) for law, _ in case.data.values())])
    text = text.replace("w", case.derived.get("w", "w"))
    k = len(set(re.findall(r"\b[abc]\b", text)))
    n = sum(
        np.size(values) * (4 if law.family == "Binomial" else 1)
        for law, values in case.data.values()
    )
    top, (points, weights) = (k * math.log(n) - bic) / 2, replace(case, data={}).cloud
    heights = np.where(weights > 0, case.log_likelihood(points), -np.inf)
    assert np.nanmax(heights) <= top + 1e-9, f"the likelihood reaches {np.nanmax(heights)} > {top}"

    def depth(place):
        point = dict(zip(case.unknowns, place, strict=True))
        ends = {name: law.ends(point) for name, law in case.priors.items()}
        inside = all(low <= point[name] <= high for name, (low, high) in ends.items())
        return -float(case.log_likelihood(point)) if inside else 1e300

    start = [points[name].flat[np.nanargmax(heights)] for name in case.unknowns]
    best = -optimize.minimize(depth, start, method="Nelder-Mead").fun
    assert best == pytest.approx(top, abs=0.02), f"the likelihood reaches {best}, not {top}"


CHECKS = {
    "networks": [
        estimates,
        overall_errors,
        errors_given_the_truth,
        coverage,
        likelihoods,
        information,
        comparison,
    ],
    "continuous": [linear_rules, highest_likelihood],
}
