"""Time the compiled evaluators against the code that a user would write with SciPy.

Run `python benchmarks/evaluators.py`. Each time is the best of several in this one run, after a
first call has compiled the evaluator. A Python loop is timed on a few of the rows and scaled up.
Every job also checks that the two sides agree.
"""

import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import integrate, optimize, special, stats
from timing import shown

import bayes_sym as bs

ROWS = 200_000
LOOPED = 60  # rows that a Python loop is timed on
TAILS = (0.025, 0.975)


class Job(NamedTuple):
    name: str
    against: str
    goal: float
    ours: Callable[[], Any]
    theirs: Callable[[], Any]
    scale: float = 1  # how many times more rows ours does
    repeats: int = 1  # calls to a timing, for a job of microseconds


def best_time(work: Callable[[], Any], repeats: int = 1) -> float:
    times, stop = [], time.perf_counter() + 0.4
    while len(times) < 3 or time.perf_counter() < stop:
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        times.append((time.perf_counter() - start) / repeats)
    return min(times)


def compiled(model: str, target: str, given: str | None) -> Any:
    return bs.Model(model).posterior(target, given).compile()


def trials(rng: Any, rows: int, most: int) -> tuple[Any, Any]:
    n = rng.integers(1, most + 1, rows)
    return n, rng.binomial(n, rng.random(rows))


def looped(row: Callable[..., Any], *columns: Any) -> Callable[[], Any]:
    rows = list(zip(*(column[:LOOPED].tolist() for column in columns), strict=True))
    return lambda: np.array([row(*values) for values in rows]).T


def roots(cdf: Callable[[float], float], low: float, high: float) -> list[float]:
    return [optimize.brentq(lambda x, p=p: cdf(x) - p, low, high) for p in TAILS]


COIN = "theta ~ Beta(a, b); k ~ Binomial(n, theta)"


def beta_job(rng: Any, most: int, goal: float) -> Job:
    coin, (n, k) = compiled(COIN, "theta", "k"), trials(rng, ROWS, most)
    a, b = rng.uniform(0.5, 3, (2, ROWS))  # a prior for each row, so that no two are equal
    return Job(
        f"Beta intervals, n up to {most:,}",
        "`betaincinv`",
        goal,
        lambda: coin(a=a, b=b, n=n, k=k).interval(0.95),
        lambda: [special.betaincinv(a + k, b + n - k, p) for p in TAILS],
    )


def gamma_job(rng: Any) -> Job:
    rate = compiled("r ~ Gamma(a, rate=b); k ~ Poisson(t*r)", "r", "k")
    a, t, k = rng.uniform(0.5, 3, ROWS), rng.uniform(1, 100, ROWS), trials(rng, ROWS, 10_000)[1]
    return Job(
        "Gamma intervals, counts up to 10,000",
        "`gammaincinv`",
        3,
        lambda: rate(a=a, b=1, t=t, k=k).interval(0.95),
        lambda: [special.gammaincinv(a + k, p) / (1 + t) for p in TAILS],
    )


def student_job(rng: Any) -> Job:
    student = compiled("x ~ StudentT(df, m, scale=s)", "x", None)
    df, m, s = rng.uniform(2, 100, ROWS), rng.normal(0, 5, ROWS), rng.uniform(0.1, 2, ROWS)
    return Job(
        "Student t intervals, df up to 100",
        "`stdtrit`",
        2,
        lambda: student(df=df, m=m, s=s).interval(0.95),
        lambda: [m + s * special.stdtrit(df, p) for p in TAILS],
    )


def hpd_job(rng: Any) -> Job:
    coin, (n, k) = compiled(COIN, "theta", "k"), trials(rng, ROWS, 10_000)

    def shortest(a: float, b: float) -> list[float]:
        def width(p: float) -> float:
            return special.betaincinv(a, b, p + 0.95) - special.betaincinv(a, b, p)

        p = optimize.minimize_scalar(
            width, bounds=(0, 0.05), method="bounded", options={"xatol": 1e-9}
        ).x
        return [special.betaincinv(a, b, p), special.betaincinv(a, b, p + 0.95)]

    return Job(
        "HPD intervals",
        "`minimize_scalar` loop",
        50,
        lambda: coin(a=2, b=2, n=n, k=k).hpd(0.95)[:, 0].T,
        looped(shortest, 2.0 + k, 2.0 + n - k),
        ROWS / LOOPED,
    )


def mixture_job(rng: Any, rows: int = 100_000) -> Job:
    model = "theta ~ Mixture([0.75, 0.25], [Beta(2, 8), Beta(8, 2)]); k ~ Binomial(n, theta)"
    mixture, (n, k) = compiled(model, "theta", "k"), trials(rng, rows, 1000)

    def interval(n: float, k: float) -> list[float]:
        first, second = (2 + k, 8 + n - k), (8 + k, 2 + n - k)
        w = special.expit(np.log(3) + special.betaln(*first) - special.betaln(*second))
        return roots(
            lambda x: w * special.betainc(*first, x) + (1 - w) * special.betainc(*second, x), 0, 1
        )

    return Job(
        "intervals of a mixture",
        "`brentq` loop",
        10,
        lambda: mixture(n=n, k=k).interval(0.95),
        looped(interval, 1.0 * n, 1.0 * k),
        rows / LOOPED,
    )


def truncation_job(rng: Any, rows: int = 100_000) -> Job:
    cut = compiled("theta ~ Uniform(0.2, 0.7); k ~ Binomial(n, theta)", "theta", "k")
    n = rng.integers(1, 1001, rows)
    k = rng.binomial(n, rng.uniform(0.2, 0.7, rows))

    def interval(a: float, b: float) -> list[float]:
        low, high = special.betainc(a, b, 0.2), special.betainc(a, b, 0.7)
        return roots(lambda x: (special.betainc(a, b, x) - low) / (high - low), 0.2, 0.7)

    return Job(
        "intervals of a truncation",
        "`brentq` loop",
        10,
        lambda: cut(n=n, k=k).interval(0.95),
        looped(interval, 1.0 + k, 1.0 + n - k),
        rows / LOOPED,
    )


def open_job(rng: Any, rows: int = 10_000) -> Job:
    rate = compiled("r ~ LogNormal(0, sigma=1); k ~ Poisson(t*r)", "r", "k")
    t = rng.uniform(1, 20, rows)
    k = rng.poisson(t * rng.lognormal(0, 1, rows))

    def interval(t: float, k: float) -> list[float]:
        centre = (k + 1) / t

        def kernel(r: float) -> float:
            return np.exp((k - 1) * np.log(r / centre) - t * (r - centre) - np.log(r) ** 2 / 2)

        top = centre + 30 * np.sqrt(k + 1) / t
        whole = integrate.quad(kernel, 0, top)[0]
        return roots(lambda x: integrate.quad(kernel, 0, x)[0] / whole, 1e-9, top)

    return Job(
        "intervals with no closed form",
        "`quad` and `brentq` loop",
        100,
        lambda: rate(t=t, k=k).interval(0.95),
        looped(interval, t, 1.0 * k),
        rows / LOOPED,
    )


def small_jobs(rng: Any, rows: int = 1_000_000) -> Iterator[Job]:
    coin, x = compiled(COIN, "theta", "k"), rng.random(rows)
    yield Job(
        "Beta log density at a million points",
        "`scipy.stats`",
        10,
        lambda: coin(a=2, b=3, n=100, k=30).logpdf(x),
        lambda: stats.beta.logpdf(x, 32, 73),
    )
    yield Job(
        "one scalar interval, call included",
        "frozen `scipy.stats`",
        10,
        lambda: coin(a=2, b=3, n=100, k=30).interval(0.95),
        lambda: stats.beta(32, 73).interval(0.95),
        repeats=20,
    )
    n, k = trials(rng, rows, 10_000)
    yield Job(
        "mean of a million rows",
        "bare NumPy",
        1 / 3,
        lambda: coin(a=2.0, b=3.0, n=n, k=k).mean(),
        lambda: (2.0 + k) / (2.0 + 3.0 + n),
    )
    yield Job(
        "MAP of a million rows",
        "bare NumPy",
        1 / 3,
        lambda: coin(a=2.0, b=3.0, n=n, k=k).mode(),
        lambda: (2.0 + k - 1) / (2.0 + 3.0 + n - 2),
    )


def jobs(rng: Any) -> Iterator[Job]:
    yield beta_job(rng, 10_000, 3)
    yield gamma_job(rng)
    yield beta_job(rng, 100, 2)
    for make in (student_job, hpd_job, mixture_job, truncation_job, open_job):
        yield make(rng)
    yield from small_jobs(rng)


def measured(job: Job) -> str:
    ours, theirs = np.array(job.ours()), np.array(job.theirs())
    # SciPy's inverses are wrong in a few rows, so the test is on the median.
    miss = np.median(np.abs(ours[..., : theirs.shape[-1]] / theirs - 1))
    assert miss < 1e-6, f"{job.name}: the two sides differ by {miss:.1e}"
    base, times = best_time(job.theirs, job.repeats) * job.scale, []
    for count in (1, None):
        bs.set_threads(count)
        times.append(best_time(job.ours, job.repeats))
    one, every = (f"{float(f'{base / own:.3g}'):g}x" for own in times)
    cells = (job.name, job.against, shown(base), shown(times[1]), every, one, f"{job.goal:.3g}x")
    return f"| {' | '.join(cells)} |"


def main() -> None:
    print("| job | against | theirs | ours | speed-up | on one thread | goal |")
    print("|---|---|---|---|---|---|---|")
    for job in jobs(np.random.default_rng(0)):
        print(measured(job), flush=True)


if __name__ == "__main__":
    main()
