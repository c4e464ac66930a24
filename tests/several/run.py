"""Run the checks on many random models, in a process that may be killed, and count the outcomes."""

import argparse
import importlib
import multiprocessing
import pkgutil
import random
import sys
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

HANG = 100  # seconds for one check, whose calls have a limit of their own


def checks(only=()):
    """The checks of each generator; with `only`, those of these modules."""
    found = {}
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if module.name.startswith("check_") and (not only or module.name[6:] in only):
            for kind, own in importlib.import_module(f"several.{module.name}").CHECKS.items():
                found.setdefault(kind, []).extend(own)
    return found


def case_of(kind, seed):
    return importlib.import_module(f"several.{kind}").draw(seed)


def apply(check, case, seed):
    """Each check has its own stream, so that it repeats whichever others run."""
    import bayes_sym as bs

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bs.UnusedDataWarning)
        check(case, random.Random(f"{check.__name__} {seed}"))


def _work(kind, plan, seconds, pipe):
    import bayes_sym as bs

    bs.set_time_limit(seconds)
    for seed, own in plan.items():
        case = case_of(kind, seed)
        for check in own:
            outcome, detail, start = "right", "", time.monotonic()
            try:
                apply(check, case, seed)
            except bs.TooComplex as error:
                outcome, detail = "refused", str(error)
            except Exception as error:
                ours = "false error" if isinstance(error, bs.BayesSymError) else "foreign error"
                outcome = "wrong" if isinstance(error, AssertionError) else ours
                frames = traceback.extract_tb(error.__traceback__)
                places = [f for f in frames if "several" in f.filename][-1:] + frames[-1:]
                where = " ".join(f"{Path(f.filename).name}:{f.lineno}" for f in places)
                detail = f"{type(error).__name__} at {where}: {error}"
            if detail:
                model = case.text.replace("\n", "; ")
                detail = f"{detail[:500]}\n    {model}\n    given {getattr(case, 'given_text', '')}"
            pipe.send((outcome, detail, time.monotonic() - start))


def run(kind, plan, seconds):
    """(seed, check, outcome, detail, seconds) for the checks of each seed in the plan."""
    context = multiprocessing.get_context("fork")
    while plan:
        reader, writer = context.Pipe(duplex=False)
        child = context.Process(target=_work, args=(kind, plan, seconds, writer))
        child.start()
        writer.close()
        for seed, check in [(seed, check) for seed, own in plan.items() for check in own]:
            try:
                result = reader.recv() if reader.poll(HANG) else ("hang", "", HANG)
            except EOFError:
                result = "hang", "the process died", 0
            yield seed, check, *result
            if result[0] == "hang":
                break
        plan = {later: own for later, own in plan.items() if later > seed}
        child.kill()
        child.join()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("stop", type=int, help="one past the last seed")
    parser.add_argument("--kinds", nargs="*", help="generators, such as networks")
    parser.add_argument("--only", nargs="*", default=(), help="modules, without their check_")
    parser.add_argument("--each", type=int, help="how many checks a model gets, drawn at random")
    parser.add_argument("--seconds", type=float, default=10, help="the time limit of each call")
    options = parser.parse_args()
    faults = 0
    for kind, own in checks(options.only).items():
        if options.kinds and kind not in options.kinds:
            continue
        counts, times, seeds = Counter(), Counter(), range(options.first, options.stop)
        each = min(options.each or len(own), len(own))
        plan = {seed: random.Random(seed).sample(own, each) for seed in seeds}
        for seed, check, outcome, detail, took in run(kind, plan, options.seconds):
            counts[outcome] += 1
            times[check.__name__] += took
            if outcome != "right":
                print(f"{outcome}: {kind} {seed} {check.__name__}: {detail}", flush=True)
        print(f"{kind}: {len(seeds)} models; checks {dict(counts)}")
        print("    seconds:", {name: round(took, 1) for name, took in times.items()}, flush=True)
        faults += counts.total() - counts["right"] - counts["refused"]
    return int(faults > 0)


if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parent.parent)
    raise SystemExit(main())
