"""A claim about matrices that have no values is tested on examples of them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import sympy as sp

from bayes_sym.algebra import data
from bayes_sym.algebra.examples import example, example_sizes
from bayes_sym.algebra.verdict import Verdict, weakest
from bayes_sym.errors import BayesSymError
from bayes_sym.notation.claim_results import Claim
from bayes_sym.notation.given import Given
from bayes_sym.notation.program import Program
from bayes_sym.render.checking import at_values
from bayes_sym.render.text import text
from bayes_sym.verify.reading import Reader


def open_matrices(program: Program, given: Given, claim: Claim) -> list[str]:
    """The matrices and vectors that are declared with a shape, and are given no value."""
    trees = (part for tree in claim.trees for part in tree.walk())
    equations = (tree.parts for tree in trees if tree.kind == "compare")
    valued = {left.token.text for left, right in equations if right.kind == "list"}
    return [name for name in program.shapes if name not in valued.union(given.values)]


def _examples(program: Program, given: Given, names: list[str]) -> Iterator[dict[str, Any]]:
    known = {}
    for name, value in given.values.items():
        if not isinstance(value, data.Column):
            known[sp.Symbol(name)] = value
        elif shape := program.shapes.get(name):
            known |= {size: sp.S(n) for size, n in zip(shape, value.shape, strict=False)}
    for sizes in example_sizes(program.shapes.values()):
        shapes = ((name, program.shapes[name]) for name in names)
        matrices = ((name, example(name, shape, sizes | known), shape) for name, shape in shapes)
        yield {name: m.tolist() if len(shape) > 1 else list(m) for name, m, shape in matrices}


def _in_general(verdict: Verdict, reader: Reader) -> Verdict:
    """With the right formula in the matrices' names, if the left side is a query that has one."""
    try:
        asked = reader.ask(reader.claim.sides[0], reader.scope)
        if asked is None or len(reader.claim.sides) > 2:
            return verdict
        correct = asked.answer
        shown = f"correct: {text(correct)}"
    except BayesSymError:
        return verdict
    notes = (shown, *(note for note in verdict.notes if not note.startswith("correct:")))
    return replace(verdict, correct=correct, notes=notes)


def by_example(
    reader: Reader, given: Given, names: list[str], judge: Callable[[Given], Verdict]
) -> Verdict:
    """The verdict over examples of the matrices with these names. It is never "proved"."""
    verdicts = []
    for values in _examples(reader.program, given, names):
        verdict = judge(given.plus(Given({n: data.read(v, n) for n, v in values.items()})))
        if verdict.status == "refuted":
            point = {**(verdict.counterexample or {}), **values}
            notes = (f"{at_values(values)}it fails", *verdict.notes)
            return _in_general(replace(verdict, counterexample=point, notes=notes), reader)
        verdicts.append(verdict)
    verdict = weakest(verdicts)
    note = f"it holds for {len(verdicts)} examples of {', '.join(names)}, which is no proof."
    return Verdict("agrees", verdict.read_as, notes=(note,)) if verdict else verdict
