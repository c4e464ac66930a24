"""Claims: our own answer holds, in text and in LaTeX, and one that the oracle rejects does not."""

import sympy as sp

import bayes_sym as bs
from several.formulas import in_fractions

SECONDS = 60
MUTANTS = 3


def verdict_on(model, claim):
    verdict = model.verify(claim, seconds=SECONDS)
    if verdict.status == "undecided":
        raise bs.TooComplex(str(verdict))
    return verdict


def holds(model, claim):
    verdict = verdict_on(model, claim)
    assert verdict, f"{claim} is true, but was {verdict}"


def fails(model, claim):
    verdict = verdict_on(model, claim)
    assert not verdict, f"{claim} is false, but was {verdict}"


def _bar(given):
    return f" | {given}" * bool(given)


def figures_from_the_oracle(case, rng):
    """Two results on one line, of which the second or the first is then made wrong."""
    model, bar = bs.Model(case.text), _bar(case.given_text)
    formula, event = case.formula(rng), case.event(rng)
    mean, chance = case.expect(formula), case.expect(event)
    slip = rng.choice([1, -1]) * sp.Rational(1, rng.choice([1, 7, 10**40]))

    def claim(mean, chance):
        joint = rng.choice([", ", " and ", "; "])
        return f"E[{formula}{bar}] = {mean}{joint}P({event}{bar}) = {chance}"

    holds(model, claim(mean, chance))
    fails(model, claim(mean, chance + slip) if rng.random() < 0.7 else claim(mean + slip, chance))


def _mutated(expr, rng):
    """With one more, another sign or a square at one place outside its conditions."""
    if isinstance(expr, sp.Piecewise):
        pairs, place = [pair.args for pair in expr.args], rng.randrange(len(expr.args))
        pairs[place] = (_mutated(pairs[place][0], rng), pairs[place][1])
        return sp.Piecewise(*pairs, evaluate=False)
    if (expr.is_Add or expr.is_Mul or expr.is_Pow) and rng.random() < 0.7:
        args, place = list(expr.args), rng.randrange(len(expr.args))
        return expr.func(*args[:place], _mutated(args[place], rng), *args[place + 1 :])
    return rng.choice([expr + 1, -expr, expr**2])


def _differs(formula, truths):
    """Is it another number at some datum that can occur? `truths` has the oracle's, by datum."""
    for datum, truth in truths.items():
        value = formula.subs({x: sp.Rational(datum) for x in formula.free_symbols}).doit()
        if value.is_real and value.is_finite and abs(sp.N(value - sp.Rational(truth))) > 1e-9:
            return True
    return False


def own_formula_in_the_data(case, rng):
    model, seen, target = bs.Model(case.text), case.statistic(rng), case.formula(rng)
    query = f"E[{target} | {seen}]"
    answer = model.ask(query)
    holds(model, f"{query} = {bs.text(answer)}")
    holds(model, f"{query} = ${bs.latex(answer)}$")
    data = {in_fractions(seen, row) for row, _ in case.rows}
    truths = {datum: case.expect(target, [(seen, datum)]) for datum in data}
    table = " else ".join(f"{mean} if {seen} == {datum}" for datum, mean in truths.items())
    holds(model, f"{query} = ({table} else nan)")
    wrong = rng.choice(sorted(data))
    fails(model, f"{query} = ({truths[wrong] + 1} if {seen} == {wrong} else {table} else nan)")
    for mutant in {_mutated(answer, rng) for _ in range(MUTANTS)}:
        if not mutant.has(sp.zoo, sp.I) and _differs(mutant, truths):
            fails(model, f"{query} = {bs.text(mutant)}")


def own_distribution(case, rng):
    model, target = bs.Model(case.text), rng.choice(case.unknowns + case.derived)
    masses, subject = case.masses(target), f"{target}{_bar(case.given_text)}"

    def claim(masses):
        return f"{subject} ~ Categorical({{{', '.join(f'{v}: {p}' for v, p in masses.items())}}})"

    holds(model, claim(masses))
    value, other = rng.choice(list(masses)), rng.choice([*masses, max(masses) + 1])
    if value != other:
        half = masses[value] / 2
        fails(model, claim({**masses, value: half, other: masses.get(other, 0) + half}))


def rounded_figures_on_a_grid(case, rng):
    model, formula = bs.Model(case.text), case.formula(rng)
    query, (value, error) = f"E[{formula} | {case.given_text}]", case.expect(formula)
    if f"{value - error:.2f}" == f"{value + error:.2f}":
        holds(model, f"{query} ≈ {value:.2f}")
        fails(model, f"{query} ≈ {value + rng.choice([0.01, -0.01]):.2f}")


def own_kernel(case, rng):
    """The joint density is proportional to its own formula, and not to that times a variable."""
    model, names = bs.Model(case.text), list(case.priors)
    query = f"f({', '.join(names)} | {case.given_text})"
    density = model.ask(query)
    if density.has(sp.Integral, sp.Sum):  # each point would cost a quadrature
        return
    holds(model, f"{query} = {bs.text(density)}")
    holds(model, f"{query} ∝ ${bs.latex(3 * density)}$")
    fails(model, f"{query} ∝ ({bs.text(density)})*(1 + {rng.choice(case.unknowns)}^2)")


CHECKS = {
    "networks": [figures_from_the_oracle, own_formula_in_the_data, own_distribution],
    "continuous": [rounded_figures_on_a_grid, own_kernel],
}
