"""Two ways to one answer, which need no oracle."""

import re
from contextlib import suppress

import numpy as np
import sympy as sp

import bayes_sym as bs
from several.formulas import in_fractions


def _elements(line):
    """A plate's line as one line for each element."""
    rule, _, count = line.partition(" for i in 1..")
    return [re.sub(r"\bi\b", str(k), rule) for k in range(1, int(count) + 1)] if count else [line]


def plate_written_out(case, rng):
    if not case.plate:
        return
    n = len(case.rows[0][0]["y"])
    text = "\n".join(part for line in case.text.splitlines() for part in _elements(line))
    for k, group in enumerate(case.rows[0][0].get("g", ()), 1):
        text = text.replace(f"g[{k}]", str(group))
    text, given = (re.sub(r"([yh])\[(\d)\]", r"\1\2", part) for part in (text, case.given_text))
    names = [f"y{k}" for k in range(1, n + 1)]
    given = re.sub(
        r"\by = \[(.*?)\]",
        lambda m: ", ".join(map("{} = {}".format, names, m[1].split(", "))),
        given,
    )
    total, listed = " + ".join(names), ", ".join(names)
    spellings = {"sum": f"({total})", "mean": f"({total})/{n}"}
    given = re.sub(r"(\w+)\(y\)", lambda m: spellings.get(m[1], f"{m[1]}({listed})"), given)
    target = case.formula(rng)
    plate, scalars = bs.Model(case.text), bs.Model(text)
    assert plate.expect(target, case.given_text) == scalars.expect(target, given), target


def symbols_then_numbers(case, rng):
    """A chance is left as the symbol q, and is given its value last, which may be 0 or 1."""
    places = list(re.finditer(r"(?<=\()(1/2|1/3|3/4|0\.1|0\.8|0\.9)(?=\)| if)", case.text))
    if not places:
        return
    place, target = rng.choice(places), case.formula(rng)
    before, after = case.text[: place.start()], case.text[place.end() :]
    model = bs.Model(f"{before}q{after}")
    if "q" not in model.program.names:  # it stood in a branch such as `if a > a`
        return
    general = model.posterior(target, case.given_text)
    value = sp.Rational(rng.choice(["0", "1", "2/5"]))
    with suppress(bs.ImpossibleObservation):
        want = bs.Model(f"{before}{value}{after}").expect(target, case.given_text)
        assert general.subs(q=value).mean() == want, f"by subs, E[{target}] at q = {value}"
        got = general.mean().subs("q", value)
        assert got == want, f"E[{target}] at q = {value} is {want}, not {got}: {general.mean()}"


def any_order(case, rng):
    model, target = bs.Model(case.text), case.formula(rng)
    calls = [repr, lambda d: d.family, lambda d: d.mean(), lambda d: d.variance()]
    calls += [lambda d: d.median(), lambda d: d.cdf(1), lambda d: d.support]
    first, second = (model.posterior(target, case.given_text) for _ in range(2))
    want = {call: call(first) for call in calls}
    assert {call: call(second) for call in rng.sample(calls, len(calls))} == want, target


def compiled_against_exact(case, rng):
    seen, target = rng.choice(case.unknowns[1:] + case.derived), case.formula(rng)
    found = bs.Model(case.text).posterior(target, seen)
    values = sorted({in_fractions(seen, row) for row, _ in case.rows})
    values = [v for v in values if v == float(v)]  # a float says no other fraction exactly
    rows = found.compile()({seen: np.array(values, float)})
    exact = [found.subs({seen: sp.Rational(v)}) for v in values]
    for name, args in (("mean", ()), ("variance", ()), ("cdf", (1,)), ("quantile", (0.3,))):
        want = [float(getattr(one, name)(*args)) for one in exact]
        got = getattr(rows, name)(*args)
        assert np.allclose(got, want, 1e-9, 1e-12), f"{name} of {target} | {seen}: {got} {want}"


CHECKS = {"networks": [plate_written_out, symbols_then_numbers, any_order, compiled_against_exact]}
