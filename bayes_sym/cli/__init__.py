"""The bayes-sym command."""

import argparse
import sys
import traceback
import warnings
from collections.abc import Sequence

from bayes_sym.cli import ask, explain, verify
from bayes_sym.errors import BayesSymError

BAD_INPUT, INTERRUPTED = 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="bayes-sym", description="Derive, explain and check Bayesian posteriors."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (ask, explain, verify):
        command.register(commands)
    options = parser.parse_args(argv)
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: print(f"warning: {message}", file=sys.stderr)
        try:
            status: int = options.run(options)
        except (BayesSymError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)
            return BAD_INPUT
        except KeyboardInterrupt:
            return INTERRUPTED
        except Exception:  # Python's own status would be 1, which says that a claim is refuted
            traceback.print_exc()
            print("error: bayes-sym itself failed. Please report the above.", file=sys.stderr)
            return BAD_INPUT
    return status
