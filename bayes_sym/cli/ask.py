"""bayes-sym ask: answer queries."""

import argparse
import json
from dataclasses import replace
from typing import Any

import sympy as sp

from bayes_sym.cli.sources import MODEL_HELP, model_text
from bayes_sym.distribution.scalar import Distribution
from bayes_sym.model import Model
from bayes_sym.render.arrangement import needs_rounding
from bayes_sym.render.fitting import shortened
from bayes_sym.render.latex import latex
from bayes_sym.render.nodes import Rounded
from bayes_sym.render.printer import expressions_in
from bayes_sym.render.style import STYLES, Style
from bayes_sym.render.text import text

_LONG = 120  # characters of an exact number that nobody would read


def register(commands: Any) -> None:
    parser = commands.add_parser("ask", help="answer queries about a model")
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("queries", metavar="QUERY", nargs="+", help='such as "E[theta | k = 3]"')
    parser.add_argument("--format", choices=("text", "latex", "json"), default="text")
    parser.add_argument("--style", choices=list(STYLES), default="default", help="for LaTeX")
    parser.add_argument("--digits", type=_digits, default=4, help="of rounded numbers (default 4)")
    parser.set_defaults(run=run)


def _digits(argument: str) -> int:
    if not (argument.isdecimal() and 1 <= int(argument) <= 1000):
        raise argparse.ArgumentTypeError("give a whole number from 1 to 1000")
    return int(argument)


def _is_numeric(answer: Any) -> bool:
    parts = [] if isinstance(answer, Distribution) else expressions_in(answer)
    return bool(parts) and all(part.is_number and part is not sp.nan for part in parts)


def _shown(answer: Any, style: Style, in_latex: bool) -> str:
    """The exact answer, then its digits. An exact form that runs on is left to --format json."""
    show, about = (latex, r"\approx") if in_latex else (text, "≈")
    if not (_is_numeric(answer) and any(needs_rounding(p, False) for p in expressions_in(answer))):
        return show(answer, style)
    digits = show(Rounded(answer), style)
    if shortened(answer)[1] or len(exact := show(answer, style)) > _LONG:
        return f"{about} {digits}"
    is_exact = not any(needs_rounding(part, True) for part in expressions_in(answer))
    return exact if exact == digits else f"{exact} {'=' if is_exact else about} {digits}"


def _floats(answer: Any) -> Any:
    if isinstance(answer, sp.MatrixBase):
        answer = list(answer) if answer.cols == 1 else answer.tolist()
    if isinstance(answer, list | tuple):
        return [_floats(part) for part in answer]
    value = float(answer)
    return value if abs(value) < float("inf") else text(answer)  # JSON has no infinity


def _record(query: str, answer: Any, style: Style) -> dict[str, Any]:
    found: dict[str, Any] = {"query": query, "text": text(answer), "latex": latex(answer, style)}
    if isinstance(answer, Distribution):
        params = {str(name): text(value) for name, value in answer.params.items()}
        return found | {"family": answer.family, "params": params}
    return found | {"value": _floats(answer) if _is_numeric(answer) else None}


def run(options: argparse.Namespace) -> int:
    model = Model(model_text(options.model))
    style = replace(STYLES[options.style], digits=options.digits)
    if options.format == "json":
        records = [_record(query, model.ask(query), style) for query in options.queries]
        print(json.dumps(records, indent=2))
        return 0
    for query in options.queries:
        print(_shown(model.ask(query), style, options.format == "latex"), flush=True)
    return 0
