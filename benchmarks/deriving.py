"""Time a posterior's density and mean, from text, against SymPy's own integrator.

SymPy is given the kernel with its constants dropped, its range worked out and symbols positive.
"""

from functools import partial
from statistics import geometric_mean

import sympy as sp
from timing import first_time, shown, warm_up

import bayes_sym as bs

t, a, b, c, s, x = sp.symbols("t a b c s x", positive=True)
UNIT, POSITIVE, REAL = (0, 1), (0, sp.oo), (-sp.oo, sp.oo)
BETA = t ** (a - 1) * (1 - t) ** (b - 1)
GAMMA = t ** (a - 1) * sp.exp(-b * t)

TASKS = {
    "Beta, binomial": ("Beta(a, b)", "Binomial(n, t)", BETA, UNIT),
    "Beta, Poisson": ("Beta(a, b)", "Poisson(s*t)", BETA * sp.exp(-s * t), UNIT),
    "truncated Beta, binomial": (
        "Truncated(Beta(a, b), 0, 1/2)",
        "Binomial(n, t)",
        BETA,
        (0, sp.S.Half),
    ),
    "Gamma, Poisson": ("Gamma(a, rate=b)", "Poisson(t)", GAMMA * t**x * sp.exp(-t), POSITIVE),
    "Gamma, exponential": (
        "Gamma(a, rate=b)",
        "Exponential(t)",
        GAMMA * t * sp.exp(-t * x),
        POSITIVE,
    ),
    "Gamma, normal precision": (
        "Gamma(a, rate=b)",
        "Normal(0, precision=t)",
        GAMMA * sp.sqrt(t) * sp.exp(-t * x**2 / 2),
        POSITIVE,
    ),
    "normal, normal": (
        "Normal(a, var=b)",
        "Normal(t, var=s)",
        sp.exp(-((t - a) ** 2) / (2 * b) - (x - t) ** 2 / (2 * s)),
        REAL,
    ),
    "exponential, normal": (
        "Exponential(b)",
        "Normal(t, sd=1)",
        sp.exp(-b * t - (x - t) ** 2 / 2),
        POSITIVE,
    ),
    "Pareto, uniform": ("Pareto(c, a)", "Uniform(0, t)", t ** (-a - 2), (c, sp.oo)),
    "uniform, uniform": ("Uniform(0, 1)", "Uniform(0, t)", 1 / t, (x, 1)),
}


def ours(prior: str, likelihood: str) -> None:
    posterior = bs.Model(f"t ~ {prior}; x ~ {likelihood}").posterior("t", "x")
    assert not (posterior.pdf(sp.Symbol("t")) + posterior.mean()).has(sp.Integral)


def theirs(kernel: sp.Expr, ends: tuple[sp.Expr, sp.Expr]) -> None:
    # The default method does not return on a Beta integral with symbols.
    method = True if kernel.has(1 - t) else None
    total, moment = (sp.integrate(kernel * t**k, (t, *ends), meijerg=method) for k in (0, 1))
    sp.simplify(kernel / total), sp.simplify(moment / total)


def main() -> None:
    warm_up()
    theirs(t**a * sp.exp(-(t**3)), POSITIVE)
    print("| prior, likelihood | SymPy | ours | speed-up |\n|---|---|---|---|")
    ratios = []
    for name, (prior, likelihood, kernel, ends) in TASKS.items():
        plain = first_time(partial(theirs, kernel, ends), 2)
        own = first_time(partial(ours, prior, likelihood))
        ratios.append(plain / own)
        print(f"| {name} | {shown(plain)} | {shown(own)} | {ratios[-1]:.1f}x |", flush=True)
    print(f"| geometric mean | | | {geometric_mean(ratios):.0f}x |")


if __name__ == "__main__":
    main()
