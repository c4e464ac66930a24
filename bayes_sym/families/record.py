"""The record that states a family once, and a law: one member of a family."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.constraints import Constraint, Region, above, at_least, boolean, within
from bayes_sym.algebra.powers import Powers, collected
from bayes_sym.algebra.terms import Term
from bayes_sym.errors import ModelError, near_match
from bayes_sym.numeric.substitution import conditional, put

Formula: TypeAlias = Callable[..., Any]


class Domain(NamedTuple):
    """The values that a parameter may take."""

    words: str
    region: Callable[[Expr], Region]
    whole: bool = False


REAL = Domain("a real number", lambda x: ())
POSITIVE = Domain("positive", lambda x: (above(x),))
NONNEGATIVE = Domain("at least 0", lambda x: (at_least(x),))
PROBABILITY = Domain("between 0 and 1", lambda x: (at_least(x), at_least(1 - x)))
CHANCE = Domain("above 0 and at most 1", lambda x: (above(x), at_least(1 - x)))
INTEGER = Domain("a whole number", lambda x: (), whole=True)
COUNT = Domain("a whole number, at least 0", lambda x: (at_least(x),), whole=True)


def finite_if(value: Expr, shape: Expr, order: int, undefined_to: int | None = None) -> Expr:
    """A moment that is finite for shape > order, and has no value for shape <= undefined_to."""
    beyond = [(sp.oo, sp.true)]
    if undefined_to is not None:
        beyond = [(sp.oo, boolean([above(shape, undefined_to)])), (sp.nan, sp.true)]
    return conditional([(value, boolean([above(shape, order)])), *beyond])


@dataclass(frozen=True, eq=False)
class Family:
    """A family of scalar distributions. Only the first four fields are needed.

    Each formula is a function of the parameters in order, after x where it has one. Whatever is
    left out is derived from the density.

    >>> from bayes_sym.families.record import POSITIVE
    >>> maxwell = Family(
    ...     "Maxwell", {"a": POSITIVE}, lambda a: (0, sp.oo),
    ...     lambda x, a: sp.sqrt(2 / sp.pi) * x**2 * sp.exp(-x**2 / (2 * a**2)) / a**3)
    >>> Law(maxwell, (sp.Integer(2),)).support
    (0, oo)
    """

    name: str
    parameters: Mapping[str, Domain]
    support: Formula
    density: Formula
    discrete: bool = False
    ordered: Formula = lambda *args: ()  # constraints between parameters
    defaults: Mapping[str, int] = field(default_factory=dict)
    # Other names for a parameter: name -> (the parameter, its value from the other's).
    alternatives: Mapping[str, tuple[str, Formula]] = field(default_factory=dict)
    must_name: str | None = None  # a parameter on whose meaning books disagree
    aliases: tuple[str, ...] = ()
    mean: Formula | None = None
    variance: Formula | None = None
    cdf: Formula | None = None
    sf: Formula | None = None
    quantile: Formula | None = None
    total: Formula | None = None  # (n, parameters) -> family name and parameters of a sum of n
    scipy: Formula | None = None  # parameters -> name and keyword arguments in scipy.stats

    def __reduce__(self) -> tuple[Callable[[str], "Family"], tuple[str]]:
        return _by_name, (self.name,)

    @cached_property
    def template(self) -> "Template":
        x = sp.Dummy("x")
        parameters = tuple(sp.Dummy(name) for name in self.parameters)
        powers = collected([(self.density(x, *parameters), S.One)])
        return Template(x, parameters, powers)

    def choices(self, parameter: str) -> list[str]:
        """The names under which a parameter can be given."""
        return [parameter, *(k for k, (to, _) in self.alternatives.items() if to == parameter)]

    def law(self, /, *positional: Expr, **named: Expr) -> "Law":
        """The member with these arguments, as a user would write them."""
        names = list(self.parameters)
        usage = f"{self.name}({', '.join(names)})"
        if len(positional) > len(names):
            raise ModelError(f"{usage} takes {len(names)} arguments, not {len(positional)}.")
        if self.must_name in names[: len(positional)]:
            options = " or ".join(f"{choice}=" for choice in self.choices(str(self.must_name)))
            raise ModelError(
                f"books disagree on what argument {names.index(str(self.must_name)) + 1} of "
                f"{self.name} means, so name it: write {options}."
            )
        written = dict(zip(names, positional, strict=False))
        for name, value in named.items():
            if name not in names and name not in self.alternatives:
                known = [*names, *self.alternatives]
                raise ModelError(
                    f"{self.name} has no parameter {name}; it has {', '.join(known)}."
                    + near_match(name, known)
                )
            if name in written:
                raise ModelError(f"{self.name} is given {name} twice. Keep one.")
            written[name] = value
        args, spelled = [], []
        for name in names:
            present = [choice for choice in self.choices(name) if choice in written]
            if len(present) > 1:
                raise ModelError(f"{self.name} is given both {' and '.join(present)}. Keep one.")
            if not present and name not in self.defaults:
                raise ModelError(f"{usage} needs a value for {' or '.join(self.choices(name))}.")
            choice = present[0] if present else name
            value = written[choice] if present else sp.Integer(self.defaults[name])
            args.append(value if choice == name else self.alternatives[choice][1](value))
            spelled.append((choice, value))
        return Law(self, tuple(args), tuple(spelled))


def _by_name(name: str) -> Family:
    from bayes_sym.families import FAMILIES

    return FAMILIES[name]


class Template(NamedTuple):
    """A family's density in placeholder symbols."""

    x: Expr
    parameters: tuple[Expr, ...]
    powers: Powers


class Requirement(NamedTuple):
    """What one argument must satisfy, with the words for an error."""

    subject: str
    value: Expr
    domain: Domain


@dataclass(frozen=True)
class Law:
    """A family with its arguments. `written` keeps the names that the user chose."""

    family: Family
    args: tuple[Expr, ...]
    written: tuple[tuple[str, Expr], ...] = field(default=(), compare=False)

    @property
    def params(self) -> dict[str, Expr]:
        return dict(zip(self.family.parameters, self.args, strict=True))

    @property
    def spelling(self) -> tuple[tuple[str, Expr], ...]:
        return self.written or tuple(self.params.items())

    @cached_property
    def support(self) -> tuple[Expr, Expr]:
        low, high = self.family.support(*self.args)
        return S(low), S(high)

    def requirements(self) -> list[Requirement]:
        found = []
        for (name, value), domain in zip(
            self.spelling, self.family.parameters.values(), strict=True
        ):
            found.append(Requirement(f"the {name} of {self.family.name}", value, domain))
        return found

    def ordering(self) -> Region:
        return tuple(self.family.ordered(*self.args))

    def conditions(self) -> tuple[Constraint, ...]:
        return (
            *(c for r in self.requirements() for c in r.domain.region(r.value)),
            *self.ordering(),
        )

    def _values(self, x: Expr) -> dict[Expr, Expr]:
        template = self.family.template
        return {template.x: x, **dict(zip(template.parameters, self.args, strict=True))}

    def term(self, x: Expr) -> Term | None:
        """The density at x, on its support; None if it is zero there."""
        density = Term(self.family.template.powers).put(self._values(x))
        return density and density.on(within(x, *self.support))

    def formula(self, name: str, *at: Expr) -> Any:
        """One of the family's optional formulas, or None if it does not state it."""
        formula = getattr(self.family, name)
        if formula is None:
            return None
        template, values = self.family.template, self._values(at[0] if at else S.Zero)
        if not any(arg.is_number for arg in (*at, *self.args)):
            return S(formula(*at, *self.args))
        # Numbers go in by `put`, which will not write out 0.3^(10^9).
        return put(S(formula(*[template.x][: len(at)], *template.parameters)), values)

    def put(self, values: Mapping[Expr, Expr]) -> "Law":
        written = tuple((name, put(value, values)) for name, value in self.written)
        return Law(self.family, tuple(put(arg, values) for arg in self.args), written)
