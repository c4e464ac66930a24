"""bayes-sym verify: check the claims in .bayes files."""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from bayes_sym.algebra.verdict import Verdict
from bayes_sym.cli.sources import read_file
from bayes_sym.errors import BayesSymError, ModelError
from bayes_sym.notation.claim_files import Section, sections
from bayes_sym.render.text import text
from bayes_sym.verify.claims import SECONDS
from bayes_sym.verify.files import verdicts

# The exit status of each outcome, the one that prevails first.
_EXIT = {"error": 2, "refuted": 1, "undecided": 3, "agrees": 0, "proved": 0}
_BAR_DELAY = 2  # seconds before a run counts as long


class Result(NamedTuple):
    file: str
    line: int | None
    claim: str | None
    outcome: Verdict | Exception

    @property
    def status(self) -> str:
        return self.outcome.status if isinstance(self.outcome, Verdict) else "error"

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return f"{place}: {'error: ' * (self.status == 'error')}{self.outcome}"

    def record(self) -> dict[str, Any]:
        found = {"file": self.file, "line": self.line, "claim": self.claim, "status": self.status}
        if not isinstance(self.outcome, Verdict):
            return found | {"error": str(self.outcome)}
        names = ("read_as", "correct", "counterexample", "values", "holds_when", "slip", "notes")
        return found | {name: _plain(getattr(self.outcome, name)) for name in names}


def _plain(item: Any) -> Any:
    """Formulas and exact numbers as text in the notation."""
    if isinstance(item, dict):
        return {name: _plain(value) for name, value in item.items()}
    if isinstance(item, list | tuple):
        return [_plain(part) for part in item]
    return None if item is None else text(item)


def register(commands: Any) -> None:
    parser = commands.add_parser("verify", help="check the claims in .bayes files")
    parser.add_argument(
        "files", metavar="FILE", nargs="+", help="a .bayes file, or - for standard input"
    )
    parser.add_argument("--format", choices=("text", "json"), default="text")
    parser.add_argument(
        "--seconds",
        type=_positive,
        default=SECONDS,
        help="the time limit for one claim (%(default)g)",
    )
    parser.set_defaults(run=run)


def _positive(argument: str) -> float:
    if not float(argument) > 0:
        raise argparse.ArgumentTypeError("it must be a positive number")
    return float(argument)


def _read(name: str) -> list[Section] | Exception:
    try:
        found = sections(read_file(name))
    except (BayesSymError, OSError) as error:
        return error
    if not any(section.claims for section in found):
        return ModelError("there is no claim in it. Start a line with the word claim.")
    return found


def _results(files: dict[str, list[Section] | Exception], seconds: float) -> Iterator[Result]:
    for name, content in files.items():
        if isinstance(content, Exception):
            yield Result(name, None, None, content)
            continue
        for section in content:
            for line, claim, outcome in verdicts(section, seconds):
                yield Result(name, line, claim, outcome)


def run(options: argparse.Namespace) -> int:
    from tqdm import tqdm

    files = {name: _read(name) for name in options.files}
    total = sum(len(s.claims) for f in files.values() if isinstance(f, list) for s in f)
    results = []
    with tqdm(total=total, unit="claim", delay=_BAR_DELAY, disable=None, leave=False) as bar:
        for result in _results(files, options.seconds):
            results.append(result)
            if options.format == "text":
                bar.clear()
                print(result, flush=True)
            bar.update(result.claim is not None)
    counts = Counter(result.status for result in results)
    if options.format == "json":
        json.dump([result.record() for result in results], sys.stdout, indent=2)
        print()
    else:
        print(
            ", ".join(f"{counts[status]} {status}" for status in reversed(_EXIT) if counts[status])
        )
    return next(code for status, code in _EXIT.items() if counts[status])
