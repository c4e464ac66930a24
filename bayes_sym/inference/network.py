"""An instance of a model as a joint density: priors, likelihoods, observed formulas and events."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, Label, Statistic, mentions, varies
from bayes_sym.algebra.constraints import Constraint, Region, above, at_least, equal, regions
from bayes_sym.algebra.data import Column
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.matrices import is_matrix
from bayes_sym.algebra.steps import Piece
from bayes_sym.algebra.terms import Term, Terms, multiplied, put_all
from bayes_sym.calculus.equations import pivots
from bayes_sym.calculus.joint import Factor, Joint
from bayes_sym.calculus.outcomes import shared_region
from bayes_sym.calculus.solving import as_bound, isolate
from bayes_sym.errors import ImpossibleObservation, ModelError, near_match
from bayes_sym.families import compound
from bayes_sym.inference import plates, summaries
from bayes_sym.inference.densities import Builder, is_discrete
from bayes_sym.inference.resolution import Node, Resolved
from bayes_sym.inference.table import Table
from bayes_sym.inference.validity import implied, without
from bayes_sym.numeric.substitution import put


class Insufficient(Exception):
    """The summaries of this plate do not carry all that its likelihood needs."""


def _as_points(term: Term, discrete: frozenset[Expr]) -> Term | None:
    """A condition h = 1 on a discrete unknown fixes it, so that tables multiply quickly."""
    for constraint in term.region:
        if (pair := constraint.assignment()) and pair[0] in discrete:
            fixed = Term(points=(pair,)).times(term)
            return fixed and _as_points(fixed, discrete)
    return term


class Network:
    """Builds the pieces, parents first. `priors` replaces the densities of objective priors."""

    def __init__(
        self, model: Resolved, priors: Mapping[str, Terms], block: Term | None = None
    ) -> None:
        self.model, self.priors = model, priors
        self.pieces: list[Piece] = []
        self.constraints: list[Constraint] = []
        self.integers: set[Expr] = set()
        self.supports: dict[Expr, Terms] = {}
        self.atomic: set[Expr] = set()
        self.improper: list[str] = []
        self.has_evidence = True  # false where constants of the likelihood were dropped
        self._assume()
        for node in model.nodes:
            for plate in (p for p in model.replaced if p.declaration.rule is node.declaration.rule):
                self._density(plate)  # for the facts that its arguments imply
            self._node(node)
        if block is not None:
            self._block(block)
        self._equations()
        self._events()
        for length in dict.fromkeys(
            piece.length for piece in self.pieces if piece.length is not None
        ):
            for group in self._groups(length):
                self._plate(group, length)

    def facts(self, symbols: Iterable[Expr] = ()) -> Facts:
        """The facts about constants, with the supports of these unknowns and of their bounds."""
        unknowns = [x for x in symbols if x in self.supports]
        found = list(self.constraints)
        for x in unknowns:
            region = Factor(self.supports[x]).region
            smooth = x not in self.integers and x not in self.atomic
            found += [
                above(c.gap) if smooth and c.op == ">=" and mentions(c.gap, (x,)) else c
                for c in region
            ]
            unknowns += [
                y
                for c in region
                for y in c.gap.free_symbols
                if y in self.supports and y not in unknowns
            ]
        return Facts(found, self.integers, unknowns)

    def _learn(self, region: Iterable[Constraint]) -> None:
        new = [c for c in dict.fromkeys(region) if c not in self.constraints and c.truth() is None]
        self.constraints += new
        for c in new:  # r^2 < 1 says more as -1 < r < 1
            x = next(iter(c.gap.free_symbols))
            if (
                c.gap.is_polynomial()
                and c.gap.free_symbols == {x}
                and not c.gap.has(Statistic)
                and not as_bound(c, x)
            ):
                options = isolate(c._replace(gap=sp.factor(c.gap)), x, Facts())
                self.constraints += options[0] if len(options) == 1 and options[0] != (c,) else ()
        for c in [c for c in self.constraints if c.gap.is_Mul or c.gap.is_Pow] if new else ():
            others = [other for other in self.constraints if other != c]
            self.constraints = list(dict.fromkeys([*others, *Facts(others).plainer(c)]))

    def _assume(self) -> None:
        for node in (*self.model.nodes, *self.model.replaced):
            if node.length is not None and node.length.free_symbols:
                self.integers |= {node.length} if node.length.is_Symbol else set()
                self._learn([at_least(node.length, 1)])
        for written in self.model.instance.program.assumptions:
            assumption = self.model.resolve(put(written, self.model.instance.constants))
            options = regions(assumption)
            if not options:
                raise ModelError(
                    f"the model assumes {written}, which these values break. Change one or the other."
                )
            for c in options[0] if len(options) == 1 else ():
                self._constant(c, f"the model assumes {written}")

    def _constant(self, constraint: Constraint, why: str) -> None:
        """Learn a fact about constants. If it is about columns, check them."""
        for table in self.model.tables.values():
            if (
                plates.is_about_data(constraint, table)
                and (k := table.first_failure(constraint)) is not None
            ):
                values = ", ".join(
                    f"{e.name}[{k + 1}] is {float(v):g}"
                    for e, v in table.row(constraint.gap, k).items()
                )
                raise ModelError(f"{why}, but {values}. Correct the data.")
        self._learn([constraint])

    def _density(self, node: Node) -> list[Term]:
        d, spec = node.declaration, node.spec
        if d.name in self.priors:
            (term,) = self.priors[d.name]
            self.integers |= set() if term.dimension else {node.x}
            builder = Builder(node.x, self.facts(term.symbols))
            # Jeffreys' prior for several variables is normalised in none of them alone.
            alone = not mentions(term.value, self.supports)
            found = builder.normalised([term], (), f"the prior of {d.name}") if alone else None
            self.improper += [d.name] * (found is None)
            return found or [term]
        try:
            self.integers |= set(node.symbols) if is_discrete(spec) else set()
            symbols = {s for e in compound.expressions(spec) for s in e.free_symbols}
            builder = Builder(node.x, self.facts(symbols), listed=node.value is None)
            terms = builder.terms(spec)
        except ModelError as error:
            raise error if error.line else d.error(str(error)) from None
        self.improper += [d.name] * builder.improper
        for requirement, where in dict.fromkeys(builder.requirements):
            facts, whole = implied(d, requirement, where, self.supports, builder.facts)
            self.integers.update(whole)
            for fact in facts:
                self._constant(
                    fact, f"for {d.name}, {requirement.subject} must be {requirement.domain.words}"
                )
        return terms

    def _node(self, node: Node) -> None:
        terms = self._density(node)
        atomic = frozenset(
            x
            for x in self.supports
            if x in self.atomic or x in self.integers and not isinstance(x, Element)
        )
        if node.length is None:
            terms = [new for term in terms if (new := _as_points(term, atomic))]
        if node.value is None:
            terms = [replace(term, dimension=0) for term in terms]
            self.supports |= dict.fromkeys(node.symbols, terms)
            if is_discrete(node.spec) is None or any(
                x == node.x for t in terms for x, _ in t.points
            ):
                self.atomic |= set(node.symbols)
        else:
            terms = self._observed(node, terms)
        role = "prior" if node.value is None else "likelihood"
        self.pieces.append(
            Piece(role, node.declaration.name, node.symbols, terms, node.length, node.spec)
        )

    def _observed(self, node: Node, terms: list[Term]) -> list[Term]:
        values = dict(
            zip(node.symbols, node.value if is_matrix(node.value) else [node.value], strict=True)
        )
        whole = node.symbols[0] in self.integers
        found = []
        for term in terms:
            own = [(x, v) for x, v in term.points if x in values]
            region = [
                equal(values[x], v) for x, v in own if not pivots(v, self.facts(v.free_symbols))
            ]
            equations = [
                (v - values[x], 1) for x, v in own if pivots(v, self.facts(v.free_symbols))
            ]
            if whole and not own:
                region += [
                    equal(v, sp.floor(v))
                    for v in values.values()
                    if v.is_number or self._has_column(v)
                ]
            if not own and any(isinstance(v, Label) for v in values.values()):
                continue
            term = replace(
                term,
                points=tuple(p for p in term.points if p not in own),
                equations=tuple(equations),
            )
            new = term.put({x: v for x, v in values.items() if x != v})
            if new and not any(c.truth() is False for c in region):
                found.append(new.on(c for c in region if c.truth() is None))
        found = [
            t
            for t in found
            if not any(
                part.has(sp.zoo, sp.nan) or (b is S.Zero and not e.is_positive)
                for b, e in t.powers
                for part in (b, e)
            )
        ]
        if not found:
            labels = [str(v) for t in terms for _, v in t.points if isinstance(v, Label)]
            shown = list(node.value) if is_matrix(node.value) else node.value
            raise ImpossibleObservation(
                f"{node.declaration.name} = {shown} is impossible: it is outside the support of its "
                f"distribution. Check the value and the parameters.{near_match(str(shown), labels)}"
            )
        open_ended = {
            v for v in values.values() if v.is_Symbol and not whole and not self._has_column(v)
        }
        if all(term.dimension for term in found):  # a symbolic reading is almost never at an end
            found = [
                replace(
                    t,
                    region=tuple(
                        above(c.gap)
                        if c.op == ">="
                        and mentions(c.gap, open_ended)
                        and not mentions(c.gap, self.supports)
                        else c
                        for c in t.region
                    ),
                )
                for t in found
            ]
        self._learn(
            c
            for c in shared_region(found)
            if not mentions(c.gap, self.supports) and not self._has_column(c.gap)
        )
        return found

    def _has_column(self, expr: Expr) -> bool:
        return any(
            self.model.instance.column(e.name) or e.name in self.model.columns
            for e in expr.atoms(Element)
        )

    def _block(self, term: Term) -> None:
        """Add what an eliminated block of vectors leaves."""
        if any(c.truth() is False for c in term.region):
            raise ModelError(
                "a variance, a scale or the degrees of freedom is not positive enough. Check their values."
            )
        self._learn(c for c in term.region if not mentions(c.gap, self.supports))
        self.pieces.append(Piece("likelihood", "", (), [term], None, None))

    def _equations(self) -> None:
        for name, expr, value, length in self.model.equations:
            facts = self.facts(expr.free_symbols)
            if value.is_Symbol and facts.is_integer(expr):
                self.integers.add(value)
            if mentions(expr, self.supports) or value.is_number:
                self.pieces.append(
                    Piece(
                        "equation",
                        name,
                        (value,),
                        [Term(equations=((expr - value, 1),))],
                        length,
                        expr,
                    )
                )

    def _events(self) -> None:
        for event in self.model.events:
            facts = self.facts(event.free_symbols)
            smooth = Facts((), facts.integers | self.atomic, facts.unknowns)
            options = regions(event)
            for c in (c for region in options for c in region if c.op == "=="):
                if pivots(c.gap, smooth) and not c.gap.has(sp.Piecewise, sp.Max, sp.Min):
                    raise ModelError(
                        f"{event} has probability 0, and its posterior depends on how it is "
                        "approached: x - y = 0 and x/y = 1 differ. Observe one such formula instead."
                    )
            if not options:
                raise ImpossibleObservation(
                    "a condition in given is false for these values. Check it."
                )
            if not mentions(event, self.supports) and len(options) == 1 and not varies(event):
                self._learn(options[0])
            else:
                terms = [Term(region=region) for region in options]
                self.pieces.append(
                    Piece("event", str(event), (), terms, self.model.length_of(event), event)
                )

    def _groups(self, length: Expr) -> list[list[Piece]]:
        """The plate's pieces, parted into those that share a hidden element."""
        groups: list[tuple[set[Expr], list[Piece]]] = []
        for piece in [p for p in self.pieces if p.length == length and p.each is None]:
            own = {
                x
                for term in piece.terms
                for x in term.symbols
                if isinstance(x, Element) and x in self.supports
            }
            own |= set(piece.variables) & self.supports.keys()
            tied = [group for group in groups if group[0] & own]
            groups = [group for group in groups if group not in tied]
            groups.append(
                (own.union(*(g[0] for g in tied)), [*(p for g in tied for p in g[1]), piece])
            )
        return [pieces for _, pieces in groups]

    def _plate(self, group: list[Piece], n: Expr) -> None:
        hidden = [x for piece in group if piece.role == "prior" for x in piece.variables]
        seen = {x for x in hidden if any(mentions(e, (x,)) for e in self.model.summaries)}
        hidden = [x for x in hidden if x not in seen]
        symbols = {s for piece in group for term in piece.terms for s in term.symbols}
        facts = self.facts(s for s in symbols if not isinstance(s, Element))
        inner = Joint(
            tuple(Factor(piece.terms) for piece in group),
            tuple(hidden),
            Facts(facts.constraints, facts.integers, hidden),
        )
        done = (
            inner.eliminated()
            if hidden or any(piece.role == "equation" for piece in group)
            else inner
        )
        each = [
            without(t, facts)
            for t in (done.terms if done is not inner else multiplied(p.terms for p in group))
        ]
        each = [
            replace(t, points=(), region=(*t.region, *(equal(x, v) for x, v in t.points)))
            for t in each
        ]
        main = next((piece for piece in reversed(group) if piece.role != "prior"), group[-1])
        table = self.model.tables.get(n) or Table({}, ())
        own = [
            c
            for c in shared_region(each)
            if varies(c.gap) and not mentions(c.gap, facts.unknowns) and not self._has_column(c.gap)
        ]
        known = facts.given(own)
        each = [replace(t, region=tuple(c for c in t.region if c not in own)) for t in each]
        if not seen:
            self._learn(own)
        if n == 0:
            terms: Terms = [Term()]
        elif table.n:
            terms, place = plates.data_product(each, table, known)
            if (
                place is not None
                or not terms
                or any(
                    part.has(sp.zoo, sp.nan) for t in terms for pair in t.powers for part in pair
                )
            ):
                raise ImpossibleObservation(self._impossible(main, place))
        else:
            terms = plates.product_of(each, n, known)
        if seen:
            terms = self._summarised(terms, seen, tuple(own), n, known)
        atomic = frozenset(x for x in facts.unknowns if x in self.atomic or x in self.integers)
        terms = [new for term in terms if (new := _as_points(term, atomic))]
        self._learn(c for c in shared_region(terms) if not mentions(c.gap, self.supports))
        variables = tuple(seen) or main.variables
        merged = Piece(
            "likelihood",
            main.name,
            variables,
            terms,
            n,
            main.source,
            each,
            done.steps,
            tuple(group),
        )
        self.pieces = [p for p in self.pieces if not any(p is q for q in group)] + [merged]
        self.pieces += self._pulled_out(group, each, hidden, table)

    def _impossible(self, piece: Piece, place: int | None) -> str:
        column = self.model.instance.column(piece.name)
        if column is None or place is None:
            return f"the data for {piece.name} are impossible under this model. Check them and the parameters."
        value = column[place]
        shown = (
            list(value)
            if isinstance(value, Column)
            else float(value)
            if value.is_Rational and not value.is_Integer
            else value
        )
        return f"{piece.name}[{place + 1}] = {shown} is impossible: it is outside the support of its distribution. Check the value and the parameters."

    def _summarised(
        self, terms: Terms, seen: set[Expr], support: Region, n: Expr, facts: Facts
    ) -> Terms:
        mine = {e: v for e, v in self.model.summaries.items() if mentions(e, seen)}
        # A summary with no name and no value stands for itself, under a symbol for now.
        masks = {v: sp.Dummy("summary") for v in mine.values() if v.has(Statistic)}
        known = summaries.solved_statistics({e: masks.get(v, v) for e, v in mine.items()}, facts)
        found = None if known is None else summaries.through(terms, known, seen, facts)
        if known is None or found is None:
            raise Insufficient(min(x.name for x in seen))
        self.has_evidence = False
        self.integers |= {v for e, v in mine.items() if v.is_Symbol and facts.is_integer(e)}
        unmask = {mask: v for v, mask in masks.items()}
        region = [c.put(unmask) for c in summaries.inherited(support, known, n, facts)]
        if not found or any(c.truth() is False for c in region):
            shown = ", ".join(f"{e} = {v}" for e, v in mine.items())
            raise ImpossibleObservation(
                f"no data in the support have {shown}. Check the summaries."
            )
        self._learn(region)
        return put_all(found, unmask)

    def _pulled_out(
        self, group: list[Piece], each: Terms, hidden: list[Expr], table: Table
    ) -> list[Piece]:
        """theta[3] given the rest: its own factors, over their integral, which the product holds."""
        found = []
        for k, names in self.model.picked.items():
            if names.isdisjoint(x.name for x in hidden):
                continue
            if len(each) != 1:
                raise Insufficient(min(names))
            symbols = {
                s for term in (*each, *(t for p in group for t in p.terms)) for s in term.symbols
            }
            values = {e: self.model.entry(e, k) for e in symbols if isinstance(e, Element)}
            self.integers |= {values[x] for x in hidden if x in self.integers}
            inverse = Term(tuple((base, -exponent) for base, exponent in each[0].powers))
            for piece in group:
                terms = [
                    replace(
                        t, points=tuple((values.get(x, x), v) for x, v in t.points), dimension=0
                    )
                    for t in put_all(piece.terms, values)
                ]
                if piece.role == "prior":
                    self.supports |= {values[x]: terms for x in piece.variables}
                variables = tuple(values.get(x, x) for x in piece.variables)
                found.append(
                    Piece(piece.role, f"{piece.name}[{k}]", variables, terms, None, piece.source)
                )
            found.append(Piece("correction", "", (), put_all([inverse], values), None, None))
        return found

    @cached_property
    def unknowns(self) -> tuple[Expr, ...]:
        return tuple(x for x in self.supports if not isinstance(x, Element))

    def joint(self, pieces: Iterable[Piece] | None = None) -> Joint:
        facts = Facts(self.constraints, self.integers, self.unknowns)
        factors = (
            Factor([without(term, facts) for term in p.terms])
            for p in (self.pieces if pieces is None else pieces)
        )
        return Joint(tuple(factors), self.unknowns, facts)
