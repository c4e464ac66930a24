"""One sum or integral, as the rules see it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

from sympy import Expr, S

from bayes_sym.algebra.atoms import size
from bayes_sym.algebra.constraints import Region, within
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import Power, Powers, collected
from bayes_sym.algebra.steps import Step
from bayes_sym.algebra.terms import Term, Terms
from bayes_sym.calculus.kernel import Feature, Kernel, kernel_of
from bayes_sym.numeric.nodes import Quadrature, Series, bind

_MAX_SIZE = 30_000


@dataclass(frozen=True)
class Integrand:
    """A product of powers, with x running from low to high. `outer` does not mention x."""

    powers: Powers
    x: Expr
    low: Expr
    high: Expr
    outer: Facts
    depth: int = 0
    converges: bool = False

    @property
    def discrete(self) -> bool:
        return self.x in self.outer.integers

    @cached_property
    def facts(self) -> Facts:
        return self.outer.given(within(self.x, self.low, self.high, ">=" if self.discrete else ">"))

    @cached_property
    def kernel(self) -> Kernel:
        return kernel_of(self.powers, self.x, self.facts)

    @property
    def is_numeric(self) -> bool:
        symbols = Term(self.kernel.powers).symbols | self.low.free_symbols | self.high.free_symbols
        return bool(symbols <= {self.x})

    def part(self, powers: Iterable[Power]) -> "Integrand":
        """Another integrand on the same range."""
        return Integrand(tuple(powers), self.x, self.low, self.high, self.outer, self.depth + 1)

    def without(self, features: Sequence[Feature]) -> Powers:
        """The whole product, less these features."""
        kept = (f.power(self.x) for f in self.kernel.features if f not in features)
        return (*self.kernel.constant, *kept)

    def given(self, region: Region) -> "Integrand":
        return replace(self, outer=self.outer.given(region), converges=True)

    def step(
        self, rule: str, reason: str, after: Terms, *slots: Expr, substeps: Iterable[Step] = ()
    ) -> Step:
        return Step(
            rule,
            reason,
            [Term(self.powers)],
            after,
            slots,
            (self.x, self.low, self.high),
            self.outer,
            (),
            tuple(substeps),
        )

    def node(self, powers: Powers | None = None) -> Expr:
        """The sum or integral of the kernel's features, or of these powers, left to numerics."""
        expr, bound = bind(Term(self.kernel.powers if powers is None else powers).value, self.x)
        return (Series if self.discrete else Quadrature)(expr, (bound, self.low, self.high))

    def provided(self, terms: Terms, conditions: Region) -> list[Term]:
        """These terms where the conditions hold, and the node elsewhere."""
        left = [
            Term((*self.kernel.constant, (self.node(), S.One)), (*conditions[:k], c.negated()))
            for k, c in enumerate(conditions)
        ]
        return [term.on(conditions) for term in terms] + left

    def equals(self, rule: str, reason: str, value: Expr, *slots: Expr) -> Step:
        """The step that gives the kernel's features this integral."""
        terms = (
            []
            if value is S.Zero
            else [Term(collected([*self.kernel.constant, (value, S.One)], self.outer))]
        )
        return self.step(rule, reason, terms, *slots)


Close: TypeAlias = Callable[[Integrand], Step | None]
Rule: TypeAlias = Callable[[Integrand, Close], Step | None]


def summed(
    whole: Integrand, parts: Iterable[Integrand], close: Close, rule: str, reason: str
) -> Step | None:
    """The sum of the parts' integrals, if each is finite and closed, and all are not too long."""
    steps, room = [], _MAX_SIZE
    for part in parts:
        step = close(part)
        if step is None or any(
            t.is_infinite and (whole.depth or len(t.region) != 1) for t in step.after
        ):
            return None
        steps.append(step)
        if (room := room - sum(size(term.value, room) for term in step.after)) <= 0:
            return None
    terms = [term for step in steps for term in step.after]
    needed = whole.outer.undecided(term.region[0].negated() for term in terms if term.is_infinite)
    if needed is None:
        return None
    # Where one part diverges the sum may not, so it is left as it is there.
    needed = whole.outer.essential(needed)
    return whole.step(
        rule,
        reason,
        whole.provided([t for t in terms if not t.is_infinite], needed),
        substeps=steps,
    )
