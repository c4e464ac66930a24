"""A derivation as it is being written: its parts, its names, and what is known so far."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import size
from bayes_sym.algebra.constraints import Region, equal
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import Powers, collected, product
from bayes_sym.algebra.terms import Term, Terms
from bayes_sym.errors import TooComplex
from bayes_sym.families.record import Law
from bayes_sym.numeric.substitution import put
from bayes_sym.render import arrangement
from bayes_sym.render.derivation import ABOUT, EQUAL, Line, Part, Prose
from bayes_sym.render.fitting import shortened
from bayes_sym.render.nodes import Quantity, Shown, indicator, meaning, plus, times
from bayes_sym.render.statements import SPELLED
from bayes_sym.render.text import text

SHORT = 4  # operations in a formula that needs no name
PAGE = 150  # operations in a number that nobody would read
_LETTERS = {"mean": "mu", "loc": "mu", "var": "tau", "df": "nu", "shape": "a", "rate": "b"}


@dataclass
class Posterior:
    """A density that has been derived: `terms` are normalised, and in the script's names."""

    x: Expr
    given: tuple[sp.Basic, ...]
    terms: Terms
    discrete: bool
    ends: tuple[Expr, Expr]
    law: Law | None = None
    masses: Mapping[Expr, Expr] = field(default_factory=dict)

    def quantity(self, value: Expr | None = None) -> Expr:
        return density(self.x, self.given, self.discrete, value)


def density(targets: Any, given: Iterable[sp.Basic], discrete: bool, value: Any = None) -> Expr:
    return Quantity("mass" if discrete else "density", targets, tuple(given), value=value)


def slots_for(items: Sequence[Any], first: int = 0) -> str:
    """ "{0}, {1} and {2}"."""
    *others, last = (f"{{{k}}}" for k in range(first, first + len(items)))
    return f"{', '.join(others)} and {last}" if others else last


class Script:
    """`outer` are the facts about constants. `inside` is where the unknowns lie at present."""

    def __init__(self, taken: Iterable[str], outer: Facts, tag: str, decimals: bool) -> None:
        self.parts: list[Part] = []
        self.taken, self.outer, self.tag, self.decimals = set(taken), outer, tag, decimals
        self.names: dict[Expr, Expr] = {}
        self.inside: Region = ()
        self.variables: tuple[Expr, ...] = ()
        self.last: Any = None  # what the latest line says

    @property
    def facts(self) -> Facts:
        return self.outer.given(self.inside)

    def know(self, facts: Facts) -> None:
        self.outer = self.outer.given(facts.constraints).declaring(facts.integers, facts.unknowns)

    def say(self, words: str, *slots: Any, minor: bool = False) -> None:
        self.parts.append(Prose(words, slots, minor))

    def line(
        self,
        expr: Any,
        reason: str = "",
        *slots: Any,
        relation: str = EQUAL,
        left: Any = None,
        **options: Any,
    ) -> None:
        """Add a line, unless it would only repeat the one before."""
        if (
            left is None
            and relation == EQUAL
            and (expr == self.last or self._looks_same(expr, options))
        ):
            return
        facts, self.last = self.facts, expr
        if self.names:
            own = [c._replace(gap=self.written_out(c.gap)) for c in facts.constraints]
            facts = Facts([c for c in own if c.gap.free_symbols], facts.integers, facts.unknowns)
        self.parts.append(
            Line(
                expr,
                relation,
                reason,
                slots,
                left,
                facts,
                self.variables,
                dict(self.names),
                **options,
            )
        )

    def result(
        self, value: Any, reason: str = "simplify", left: Any = None, **options: Any
    ) -> None:
        """The exact value, and for a number that needs it, its first digits."""
        if getattr(value, "is_number", False) and (
            size(value, PAGE) >= PAGE or shortened(value)[1]
        ):
            if left is not None or not self._is_rounded():
                self.line(value, reason * (left is not None), relation=ABOUT, left=left, **options)
            return
        is_new = (
            left is not None or not isinstance(self.last, sp.Basic) or meaning(self.last) != value
        )
        if is_new or (isinstance(self.last, Shown) and size(value, 14) < 14):
            self.line(value, reason if is_new else "", left=left, **options)
        if self._is_rounded():
            return
        entries = list(value) if isinstance(value, list | tuple | sp.MatrixBase) else [value]
        entries = [e for entry in entries for e in (entry if isinstance(entry, tuple) else [entry])]
        if all(entry.is_number for entry in entries) and any(
            arrangement.needs_rounding(entry, self.decimals) for entry in entries
        ):
            try:
                arrangement.rounded(entries[0], 4)
            except TooComplex:
                return
            self.line(value, relation=ABOUT)

    def _looks_same(self, expr: Any, options: Mapping[str, Any]) -> bool:
        both = (expr, self.last)
        if options.get("where", sp.true) is not sp.true or options.get("values"):
            return False
        if not all(isinstance(e, Expr) and not e.is_Matrix and size(e, PAGE) < PAGE for e in both):
            return False
        return len({text(e).replace(" ", "") for e in both}) == 1

    def _is_rounded(self) -> bool:
        return isinstance(last := self.parts[-1], Line) and last.relation == ABOUT

    def written_out(self, expr: Expr) -> Expr:
        return put(expr, self.names)

    def fresh(self, *stems: str, tagged: bool = False) -> Expr:
        """A symbol whose name is not in use, in either case."""
        used = {name.lower().replace("_", "") for name in self.taken}
        tags = [f"_{self.tag}" if tagged else ""]
        names = (s + tag for k in count() for tag in (tags if not k else [f"_{k}"]) for s in stems)
        name = next(n for n in names if n.lower().replace("_", "") not in used)
        self.taken.add(name)
        return sp.Symbol(name)

    def name(self, value: Expr, *stems: str, tagged: bool = False) -> Expr:
        """A new name for a value."""
        symbol = self.fresh(*stems, tagged=tagged)
        self.names[symbol] = self.written_out(value)
        if self.outer.is_integer(value):
            self.outer = self.outer.declaring([symbol])
        return symbol

    def named_law(self, law: Law) -> Law:
        """The law with each long argument named, after the lines that define those names."""
        known, args = {value: name for name, value in self.names.items()}, []
        for parameter, value in law.params.items():
            if (
                value in known
                or value.is_number
                or size(value, 9) <= SHORT
                and not value.atoms(sp.Pow)
            ):
                args.append(known.get(value, value))
                continue
            letter = _LETTERS.get(parameter, parameter[0])
            if parameter == "var":
                args.append(self.name(sp.sqrt(value), letter, "sigma", tagged=True) ** 2)
                self.outer = self.outer.given(law.family.parameters["var"].region(args[-1].base))
            else:
                args.append(self.name(value, letter, tagged=True))
            self.line(
                value,
                "the " + SPELLED.get(parameter, parameter) if len(parameter) > 1 else "",
                left=args[-1],
            )
        named = Law(law.family, tuple(args))
        self.outer = self.outer.given(c for c in named.conditions() if c.truth() is None)
        return named

    def factors(self, powers: Powers) -> Expr:
        return product(collected(powers, self.facts))

    def term(self, term: Term, known: Facts | None = None) -> Expr:
        """A term as a formula, with an indicator for what the `known` facts leave open."""
        known = known or self.facts
        points = [equal(x, value) for x, value in term.points]
        whole = [equal(gap) for gap, _ in term.equations if known.is_integer(gap)]
        deltas = [
            sp.DiracDelta(g, evaluate=False) for g, _ in term.equations if not known.is_integer(g)
        ]
        region = known.undecided(term.region)
        if region is None:
            return S.Zero
        region = Facts((), known.integers).essential(region) + tuple(points + whole)
        return times(self.factors(term.powers), *deltas, indicator(region))

    def sum(self, terms: Terms, known: Facts | None = None) -> Expr:
        return plus(*(self.term(term, known) for term in terms))
