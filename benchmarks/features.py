"""Time every other feature, from model text to answer, on a small and a large input."""

import compileall
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.linear_model import Ridge
from timing import first_time, shown, warm_up

import bayes_sym as bs

RNG = np.random.default_rng(0)
COIN = "t ~ Beta(a, b); k ~ Binomial(n, t)"
NORMAL = "mu ~ Flat(); v ~ Density(1/v, 0, oo); y[i] ~ Normal(mu, var=v) for i in 1..n"
WALK = """x[1] ~ Normal(0, sd=1); x[i] ~ Normal(x[i - 1], sd=1) for i in 2..n
    y[i] ~ Normal(x[i], sd=2) for i in 1..n"""
MARKOV = """x[1] ~ Bernoulli(0.5); x[i] ~ Bernoulli(0.9 if x[i - 1] == 1 else 0.2) for i in 2..n
    y[i] ~ Bernoulli(0.8 if x[i] == 1 else 0.3) for i in 1..n"""
GROUPS = """mu ~ Flat(); t[j] ~ Normal(mu, sd=2) for j in 1..n
    y[j] ~ Normal(t[j], sd=s[j]) for j in 1..n"""
RIDGE = """X: Matrix(n, p); beta ~ MultivariateNormal(0, Identity(p))
    y ~ MultivariateNormal(X @ beta, Identity(n))"""
SIGNAL = "T ~ DiscreteUniform(1, 3); X ~ Normal(T, sd=s)"


def readings(n: int) -> Any:
    return RNG.normal(size=n).round(2)


def summary(model: str, target: str, given: Any) -> None:
    posterior = bs.Model(model).posterior(target, given)
    for value in (posterior.mean(), *posterior.interval()):
        value.evalf(15)


def mean(model: str, target: str, given: Any) -> None:
    float(bs.Model(model).expect(target, given))


def coin(n: int) -> str:
    return f"a = 2, b = 3, n = {n}, k = {3 * n // 10}"


# What is timed, its small and large sizes, and the job for a size.
FEATURES: list[tuple[str, int, int, Callable[[int], Any]]] = [
    ("conjugate mean and interval; trials", 10, 10**9, lambda n: summary(COIN, "t", coin(n))),
    (
        "mean and interval with no closed form; count",
        3,
        10**6,
        lambda k: summary("r ~ LogNormal(0, sigma=1); k ~ Poisson(r)", "r", {"k": k}),
    ),
    (
        "the same with no sufficient statistic; Cauchy data",
        5,
        200,
        lambda n: summary("t ~ Flat(); y[i] ~ Cauchy(t, 1) for i in 1..n", "t", {"y": readings(n)}),
    ),
    (
        "HPD region; trials",
        10,
        10**6,
        lambda n: float(bs.Model(COIN).posterior("t", coin(n)).hpd()[0][0]),
    ),
    (
        "unknown mean and variance; exact data",
        10,
        10**4,
        lambda n: summary(NORMAL, "mu", {"y": readings(n)}),
    ),
    ("normal chain; length", 20, 200, lambda n: mean(WALK, f"x[{n}]", {"y": readings(n)})),
    ("binary chain; length", 20, 200, lambda n: mean(MARKOV, f"x[{n}]", {"y": readings(n) > 0})),
    (
        "normal hierarchy; groups",
        100,
        1000,
        lambda n: mean(GROUPS, "t[1]", {"y": readings(n), "s": 1 + abs(readings(n))}),
    ),
    (
        "exact ridge regression on 5 columns; rows",
        20,
        2000,
        lambda n: (
            bs.Model(RIDGE)
            .posterior("beta", {"X": readings(5 * n).reshape(n, 5), "y": readings(n)})
            .mean()
        ),
    ),
    (
        "model comparison; trials",
        10,
        10**6,
        lambda n: repr(
            bs.compare({"any": bs.Model(COIN), "fair": bs.Model("k ~ Binomial(n, 1/2)")}, coin(n))
        ),
    ),
    (
        "estimator and its overall error; trials",
        10,
        10**6,
        lambda n: bs.Model(COIN).estimator("t", coin(n), "lms").mse(),
    ),
    (
        "MAP rule and its error; hypotheses",
        3,
        10,
        lambda n: (
            bs.Model(SIGNAL.replace("3", str(n))).estimator("T", "X", "map").error_probability()
        ),
    ),
    (
        "coverage at one truth; trials",
        20,
        2000,
        lambda n: float(bs.Model(COIN).coverage("t", coin(n)).subs("t", 0.25)),
    ),
    ("exact draws", 1000, 10**5, lambda n: bs.Model(COIN).sample(coin(10), draws=n)),
    (
        "plot; trials",
        10,
        10**6,
        lambda n: bs.Model(COIN).posterior("t", coin(n)).plot(Figure().subplots()),
    ),
]


def best(job: Callable[[], Any], tries: int = 5) -> float:
    times = []
    for _ in range(tries):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def python(*arguments: str) -> None:
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def ratios() -> None:
    compileall.compile_dir(Path(bs.__file__).parent, quiet=1)  # as installing it does
    print("| job | against | theirs | ours | ours over theirs |\n|---|---|---|---|---|")
    y, X = RNG.normal(size=10**7), RNG.normal(size=(10**5, 100))
    ridge = bs.Model(RIDGE).posterior("beta", "y").compile()
    rule = bs.Model(SIGNAL).estimator("T", "X", "map").compile()
    x = y[: 10**6] + 2
    jobs = [
        (
            "`import bayes_sym`",
            "`import sympy`",
            partial(python, "-c", "import bayes_sym"),
            partial(python, "-c", "import sympy"),
        ),
        (
            "posterior from ten million floats",
            "NumPy's mean and variance",
            lambda: bs.Model(NORMAL).posterior("mu", {"y": y}),
            lambda: (y.mean(), y.var()),
        ),
        (
            "compiled ridge, 100,000 by 100",
            "scikit-learn",
            lambda: ridge(X=X, y=y[: 10**5]).mode(),
            lambda: Ridge(fit_intercept=False).fit(X, y[: 10**5]),
        ),
        (
            "compiled MAP rule, a million readings",
            "`np.where`",
            lambda: rule(X=x, s=1),
            lambda: np.where(x <= 1.5, 1.0, np.where(x <= 2.5, 2.0, 3.0)),
        ),
    ]
    for name, against, ours, theirs in jobs:
        own, other = best(ours), best(theirs)
        print(
            f"| {name} | {against} | {shown(other)} | {shown(own)} | {own / other:.2f} |",
            flush=True,
        )


def command_line() -> None:
    print("| command, start-up included | small | large |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        claims = [Path(folder, f"{n}.bayes") for n in (1, 50)]
        for path in claims:
            lines = (
                f"claim E[t + {j} | k] = {j} + (a + k)/(a + b + n)" for j in range(int(path.stem))
            )
            path.write_text("\n".join([COIN, *lines]))
        data = [f"mu | y = {readings(n).tolist()}" for n in (10, 10**4)]
        commands = {
            "`ask`: 10 and 10,000 data": [("ask", NORMAL, query) for query in data],
            "`explain`: the same": [("explain", NORMAL, query) for query in data],
            "`verify`: 1 and 50 claims": [("verify", str(path)) for path in claims],
        }
        for name, both in commands.items():
            times = (best(partial(python, "-m", "bayes_sym", *arguments), 2) for arguments in both)
            print(f"| {name} | {' | '.join(map(shown, times))} |", flush=True)


def main() -> None:
    warm_up()
    print("| feature; size | small | time | large | time |\n|---|---|---|---|---|")
    for name, small, large, job in FEATURES:
        cells = (f"{n:,} | {shown(first_time(partial(job, n)))}" for n in (small, large))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print()
    ratios()
    print()
    command_line()


if __name__ == "__main__":
    main()
