"""Which clauses of a claim are results to be checked, which define names, and which are conditions.

A result that is taken for a condition is never checked, and narrows what the others are checked on.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from bayes_sym.notation.claim_laws import with_laws
from bayes_sym.notation.claim_names import Queries, definition, names_in, with_model_names
from bayes_sym.notation.claims import (
    DISTRIBUTED,
    EQUAL,
    PROPORTIONAL,
    ROUNDED,
    Clause,
    read_clauses,
)
from bayes_sym.notation.grammar import Tree
from bayes_sym.notation.latex_names import Vocabulary
from bayes_sym.notation.program import Program
from bayes_sym.notation.tokens import Token

_CONSTANTS = frozenset(("pi", "e", "oo", "inf"))
_SUMMARIES = ("sum", "mean", "prod", "max", "min", "var", "sd", "abs")


class Claim(NamedTuple):
    """One result: `sides[0] relations[0] sides[1] ...`. For `subject ~ law` the one relation is ~.

    `definitions` has the formula of each name of its own. `provisos` are values and conditions.
    """

    sides: tuple[Tree, ...]
    relations: tuple[Token, ...]
    definitions: Mapping[str, Tree]
    provisos: tuple[Tree, ...]
    is_latex: bool
    text: str  # of the whole claim, in one line

    @property
    def trees(self) -> tuple[Tree, ...]:
        return (*self.sides, *self.definitions.values(), *self.provisos)


def _conjuncts(tree: Tree) -> list[Tree]:
    return [c for part in tree.parts for c in _conjuncts(part)] if tree.kind == "and" else [tree]


def _is_plain(tree: Tree, in_product: bool = False) -> bool:
    """Is it as simple as what a condition fixes: a + b, n*p, a/(a + b), sum(y)?"""
    if tree.kind == "call":
        is_along_plate = any(part.kind == "index" for part in tree.walk())
        return tree.token.text in _SUMMARIES and (len(tree.parts) == 1 or is_along_plate)
    if tree.kind == "+" and in_product:
        return False
    in_product = tree.kind in ("*", "^", "@") or (in_product and tree.kind != "invert")
    return all(_is_plain(part, in_product) for part in tree.parts)


@dataclass
class _Sorter:
    program: Program
    queries: Queries
    definitions: dict[str, Tree] = field(default_factory=dict)
    # The definitions that no `where` introduces, and that a result must therefore use.
    doubtful: list[Tree] = field(default_factory=list)
    shown: set[str] = field(default_factory=set)  # names that a chain opens with

    def _is_new(self, name: Tree) -> bool:
        return name.token.text not in self.program.names and not self.queries.is_query(name)

    def defined_by(self, left: Tree, right: Tree) -> tuple[Tree, Tree] | None:
        found = definition(left, right)
        return found if found and self._is_new(found[0]) else None

    def _define(self, name: Tree, formula: Tree) -> None:
        if self.definitions.setdefault(name.token.text, formula) is not formula:
            raise name.error(f"{name.token.text} is defined twice. Keep one.")

    def _is_result(self, left: Tree, sign: Token, right: Tree, is_introduced: bool) -> bool:
        asks = any(self.queries.within(left, right))
        if sign.text != EQUAL:
            is_order = sign.text not in (ROUNDED, PROPORTIONAL, DISTRIBUTED)
            return not is_order or (asks and not is_introduced)
        has_formula = bool(names_in(right) - _CONSTANTS)
        if left.kind == "name" and not self.queries.is_query(left):
            own = self.program.declarations.get(left.token.text)
            is_derived = own is not None and not own.is_random
            return asks and not is_introduced or is_derived and has_formula and right.kind != "name"
        # "where E[x] = 1/2" fixes a constant, and "where E[x] = a/(a + b)" reminds of a fact.
        shared = names_in(left) & names_in(right) & self.program.lengths.keys()
        is_statement = asks or bool(shared) or not _is_plain(left) or not names_in(left)
        return is_statement and (has_formula or not is_introduced)

    def sorted(self, clause: Clause, is_first: bool) -> Iterator[Clause | Tree]:
        """Its results as clauses, and its values and conditions as trees."""
        if not clause.relations:
            yield from _conjuncts(clause.sides[0])
        links = list(zip(pairwise(clause.sides), clause.relations, strict=False))
        for k, ((left, right), sign) in enumerate(links):
            found = self.defined_by(left, right) if sign.text == EQUAL else None
            if not found and sign.text == EQUAL and clause.is_introduced and right.kind == "name":
                found = self.defined_by(right, left)  # where E[x] = m
            if found and (k == 0 or not is_first):
                self._define(*found)
                self.doubtful += [found[0]] * (len(links) == 1 and not clause.is_introduced)
                self.shown |= {found[0].token.text} if len(links) > 1 else set()
                continue
            restates = k > 0 and sign.text == EQUAL and left.kind != "name" and bool(self.shown)
            if is_first or restates or self._is_result(left, sign, right, clause.is_introduced):
                yield Clause(clause.sides[k:], clause.relations[k:])
                return
            yield Tree("compare", sign, (left, right))

    def opens_with_definition(self, clauses: list[Clause]) -> bool:
        """As in `m = E[x] = a/b`, or where a row that names u comes before the rows that use it."""
        first, others = clauses[0], [side for c in clauses[1:] for side in c.sides]
        found = self.defined_by(*first.sides[:2]) if first.relations[0].text == EQUAL else None
        if found is None or (name := found[0].token.text) in names_in(*first.sides[1:]):
            return False
        heads = (self.defined_by(*c.sides[:2]) for c in clauses[1:] if c.relations)
        if any(head and head[0].token.text == name for head in heads):
            return False
        if len(first.relations) > 1:
            return any(self.queries.within(*first.sides[1:]))
        return name in names_in(*others) and any(self.queries.within(*others))

    def used_by(self, *trees: Tree) -> dict[str, Tree]:
        """The definitions that these need."""
        names: set[str] = set()
        pending = list(trees)
        while pending:
            new = {part.token.text for part in pending.pop().walk()} & self.definitions.keys()
            pending += (self.definitions[name] for name in new - names)
            names |= new
        return {name: formula for name, formula in self.definitions.items() if name in names}


def _check_ranges(provisos: list[Tree]) -> None:
    """Books write 0 < s, t < 1 for two variables in one range, and for two separate bounds."""
    for first, second in pairwise(provisos):
        signs = {tree.token.text[0] for tree in (first, second)}
        if signs not in ({"<"}, {">"}) or len(first.parts + second.parts) != 4:
            continue
        low, s, t, high = *first.parts, *second.parts
        elsewhere = names_in(low, high, *(p for p in provisos if p not in (first, second)))
        names = {s.token.text, t.token.text}
        is_pair = s.kind == t.kind == "name" and len(names) == 2 and not names_in(low, high)
        if is_pair and names.isdisjoint(elsewhere):
            raise second.error(
                f"these bounds may be for both {s.token.text} and {t.token.text}, or one for each."
                " Give each its own range, or start each bound with its name."
            )


def read_claims(text: str, program: Program, first_line: int = 1) -> list[Claim]:
    """The results of a claim. A condition holds for those since the last condition before them.

    >>> from bayes_sym.notation.program import parse_model
    >>> model = parse_model("x ~ Pareto(1, a)", {})
    >>> found = read_claims("E[x] = a/(a - 1), a > 1, Var[x] = oo, a < 2, a > 1", model)
    >>> [len(claim.provisos) for claim in found]
    [1, 2]
    """
    clauses, is_latex = read_clauses(text, Vocabulary.of(program), first_line)
    clauses = with_model_names(clauses, program)
    heads = {clause.sides[0].token.text for clause in clauses if clause.sides[0].kind == "name"}
    sorter = _Sorter(program, Queries(program, heads))
    parts: list[Clause | Tree] = [] if sorter.opens_with_definition(clauses) else [clauses.pop(0)]
    for k, clause in enumerate(clauses, len(parts)):
        parts += sorter.sorted(clause, k == 0)
    groups: list[tuple[list[Clause], list[Tree]]] = [([], [])]
    for part in parts:
        if isinstance(part, Tree):
            if part.kind not in ("compare", "or", "not"):
                raise part.error("expected a definition such as c = n/2, or a condition.")
            groups[-1][1].append(part)
        elif all(groups[-1]):
            groups.append((with_laws(part, sorter.queries), []))
        else:
            groups[-1][0].extend(with_laws(part, sorter.queries))
    for _, provisos in groups:
        _check_ranges(provisos)
    written = is_latex, " ".join(text.split())
    claims = [
        Claim(r.sides, r.relations, sorter.used_by(*r.sides, *provisos), (*provisos,), *written)
        for results, provisos in groups
        for r in results
    ]
    for name in sorter.doubtful:
        if not any(name.token.text in claim.definitions for claim in claims):
            raise name.error(
                f"{name.token.text} is not a name in this model, and no result uses it. To have it"
                " checked, write what it stands for, such as Var[x]."
            )
    return claims
