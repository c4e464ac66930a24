"""The verdicts on the claims of one model in a .bayes file."""

from collections.abc import Iterator
from typing import NamedTuple

from bayes_sym.algebra.verdict import Verdict
from bayes_sym.errors import BayesSymError
from bayes_sym.notation.claim_files import Section
from bayes_sym.notation.given import Given
from bayes_sym.notation.program import parse_model
from bayes_sym.numeric.precision import exclusive
from bayes_sym.verify.claims import SECONDS, verify


class Checked(NamedTuple):
    """A claim with its verdict or its error. An error in the model itself has no claim."""

    line: int
    claim: str | None
    outcome: Verdict | BayesSymError


def verdicts(section: Section, seconds: float = SECONDS) -> Iterator[Checked]:
    """Each claim in turn. One that cannot be read does not stop the others.

    >>> from bayes_sym.notation.claim_files import sections
    >>> (coin,) = sections("p ~ Beta(2, 2)\\nclaim E[p] = 1/2")
    >>> [checked.outcome for checked in verdicts(coin)]
    [proved: E[p] = 1/2]
    """
    try:
        program = exclusive(parse_model)(section.model, {}, section.first_line)
    except BayesSymError as error:
        yield Checked(getattr(error, "line", None) or section.first_line, None, error)
        return
    for claim in section.claims:
        outcome: Verdict | BayesSymError
        try:
            outcome = exclusive(verify)(program, Given(), claim.text, {}, seconds, claim.line)
        except BayesSymError as error:
            outcome = error
        yield Checked(claim.line, claim.one_line, outcome)
