"""bayes-sym ask: answer queries."""

import argparse
from typing import Any

from bayes_sym.cli.sources import MODEL_HELP, model_text
from bayes_sym.model import Model


def register(commands: Any) -> None:
    parser = commands.add_parser("ask", help="answer queries about a model")
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("queries", metavar="QUERY", nargs="+", help='such as "E[theta | k = 3]"')
    parser.add_argument("--format", choices=("text", "latex", "json"), default="text")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    model = Model(model_text(options.model))
    for query in options.queries:
        print(model.ask(query))
    return 0
