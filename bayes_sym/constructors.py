"""The families as Python callables: bs.Beta(2, 3) is a Distribution."""

from collections.abc import Mapping
from typing import Any

import sympy as sp

from bayes_sym.algebra.frames import labelled
from bayes_sym.distribution.joint import JointDistribution
from bayes_sym.distribution.scalar import Distribution
from bayes_sym.errors import ModelError
from bayes_sym.families import FAMILIES
from bayes_sym.families.compound import Objective, Truncated, VectorLaw, Written, expressions
from bayes_sym.inference.beliefs import matching
from bayes_sym.inference.question import Question
from bayes_sym.notation.given import Given
from bayes_sym.notation.objects import as_spec, assumed, from_python, own_symbols
from bayes_sym.notation.program import OWN, Declaration, as_written, assembled
from bayes_sym.notation.specs import build, takes_distribution
from bayes_sym.numeric.precision import exclusive


class Constructor:
    """Called with the arguments that the family takes in a model's text."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"bayes_sym.{self.name}"

    def _argument(self, place: int | str, value: Any) -> Any:
        what = f"argument {place + 1 if isinstance(place, int) else place} of {self.name}"
        if takes_distribution(self.name, place):
            return (
                [as_spec(v, what) for v in value]
                if isinstance(value, list | tuple)
                else as_spec(value, what)
            )
        value = labelled(value) if self.name == "Categorical" else value
        if isinstance(value, Mapping):
            return [(from_python(k, what), from_python(v, what)) for k, v in value.items()]
        return value if place == "normalize" else from_python(value, what)

    @exclusive
    def __call__(self, /, *positional: Any, **named: Any) -> Distribution:
        """`Density` and `Mass` take `variable=` where their formula has several symbols."""
        variable = named.pop("variable", None)
        spec = build(
            self.name,
            *(self._argument(*pair) for pair in enumerate(positional)),
            **{k: self._argument(k, v) for k, v in named.items()},
        )
        used = {s.name for expr in expressions(spec) for s in expr.free_symbols - {OWN}}
        written = spec.inner if isinstance(spec, Truncated) else spec
        if variable is None and isinstance(written, Written) and not written.expr.has(OWN):
            own = written.expr.free_symbols - written.low.free_symbols - written.high.free_symbols
            variable = (
                next(iter(own))
                if len(own) == 1
                else sp.Symbol("x")
                if sp.Symbol("x") in own
                else None
            )
        name = str(variable or next(n for n in ("x", "z", "u", "x_") if n not in used))
        outward = own_symbols([*positional, *named.values()])
        program = assembled(as_written([Declaration(name, spec)]), assumed(outward, {name}))
        question = Question(program, Given(), sp.Symbol(name), outward)
        if not used - {name} and not isinstance(spec, Objective):
            question.check()
        return (JointDistribution if isinstance(spec, VectorLaw) else Distribution)(question)

    @exclusive
    def matching(
        self, *, mean: Any = None, sd: Any = None, quantiles: Mapping[Any, Any] | None = None
    ) -> Distribution:
        """The member with this mean and sd, two given quantiles, or a mean and one quantile.

        >>> import bayes_sym as bs
        >>> dict(bs.Beta.matching(mean=0.5, sd=0.1).params)
        {'a': 12, 'b': 12}
        """
        if self.name not in FAMILIES:
            raise ModelError(f"{self.name} has no matching(). Use a scalar family, such as Beta.")
        return self(**matching(FAMILIES[self.name], mean, sd, quantiles or {}))
