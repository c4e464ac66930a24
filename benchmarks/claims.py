"""Time `verify`: single claims, a file of 100 through the command line, and the time limit.

Run `python benchmarks/claims.py` from the root of the repository. Each claim is timed once, from
the model's text to the verdict, as a user meets it. The first two figures are processor time, which
other jobs on the machine do not inflate.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import bayes_sym as bs
from bayes_sym.notation.claim_files import sections
from bayes_sym.verify.claims import SECONDS

TEXTBOOK = Path(__file__).parents[1] / "tests" / "verify" / "textbook.bayes"
FILE_CLAIMS = 100
HARD_MODEL = "mu ~ Cauchy(0, s); v ~ HalfCauchy(s); y[i] ~ Cauchy(mu, v) for i in 1..n"
HARD_CLAIM = "E[v/(1 + v) | y] = 1 - E[1/(1 + v) | y]"


def single_claims() -> dict[str, list[float]]:
    """The seconds that each textbook claim takes, by status."""
    times: dict[str, list[float]] = {}
    for section in sections(TEXTBOOK.read_text(encoding="utf-8")):
        for claim in section.claims:
            start = time.process_time()
            status = bs.Model(section.model).verify(claim.text).status
            times.setdefault(status, []).append(time.process_time() - start)
    return times


def whole_file() -> float:
    """The first 100 of them in a new process, its start included."""
    text = TEXTBOOK.read_text(encoding="utf-8")
    claims = [claim for section in sections(text) for claim in section.claims]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "claims.bayes"
        lines = text.split("\n")[: claims[FILE_CLAIMS - 1].line]
        path.write_text("\n".join(lines), encoding="utf-8")
        command = [sys.executable, "-m", "bayes_sym", "verify", str(path)]
        start = os.times().children_user
        result = subprocess.run(command, capture_output=True, check=False)
        if result.returncode != 1:  # some of them are false, and none is bad input
            raise SystemExit(f"the command exited with {result.returncode}")
        return os.times().children_user - start


def main() -> None:
    by_status = single_claims()
    by_status["all"] = [seconds for times in by_status.values() for seconds in times]
    print("| claims | number | median | 90% under | slowest |\n|---|---|---|---|---|")
    for status, times in by_status.items():
        figures = statistics.median(times), sorted(times)[len(times) * 9 // 10], max(times)
        print(f"| {status} | {len(times)} | " + " | ".join(f"{t:.3f} s" for t in figures) + " |")
    print(f"\nA file of {FILE_CLAIMS} claims: {whole_file():.1f} s")
    start = time.perf_counter()
    status = bs.Model(HARD_MODEL).verify(HARD_CLAIM).status
    print(f"A hard claim: {status} after {time.perf_counter() - start:.1f} s (limit {SECONDS:g} s)")


if __name__ == "__main__":
    main()
