"""From a claim's syntax to expressions, with its queries answered and its names resolved."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, Index, varies
from bayes_sym.algebra.data import Column, listed
from bayes_sym.algebra.matrices import MatrixNode, shaped
from bayes_sym.algebra.rational import coefficients
from bayes_sym.errors import ModelError, near_match
from bayes_sym.families.compound import Spec
from bayes_sym.families.record import Law
from bayes_sym.inference.question import Question
from bayes_sym.notation.claim_laws import is_family
from bayes_sym.notation.claim_names import ESTIMATES, Queries, definition, names_in
from bayes_sym.notation.claim_results import Claim
from bayes_sym.notation.expressions import Scope, condition, expression
from bayes_sym.notation.given import Given, from_trees, in_question
from bayes_sym.notation.grammar import Tree
from bayes_sym.notation.latex_names import Vocabulary, other_case
from bayes_sym.notation.program import Program, stem
from bayes_sym.notation.queries import HEADS, Query, one_or_list, query_of
from bayes_sym.notation.specs import spec
from bayes_sym.numeric.nodes import Opaque
from bayes_sym.numeric.substitution import conditional, put
from bayes_sym.render.text import text
from bayes_sym.verify import integrals
from bayes_sym.verify.functions import function
from bayes_sym.verify.queries import Asked, as_density


def _is_value(proviso: Tree, program: Program) -> bool:
    """Does it give a number to one of the model's names?"""
    is_equation = proviso.kind == "compare" and proviso.token.text in ("=", "==")
    found = definition(*proviso.parts) if is_equation else None
    return found is not None and found[0].token.text in program.names and not names_in(found[1])


def _check_point(tree: Tree, target: Expr, program: Program) -> None:
    """To one reader p(k + 1) is the mass of k at k + 1, and to another that of k + 1."""
    if varies(target):
        raise tree.error("this is the density of a whole plate, so it stands in no sum or product.")
    variables = [x for x in target.free_symbols if stem(x.name) in program.scope.declared]
    if len(variables) == 1 and (target.is_Add or target.is_Mul):
        x, head, line = variables[0], tree.token.text, coefficients(target, variables[0])
        if line and len(line) == 2:
            raise tree.error(
                f"this may be the density of {x} at {text(target)}, or that of {text(target)}."
                f" Write {head}({x} = {text(target)}) or {head}({text(target)} = t)."
            )


class Reader:
    """Reads the parts of one claim. `asked` gathers its queries as they are met."""

    def __init__(self, program: Program, given: Given, claim: Claim) -> None:
        self.program, self.claim = program, claim
        self.definitions, self.queries = claim.definitions, Queries(program, claim.definitions)
        self.asked: dict[Tree, Asked] = {}
        self._open: list[str] = []
        self.givens = [proviso for proviso in claim.provisos if _is_value(proviso, program)]
        self.conditions = [proviso for proviso in claim.provisos if proviso not in self.givens]
        self.scope = replace(program.scope, extra=self._valued)
        self.shown_scope = replace(program.scope, extra=self._named)
        self.given = given.plus(from_trees(self.givens, program.scope))

    def _query(self, tree: Tree, scope: Scope) -> Query | None:
        names = self.program.names
        inner = replace(scope, extra=self._in_query)
        if tree.kind == "subject":
            given = tree.parts[-1].parts if tree.parts[-1].kind == "given" else ()
            targets = [expression(part, inner) for part in tree.parts if part.kind != "given"]
            return Query("distribution", one_or_list(targets), from_trees(given, inner))
        if not self.queries.is_query(tree):
            return None
        places = (
            part.parts[1:] for part in tree.walk() if part.kind == "index" and part is not tree
        )
        if scope.index and scope.index in names_in(*(place for own in places for place in own)):
            raise tree.error(
                "a query about each element of a plate cannot stand in a sum or a product. Ask"
                " about the whole plate, as in p(y | theta)."
            )
        query = self._estimate(tree) if tree.kind == "name" else query_of(tree, inner, names)
        if query and query.kind == "pdf" and query.args == (query.target,):
            _check_point(tree, query.target, self.program)
        return query

    def _estimate(self, tree: Tree) -> Query | None:
        """thetahat_MAP, given what the model ends in, unless the claim says what is given."""
        head, _, rule = tree.token.text.rpartition("_")
        declared = self.program.scope.declared
        name = head.removesuffix("hat").rstrip("_")
        name = name if name in declared else other_case(name)
        if name not in declared:
            return None
        used = {
            stem(n)
            for d in self.program.declarations.values()
            for n in d.uses
            if stem(n) != stem(d.name)
        }
        ends = declared - used
        seen = not declared.isdisjoint((*self.given.values, *self.given.symbolic))
        if not seen and (len(ends) != 1 or name in ends):
            raise tree.error(f"say what is observed, as in {rule.upper()}[{name} | y].")
        given = Given() if seen else Given(symbolic=tuple(ends))
        return Query(ESTIMATES[rule.upper()], sp.Symbol(name), given)

    @cached_property
    def _has_cases(self) -> bool:
        """May the claim say where a plate's density is zero, by a case or by a condition?"""
        pending = [*self.claim.sides, *self.definitions.values()]
        for tree in pending:
            pending += () if self.queries.is_query(tree) else tree.parts
        is_bounded = not names_in(*self.conditions).isdisjoint(self.program.lengths)
        return is_bounded or any(tree.kind == "compare" for tree in pending)

    def ask(self, tree: Tree, scope: Scope) -> Asked | None:
        """The query that a tree is, if it is one."""
        if tree.kind not in ("subject", "name", "call", "index"):
            return None
        if tree in self.asked and not scope.local:
            return self.asked[tree]
        query = self._query(tree, scope)
        if query is None:
            return None
        if tree not in self.asked or self.asked[tree].query[:2] != query[:2] or scope.local:
            given = self._outside(scope)
            query = as_density(self.program, given, query)
            self.asked[tree] = Asked(self.program, given, query, self._has_cases)
        return self.asked[tree]

    def _outside(self, scope: Scope) -> Given:
        """What a query is given. The variable of an integral or a derivative has no value yet."""
        given = self.given
        bound = [name for name in given.values if name in scope.local]
        values = {name: value for name, value in given.values.items() if name not in bound}
        seen = (name for name in bound if name in scope.declared)
        return replace(given, values=values, symbolic=(*given.symbolic, *seen))

    def _defined(self, tree: Tree, scope: Scope) -> Expr:
        name = tree.token.text
        if name in self._open:
            raise tree.error(f"{name} is defined through itself. Rename one of the two.")
        self._open.append(name)
        try:
            return expression(self.definitions[name], scope)
        finally:
            self._open.pop()

    def _name(self, tree: Tree, scope: Scope) -> Expr | None:
        name = tree.token.text
        if name in self.program.names or name in scope.local or name in self.definitions:
            return None
        answers = (asked.answer for asked in self.asked.values())
        if name == "gamma" and any(isinstance(a, Expr) and a.has(S.EulerGamma) for a in answers):
            return S.EulerGamma  # as LaTeX prints it
        return {"e": S.Exp1, "nan": S.NaN, "EulerGamma": S.EulerGamma}.get(name)

    def _call(self, tree: Tree, scope: Scope) -> Expr | None:
        name = tree.token.text
        if is_family(tree, self.queries):
            raise tree.error(
                f"{name} is a distribution, which cannot stand inside a formula. Write x ~"
                f" {name}(...), or write its density out. The Beta function is B(a, b)."
            )
        if tree.parts and tree.parts[-1].kind == "given":
            raise tree.error(f"{name} is not a query. Use one of {', '.join(HEADS)}.")
        if tree.kind != "call" or (name in self.program.names and len(tree.parts) == 1):
            return None
        if name == "diff":
            declared = self.program.declarations.values()
            rules = {d.symbol: d.rule for d in declared if isinstance(d.rule, Expr)}
            return integrals.derivative(tree, scope, rules)
        found = function(tree, scope)
        return integrals.operator(tree, scope) if found is None else found

    def _check_real(self, tree: Tree, scope: Scope) -> None:
        """In an exponent, an i that is nothing else is the imaginary unit."""
        head = tree.parts[0] if tree.kind == "^" else tree
        if (tree.kind, head.token.text) not in (("^", "e"), ("call", "exp")):
            return
        is_known = "i" in (*self.program.names, *scope.local, *self.definitions, scope.index)
        is_indexed = any(part.kind == "index" for part in tree.walk())
        if "i" in names_in(tree) and not (is_known or is_indexed):
            raise tree.error("complex numbers are not read. For a real i, use another letter.")

    def _special(self, tree: Tree, scope: Scope) -> Expr | None:
        self._check_real(tree, scope)
        if tree.kind == "if":  # as in a model, but a branch may be nan
            first, second = (
                S.NaN
                if part.kind == "name" and part.token.text == "nan"
                else expression(part, scope)
                for part in tree.parts[::2]
            )
            return conditional([(first, condition(tree.parts[1], scope)), (second, sp.true)])
        if tree.kind == "name":
            return self._name(tree, scope)
        return self._call(tree, scope) if tree.kind in ("call", "index") else None

    def _valued(self, tree: Tree, scope: Scope) -> Expr | None:
        name = tree.token.text
        if tree.kind == "name" and name in self.definitions and name not in scope.local:
            return self._defined(tree, scope)
        if asked := self.ask(tree, scope):
            return asked.answer
        return self._special(tree, scope)

    def _in_query(self, tree: Tree, scope: Scope) -> Expr | None:
        """A density at its own random variable is almost never 0, so its log has a mean."""
        value, asked = self._valued(tree, scope), self.asked.get(tree)
        if not (asked and isinstance(value, sp.Piecewise) and asked.query.kind == "pdf"):
            return value
        _, target, given, args = asked.query
        live = {branch for branch, _ in value.args} - {S.Zero}
        is_own = args == (target,) and not (given.values or given.observed or given.events)
        return live.pop() if is_own and len(live) == 1 else value

    def _named(self, tree: Tree, scope: Scope) -> Expr | None:
        if asked := self.asked.get(tree):
            return sp.Symbol(text(asked.quantity))
        if tree.kind == "name" and tree.token.text not in scope.local:
            value = sp.Symbol(tree.token.text + "'")
            for other in self.asked.values():
                if value in other.letters:
                    return other.letters[value]
        if tree.kind == "call" and tree.token.text == "diff":
            return sp.Function("diff")(*(expression(part, scope) for part in tree.parts))
        return self._special(tree, scope)

    def shown(self, tree: Tree) -> str:
        """A part of the claim as it was understood, with the queries by name."""
        if tree.kind in ("compare", "or", "not"):
            return text(condition(tree, in_question(tree, self.shown_scope)))
        return text(expression(tree, self.shown_scope))

    def law(self, tree: Tree, shown: bool = False) -> Spec:
        return spec(tree, self.shown_scope if shown else self.scope, {})

    def _known_names(self) -> set[str]:
        known = {*self.program.names, *self.definitions, "pi", "oo", "inf"}
        for tree in self.asked:
            known |= {name.rstrip("'") for part in tree.parts for name in names_in(part)} - {
                tree.token.text if tree.kind == "index" else ""
            }
        return known

    def check_names(self, tree: Tree, value: Expr) -> None:
        """Refuse a name that neither the model nor a query has: it is a slip of the pen."""
        free = {stem(s.name) for s in value.free_symbols if not isinstance(s, Index)}
        # In an identity any name may stand, but not alone and on one side only.
        others = names_in(*(other for other in self.claim.trees if other is not tree))
        is_lone = definition(tree, tree) is not None and others.isdisjoint(free)
        is_about_model = self.asked or not free.isdisjoint(self.program.scope.declared)
        unknown = free - self._known_names() if is_about_model or is_lone else set()
        plates = {s.name for s in value.free_symbols if type(s) is sp.Symbol} & Vocabulary.of(
            self.program
        ).with_entries
        if not unknown and not plates:
            return
        name = min(unknown or plates)
        trees = [part for own in (tree, *self.definitions.values()) for part in own.walk()]
        place = next((part for part in trees if part.token.text == name), tree)
        if not unknown:
            raise place.error(
                f"{name} has many values. Write sum({name}), mean({name}) or {name}[1]."
            )
        hint = near_match(name, self.program.names) or f" Define it with `where {name} = ...`."
        raise place.error(f"{name} is not a name in this model.{hint}")

    def check_bare_events(self) -> None:
        """P(D) is the mass function of D. Beside a figure or an event, it may mean P(D = 1)."""
        inside = {part for tree in self.asked for part in tree.walk()}
        written = (part for tree in self.claim.trees for part in tree.walk() if part not in inside)
        named = {part.token.text for part in written} | self.given.values.keys()
        has_figure = any(inside.isdisjoint(side.walk()) for side in self.claim.sides)
        if not (has_figure or any(a.query.kind == "prob" for a in self.asked.values())):
            return
        for tree, asked in self.asked.items():
            kind, x, _, args = asked.query
            law = getattr(self.program.declarations.get(str(x)), "rule", None)
            is_bare = tree.token.text in ("P", "Pr") and kind == "pdf" and args == (x,)
            is_yes_or_no = isinstance(law, Law) and law.family.name == "Bernoulli"
            if (
                is_bare
                and is_yes_or_no
                and x.name not in named
                and x.name not in self.program.lengths
            ):
                raise tree.error(
                    f"this may be the mass function of {x}, or the chance that {x} is 1. Write"
                    f" p({x}), or {x} = 1, and the same after the bar."
                )

    @cached_property
    def _used(self) -> set[Expr]:
        """The symbols that are still open in some query."""
        answers = [asked.answer for asked in self.asked.values()]
        found = {s for a in answers if isinstance(a, sp.Basic) for s in a.free_symbols}
        found |= {x for asked in self.asked.values() for x in asked.points}
        return found | {sp.Symbol(name) for a in self.asked.values() for name in a.observed}

    @cached_property
    def _everywhere(self) -> Given:
        """What the claim is given, and the values on which all of its queries agree."""
        givens = [asked.query.given for asked in self.asked.values()]
        found, used = self.given, {stem(s.name) for s in self._used}
        for name in {name for given in givens for name in given.values} - used:
            own = [given.values[name] for given in givens if name in given.values]
            if len({listed(value) for value in own}) == 1:
                found = found.plus(Given({name: own[0]}))
        for expr in {expr for given in givens for expr in given.observed}:
            values = {given.observed[expr] for given in givens if expr in given.observed}
            if len(values) == 1 and expr.free_symbols.isdisjoint(self._used & expr.atoms(Element)):
                found = found.plus(Given(observed={expr: values.pop()}))
        return found

    def check_shared_values(self, tree: Tree, value: Expr) -> None:
        """A bound in m beside a query at m = 1 may be meant at that m, or at every m."""
        shared = self._everywhere.values.keys() - self.given.values.keys()
        if names := sorted(shared & {s.name for s in value.free_symbols}):
            raise tree.error(
                f"{names[0]} has a value in the query only. Give it with `where` to hold here too,"
                " or use another letter."
            )

    def _derived(self, exprs: list[Expr]) -> Iterator[tuple[Expr, Expr]]:
        """The derived quantities to write out: all but those that a query takes as they stand."""
        symbols = {s for expr in exprs for s in expr.free_symbols}
        parts = {s for s in symbols - self._used if stem(s.name) in self.program.scope.declared}
        parts |= {s for s in symbols if isinstance(s, Element)}
        for name, d in reversed(list(self.program.declarations.items())):
            if not isinstance(d.rule, Expr) or name in self._everywhere.values:
                continue
            if sp.Symbol(name) not in self._used or d.rule.free_symbols & parts:
                yield d.symbol, d.rule

    def resolver(self, exprs: list[Expr]) -> Callable[[Any], Any]:
        """A function that puts in what is given, once all of the claim's `exprs` have been read."""
        program, given = self.program, self._everywhere
        derived = list(self._derived(exprs))
        names = program.names.difference(*(asked.thresholds for asked in self.asked.values()))
        own = {n: v for n, v in given.values.items() if stem(n) in names}
        others = {sp.Symbol(n): listed(v) for n, v in given.values.items() if n not in own}
        data = Question(program, Given(own, (), given.observed), S.Zero)
        wholes = {sp.Symbol(n): v for n, v in own.items() if isinstance(v, Column)}
        for asked in self.asked.values():
            wholes = asked.wholes | wholes

        def resolved(expr: Any) -> Any:
            for symbol, rule in derived:
                expr = put(expr, {symbol: rule})
            expr = put(expr, others)
            if own or any(value is not None for value in given.observed.values()):
                expr = data.value_of(expr)
            used = {
                x: shaped(listed(value), {}) if isinstance(value, Column) else value
                for x, value in wholes.items()
                if x in expr.free_symbols
            }
            if not used and not expr.has(MatrixNode):
                return expr
            for part in expr.atoms(Opaque, sp.Piecewise):
                if part.has(MatrixNode, *used):
                    raise ModelError(
                        "an integral or a condition holds a vector. Use its components."
                    )
            return shaped(expr, used)

        return resolved
