"""A claim with its queries answered, and the values of its symbols for which it must hold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import sympy as sp
from sympy import Expr
from sympy.core.relational import Relational

from bayes_sym.algebra.atoms import Element, mentions
from bayes_sym.algebra.comparison import Equation, joined_facts
from bayes_sym.algebra.constraints import Constraint, Region, regions
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.rational import coefficients
from bayes_sym.algebra.witnesses import narrowed
from bayes_sym.notation.expressions import condition
from bayes_sym.notation.given import in_question
from bayes_sym.notation.grammar import Tree
from bayes_sym.notation.program import stem
from bayes_sym.numeric.substitution import joined, put
from bayes_sym.verify import goals
from bayes_sym.verify.goals import Goal
from bayes_sym.verify.integrals import closed, limit_facts
from bayes_sym.verify.queries import Asked, Unsettled, model_facts, without_ranges
from bayes_sym.verify.reading import Reader


@dataclass(frozen=True)
class Link:
    """Two neighbouring sides. It holds if all of its goals do, or else all of `otherwise`'s.

    `correct` is the value of the side with the queries, and `asked` is that side if it is one
    query. `claimed` is the other side, and `written` its syntax.
    """

    goals: list[Goal]
    correct: Any
    claimed: Any
    written: Tree
    asked: Asked | None
    otherwise: "Link | None" = None
    near_miss: "Link | None" = None  # not what the claim says, but worth a note if it holds


def _is_counted(bound: Constraint, facts: Facts) -> bool:
    return not facts.integers.isdisjoint(bound.gap.atoms(Element))


def _with_conditions(facts: Facts, conditions: Region) -> Facts:
    """k <= floor(k), which is how k = 0, 1, ..., n is read, makes k a whole number."""
    floors = {c: f.args[0] for c in conditions for f in c.gap.atoms(sp.floor)}
    whole = {c: x for c, x in floors.items() if x.is_Symbol and c == (sp.floor(x) - x, ">=")}
    return facts.declaring(whole.values()).given(c for c in conditions if c not in whole)


class Statement:
    """What claims about formulas and about distributions share.

    `written` pairs each expression of the claim with the syntax that it was read from.
    """

    def __init__(self, reader: Reader, written: Sequence[tuple[Tree, Expr]]) -> None:
        self.reader, self.program, self.claim = reader, reader.program, reader.claim
        conditions = [condition(c, in_question(c, reader.scope)) for c in reader.conditions]
        self.asked = list(reader.asked.values())
        answers = [a.answer for a in self.asked if isinstance(a.answer, sp.Basic)]
        self.resolved: Callable[[Any], Any] = reader.resolver(
            [*(expr for _, expr in written), *answers]
        )
        self.sides = [self.resolved(expr) for _, expr in written]
        for (tree, _), side in zip(written, self.sides, strict=True):
            reader.check_names(tree, side)
        conditions += [e for e in reader.given.events if not self._variables_in([e])]
        self._allowed = regions(joined(sp.And, [self.resolved(c) for c in conditions]))
        self.conditions = self._allowed[0] if len(self._allowed) == 1 else ()

    def _variables_in(self, exprs: Sequence[sp.Basic]) -> frozenset[str]:
        return self.program.scope.declared & {stem(s.name) for e in exprs for s in e.free_symbols}

    @cached_property
    def points(self) -> dict[Expr, bool]:
        """The variables of the densities, less those that are integrated out or given a value."""
        free = {s for side in self.sides for s in side.free_symbols}
        whole_sides = [self.reader.asked.get(tree) for tree in self.claim.sides]
        return {
            x: is_continuous
            for asked in self.asked
            for x, is_continuous in asked.points.items()
            if x in free or (asked in whole_sides and self.resolved(x) == x)
        }

    @cached_property
    def _dense(self) -> frozenset[Expr]:
        return frozenset(x for x, is_continuous in self.points.items() if is_continuous)

    def _model_facts(self) -> Facts:
        """The ranges of the variables that no query is given, and what the constants satisfy."""
        elements = {e.name for side in self.sides for e in side.atoms(Element)}
        given = {stem(name) for asked in self.asked for name in asked.question.given.symbolic}
        plates = {name for asked in self.asked for name in asked.observed} & {*self.program.lengths}
        free = [s for side in self.sides for s in side.free_symbols if s not in self.points]
        loose = self._variables_in(free) - ((given | plates) - elements)
        facts = model_facts(self.program, self.reader.given, sorted(loose))
        valued = {n for a in self.asked for n in a.thresholds} & self.reader.given.values.keys()
        borrowed = {x for asked in self.asked for x in asked.borrowed}
        facts = without_ranges(facts, borrowed | {*map(sp.Symbol, valued)})
        # Where a density is zero is for the density to say, since a claim may get that wrong.
        kept = [c for c in facts.constraints if c.op == "==" or not mentions(c.gap, self.points)]
        # The x of P(X <= x) has the range of X, as far as the claim's conditions give it no other.
        values = {x for a in self.asked for s, x in a.renaming.items() if s.name.endswith("'")}
        if values and self.conditions:
            is_outside = Facts(kept, facts.integers).undecided(self.conditions) is None
            said = [c for c in kept if goals.is_answered_for(c, values, self.conditions)]
            kept = [c for c in kept if not (mentions(c.gap, values) if is_outside else c in said)]
        return Facts(kept, facts.integers)

    def _said_bounds(self, plate: Asked) -> dict[Constraint, Constraint]:
        """The bounds on a plate's density that the claim answers for, by a case or a condition.

        1{max(x) < theta} answers for the bounds that hold theta, and not for x > 0.
        """
        element, sizes = Element(str(plate.query.target)), plate.length.free_symbols

        def parameters(expr: sp.Basic) -> set[Expr]:
            return {x for x in expr.free_symbols - sizes if not isinstance(x, Element)}

        own = goals.zero_conditions(self.resolved(plate.answer))
        cases = (w for side in self.sides for w in goals.zero_conditions(side) if w not in own)
        said = [parameters(part) for when in cases for part in when.atoms(Relational)]
        conditions = tuple(c for c in self.conditions if mentions(c.gap, (element,)))
        stated = {c.gap for c in conditions}
        return {
            each: whole
            for each, whole in plate.plate_support.items()
            for held in [parameters(each.gap)]
            if any(held & names or held == names for names in said)
            or (
                stated.isdisjoint((each.gap, whole.gap))
                and goals.is_answered_for(whole, held, conditions)
            )
        }

    @cached_property
    def facts(self) -> Facts:
        """What the model, the queries and the claim's own conditions require."""
        parts = [self._model_facts(), *(a.facts for a in self.asked), *map(limit_facts, self.sides)]
        facts, plates = joined_facts(parts), (a for a in self.asked if a.plate_support)
        said = {each: whole for a in plates for each, whole in self._said_bounds(a).items()}
        kept = [c for c in facts.constraints if c not in said and c not in said.values()]
        # The edge of a range carries no density.
        kept += [c._replace(op="!=") for c in said.values() if not _is_counted(c, facts)]
        resolved = (Constraint(self.resolved(c.gap), c.op) for c in kept)
        facts = Facts((c for c in resolved if c.truth() is not True), facts.integers)
        return _with_conditions(facts, self.conditions)

    def _ties(self, densities: Sequence[Expr]) -> dict[Expr, Expr]:
        """Each variable that the variables of a density fix, as they do a Dirichlet's last one."""
        gaps = [c.gap for c in self.facts.constraints if c.op == "=="]
        gaps += sorted((e.lhs - e.rhs for d in densities for e in d.atoms(sp.Eq)), key=str)
        found: dict[Expr, Expr] = {}
        for gap in (put(gap, found) for gap in gaps if mentions(gap, self._dense)):
            others = (x for x in gap.free_symbols - self._dense if x.name != stem(x.name))
            for x in sorted(others, key=str)[-1:]:
                line = coefficients(gap, x)
                if self._variables_in([x]) and line and len(line) == 2 and line[1].is_number:
                    found[x] = -line[0] / line[1]
        return found

    def equation(
        self, truth: Expr, claimed: Expr, supports: Sequence[list[Region]] = ()
    ) -> Equation:
        """truth = claimed wherever the claim applies, within each of these unions of regions."""
        for c in (c.put(asked.renaming) for asked in self.asked for c in asked.doubted):
            if not self.facts.entails(c._replace(gap=self.resolved(c.gap))):
                raise Unsettled(f"the law has another kind unless {c.gap} != 0. Say `where` it is.")
        ties = self._ties(
            [self.resolved(a.answer) for a in self.asked if a.points and a.query.kind == "pdf"]
        )
        facts = narrowed(self.facts, ties) or self.facts
        fixed = {x for gap, op in facts.constraints if op == "==" for x in gap.free_symbols}
        equation = Equation(put(truth, ties), put(claimed, ties), facts, self._dense - fixed)
        if len(self._allowed) != 1:
            equation = goals.within_regions(equation, self._allowed)
        for support in supports:
            tied = [tuple(c.put(ties) for c in region) for region in support]
            open_regions = [
                r for region in tied if (r := equation.facts.undecided(region)) is not None
            ]
            equation = goals.within_regions(equation, open_regions)
        facts = equation.facts
        return replace(
            equation, left=closed(equation.left, facts), right=closed(equation.right, facts)
        )

    def links(self) -> list[Link]:
        raise NotImplementedError

    def shown(self) -> str:
        raise NotImplementedError

    @property
    def read_as(self) -> str:
        shown = self.reader.shown
        defined = (f"{name} = {shown(tree)}" for name, tree in self.claim.definitions.items())
        provisos = ", ".join([*defined, *map(shown, self.claim.provisos)])
        return f"{self.shown()} where {provisos}" if provisos else self.shown()
