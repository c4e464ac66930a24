"""How long it takes to write and print the derivation of each reference posterior.

Run it from the repository's root: python benchmarks/printing.py
"""

import statistics
import sys
import time
import warnings
from pathlib import Path

import bayes_sym as bs

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from reference import CLOSED_TOPICS, SUMMARIES, given_of, problems  # noqa: E402

GOAL = 0.2  # seconds


def posteriors():
    for problem in problems(*CLOSED_TOPICS, "non-conjugate"):
        asked = [c for c in problem["checks"] if c["query"] in SUMMARIES and "value" in c]
        for check in {(str(c["target"]), str(c["given"])): c for c in asked}.values():
            yield (
                problem["id"],
                bs.Model(problem["model"]).posterior(check["target"], given_of(check)),
            )


def main():
    warnings.simplefilter("ignore", bs.UnusedDataWarning)
    bs.Beta(2, 3).derivation().latex()  # the imports
    times = []
    for name, posterior in posteriors():
        start = time.perf_counter()
        posterior.derivation().latex()
        times.append((time.perf_counter() - start, name))
    median = statistics.median(seconds for seconds, _ in times)
    quick = sum(seconds < GOAL for seconds, _ in times)
    print(f"{len(times)} derivations: median {1000 * median:.0f} ms, {quick} under {GOAL} s")
    for seconds, name in sorted(times, reverse=True)[:3]:
        print(f"  {seconds:.2f} s  {name}")


if __name__ == "__main__":
    main()
