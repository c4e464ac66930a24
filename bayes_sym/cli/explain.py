"""bayes-sym explain: print a derivation, or save it as notes or slides."""

import argparse
from typing import Any

from bayes_sym.cli.sources import MODEL_HELP, model_text
from bayes_sym.model import Model
from bayes_sym.render.style import STYLES


def register(commands: Any) -> None:
    parser = commands.add_parser("explain", help="derive the answer to a query, step by step")
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("query", metavar="QUERY", help='such as "theta | k" or "E[theta | k = 3]"')
    parser.add_argument("-o", "--output", metavar="FILE", help="a .tex, .md or .pdf document")
    parser.add_argument("--beamer", action="store_true", help="slides that reveal each step")
    parser.add_argument("--format", choices=("text", "latex", "markdown"), default="text")
    parser.add_argument("--style", choices=list(STYLES), default="default")
    parser.add_argument("--detail", choices=("full", "brief"), default="full")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    derivation = Model(model_text(options.model)).explain(options.query)
    choices = {"style": options.style, "detail": options.detail}
    if options.output:
        derivation.save(options.output, options.beamer, **choices)
    elif options.beamer:
        from bayes_sym.render.documents import slides

        print(slides(derivation, STYLES[options.style], options.detail), end="")
    else:
        print(getattr(derivation, options.format)(**choices))
    return 0
