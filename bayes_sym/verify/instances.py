"""A claim about matrices that have no values is tested on examples of them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import sympy as sp
from sympy import Expr

from bayes_sym.algebra import data
from bayes_sym.algebra.examples import example, example_sizes
from bayes_sym.algebra.properties import definite
from bayes_sym.algebra.verdict import Verdict, weakest
from bayes_sym.errors import BayesSymError, ImpossibleObservation, ModelError
from bayes_sym.inference.assumptions import matrix_properties
from bayes_sym.notation.claim_results import Claim
from bayes_sym.notation.given import Given
from bayes_sym.notation.program import Program
from bayes_sym.render.checking import at_values
from bayes_sym.render.text import text
from bayes_sym.verify.deciding import NOWHERE
from bayes_sym.verify.queries import InvalidLaw
from bayes_sym.verify.reading import Reader

Example: TypeAlias = dict[str, list[Any]]

# Examples with small and with large entries: a scale, and how many of the sizes are tried at it.
_SCALES = ((sp.Rational(1, 100), 1), (sp.S(100), 2))
_MORE_SEEDS = range(5, 45, 5)


def open_matrices(program: Program, given: Given, claim: Claim) -> list[str]:
    """The matrices and vectors that are declared with a shape, and are given no value."""
    trees = (part for tree in claim.trees for part in tree.walk())
    equations = (tree.parts for tree in trees if tree.kind == "compare")
    valued = {left.token.text for left, right in equations if right.kind == "list"}
    return [name for name in program.shapes if name not in valued.union(given.values)]


def _examples(
    program: Program, given: Given, names: list[str], scale: Expr = sp.S.One, first_seed: int = 0
) -> Iterator[list[Example]]:
    """For each choice of sizes, a general example, and tamer ones in case the model refuses it.

    Those have positive vectors, as a Dirichlet needs, and then definite square matrices too.
    """
    known, properties = {}, matrix_properties(program)
    for name, value in given.values.items():
        if not isinstance(value, data.Column):
            known[sp.Symbol(name)] = value
        elif shape := program.shapes.get(name):
            known |= {size: sp.S(n) for size, n in zip(shape, value.shape, strict=False)}
    for seed, sizes in enumerate(example_sizes(program.shapes.values()), first_seed):
        general: Example = {}
        positive: Example = {}
        squares: Example = {}
        for name in names:
            shape = program.shapes[name]
            draw = partial(example, name, shape, sizes | known, seed=seed)
            matrix = scale * draw(properties.get(name))
            general[name] = matrix.tolist() if len(shape) > 1 else list(matrix)
            if len(shape) == 1:
                positive[name] = list(abs(matrix))
            elif shape[0] == shape[1]:
                squares[name] = (scale * draw(definite)).tolist()
        options = [general, general | positive, general | positive | squares]
        yield [option for k, option in enumerate(options) if option not in options[:k]]


def _in_general(verdict: Verdict, reader: Reader) -> Verdict:
    """With the right formula in the matrices' names, if the left side is a query that has one."""
    try:
        asked = reader.ask(reader.claim.sides[0], reader.scope)
        if asked is None or asked.query.kind == "pdf" or len(reader.claim.sides) > 2:
            return verdict
        correct = asked.answer
        shown = f"correct: {text(correct)}"
    except BayesSymError:
        return verdict
    notes = (shown, *(note for note in verdict.notes if not note.startswith("correct:")))
    return replace(verdict, correct=correct, notes=notes)


class _Trial(NamedTuple):
    values: Example
    outcome: Verdict | BayesSymError


def _first_allowed(
    options: list[Example], given: Given, judge: Callable[[Given], Verdict]
) -> _Trial:
    """The first example that the model takes, with its verdict; or else the first error."""
    errors = []
    for values in options:
        try:
            own = Given({name: data.read(value, name) for name, value in values.items()})
            return _Trial(values, judge(given.plus(own)))
        except InvalidLaw as error:
            return _Trial(values, error)
        except (ModelError, ImpossibleObservation) as error:
            errors.append(error)
    return _Trial(options[0], errors[0])


def by_example(
    reader: Reader, given: Given, names: list[str], judge: Callable[[Given], Verdict]
) -> Verdict:
    """The verdict over examples of the matrices with these names. It is never "proved".

    An example at which a side is not defined, as inv(X.T @ X) is not for a wide X, is passed over.
    """
    verdicts: list[Verdict] = []
    passed: list[Verdict | BayesSymError] = []
    examples = list(_examples(reader.program, given, names))
    scaled = [
        options
        for scale, count in _SCALES
        for options in islice(_examples(reader.program, given, names, scale), count)
    ]
    if any(sign.text[0] in "<>" for sign in reader.claim.relations):
        # An equation fails almost everywhere if at all. An inequality may fail only here and there.
        for seed in _MORE_SEEDS:
            scaled += islice(_examples(reader.program, given, names, first_seed=seed), 1, 4)
    for k, options in enumerate([*examples, *scaled]):
        if options is examples[-1] and not verdicts:  # at size 1, what has no meaning may hold
            break
        values, verdict = _first_allowed(options, given, judge)
        failure = f"{at_values(values)}it fails"
        if isinstance(verdict, InvalidLaw):
            return Verdict(
                "refuted", reader.claim.text, None, values, notes=(failure, str(verdict))
            )
        if (
            not isinstance(verdict, Verdict)
            or NOWHERE in verdict.notes
            or verdict.status == "refuted"
            and verdict.values is None
        ):
            passed.append(verdict)
        elif verdict.status == "refuted":
            point = {**(verdict.counterexample or {}), **values}
            notes = (failure, *verdict.notes)
            return _in_general(replace(verdict, counterexample=point, notes=notes), reader)
        elif k < len(examples):  # one at another scale can only refute
            verdicts.append(verdict)
    if not verdicts:
        if isinstance(passed[0], BayesSymError):
            raise passed[0]
        return passed[0]
    verdict = weakest(verdicts)
    count = f"{len(verdicts)} example{'s' * (len(verdicts) > 1)}"
    note = f"it holds for {count} of {', '.join(names)}, which is no proof."
    return Verdict("agrees", verdict.read_as, notes=(note,)) if verdict else verdict
