"""A model's statements: declarations in dependency order, assumptions and shapes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, Index, Pick, varies
from bayes_sym.algebra.properties import PROPERTIES
from bayes_sym.errors import ModelError, near_match
from bayes_sym.families.compound import Derived, Spec, Written, expressions
from bayes_sym.notation.expressions import Scope, condition, expression, running_index
from bayes_sym.notation.grammar import Parser, Tree
from bayes_sym.notation.specs import spec
from bayes_sym.notation.tokens import Token, tokens


class Plate(NamedTuple):
    index: Expr
    length: Expr
    first: Expr = S.One


@dataclass(frozen=True)
class Declaration:
    """`name ~ rule` if the rule is a spec, and `name = rule` if it is an expression."""

    name: str
    rule: Spec | Expr
    plate: Plate | None = None
    line: int | None = None
    column: int | None = None

    @property
    def is_random(self) -> bool:
        return not isinstance(self.rule, sp.Basic)

    @property
    def symbol(self) -> Expr:
        return Element(self.name) if self.plate else sp.Symbol(self.name)

    @cached_property
    def uses(self) -> frozenset[str]:
        parts = [*expressions(self.rule), *(self.plate[1:] if self.plate else ())]
        return frozenset(
            s.name for part in parts for s in part.free_symbols if not isinstance(s, Index)
        )

    def error(self, message: str) -> ModelError:
        return ModelError(message, self.line, self.column)


def stem(name: str) -> str:
    """y for y[3]."""
    return name.partition("[")[0]


@dataclass(frozen=True)
class Program:
    declarations: Mapping[str, Declaration]
    assumptions: tuple[sp.Basic, ...] = ()
    shapes: Mapping[str, tuple[Expr, ...]] = field(default_factory=dict)
    # The names that were never random. A likelihood drops a declaration, but that makes no more.
    constants: frozenset[str] = frozenset()

    @cached_property
    def lengths(self) -> dict[str, Expr]:
        """The length of each plate, and of each constant that runs along one."""
        found = {name: shape[0] for name, shape in self.shapes.items()}
        for d in self.declarations.values():
            if d.plate:
                found[d.name] = d.plate.length
                for expr in expressions(d.rule):
                    for element in expr.atoms(Element) if varies(expr) else ():
                        found.setdefault(element.name, d.plate.length)
                found.pop(d.plate.index.name, None)
        return found

    @cached_property
    def names(self) -> frozenset[str]:
        """Every name in the model."""
        others = [*self.assumptions, *(size for shape in self.shapes.values() for size in shape)]
        used = (name for d in self.declarations.values() for name in (d.name, *d.uses))
        found = {*used, *self.shapes, *(s.name for e in others for s in e.free_symbols)}
        return frozenset(found | {stem(name) for name in found})

    @cached_property
    def scope(self) -> Scope:
        return Scope(frozenset(map(stem, self.declarations)), self.lengths)

    def parents(self, d: Declaration) -> set[str]:
        """The declarations that `d` uses, whole or by component."""
        found = {name if name in self.declarations else stem(name) for name in d.uses}
        return {name for name in found if name in self.declarations and name != d.name}


def _uses_itself(d: Declaration) -> bool:
    def own(rule: object) -> bool:
        if isinstance(rule, Written):
            return any(d.symbol in end.free_symbols for end in (rule.low, rule.high))
        inner = [
            getattr(rule, name) for name in ("inner", "first", "second") if hasattr(rule, name)
        ]
        inner += getattr(rule, "parts", ())
        return (
            any(map(own, inner))
            if inner
            else any(d.symbol in e.free_symbols for e in expressions(rule))
        )

    return own(d.rule)


def assembled(
    declarations: Iterable[Declaration],
    assumptions: Iterable[sp.Basic] = (),
    shapes: Mapping[str, tuple[Expr, ...]] | None = None,
) -> Program:
    """The program with parents before children, after the checks that need no values."""
    found: dict[str, Declaration] = {}
    for d in declarations:
        if d.name in found or d.name in (shapes or {}):
            raise d.error(f"{d.name} is declared twice. Rename or remove one.")
        found[d.name] = d
    program = Program(found, tuple(assumptions), shapes or {})
    for d in found.values():
        if isinstance(d.rule, Derived) and (clash := d.uses & found.keys()):
            raise d.error(
                f"the prior of {d.name} still holds the symbol {min(clash)}, which this model"
                " declares again. Put its value in with subs(), or rename it."
            )
        if _uses_itself(d):
            raise d.error(f"{d.name} depends on itself. Rename one of the two.")
    order: dict[str, Declaration] = {}
    try:
        if any(
            parent not in order
            for d in found.values()
            if order.setdefault(d.name, d)
            for parent in program.parents(d)
        ):
            graph = {name: sorted(program.parents(d)) for name, d in found.items()}
            order = {name: found[name] for name in TopologicalSorter(graph).static_order()}
    except CycleError as error:
        cycle = error.args[1]
        if not any(e.has(Pick) for name in cycle for e in expressions(found[name].rule)):
            raise found[cycle[0]].error(
                f"{' -> '.join(cycle)} is a cycle. No variable may depend on itself; if a prior was"
                " an earlier posterior, put its data in with subs()."
            ) from None
        order = found
    constants = frozenset(map(stem, program.names)) - set(map(stem, found))
    return replace(program, declarations=order, constants=constants)


class _Statement(NamedTuple):
    target: Tree
    sign: Token
    body: Tree
    plate: tuple[Token, Tree, Tree] | None


def _statement(parser: Parser) -> _Statement:
    target = parser.sum()
    if parser.accept("|"):  # `k | theta ~ ...`: the right side already says what it depends on
        while parser.sum() and (parser.accept(",") or parser.accept("=")):
            pass
    sign = parser.accept("~", "=", ":")
    if sign is None:
        raise parser.unexpected("~ or =")
    base = target.parts[0] if target.kind == "index" else target
    if base.kind != "name":
        raise target.error(f"only a name can stand left of {sign.text}. For sigma^2, write sigma2.")
    body, plate = parser.expression(), None
    parser.accept(",")
    if parser.accept("for"):
        index = parser.name()
        if not parser.accept("in", "="):
            raise parser.unexpected("'in'")
        first = parser.sum()
        if not parser.accept("..", ":"):
            raise parser.unexpected("'..', as in 1..n")
        plate = (index, first, parser.sum())
    return _Statement(target, sign, body, plate)


def _declaration(statement: _Statement, scope: Scope, bound: Mapping[str, Spec]) -> Declaration:
    target, sign, body, written = statement
    name, plate = target.token.text, None
    places = target.parts[1:]
    if written:
        index, first, last = written
        if [(p.kind, p.token.text) for p in places] != [("name", index.text)]:
            raise target.error(f"a plate's variable needs its index: write {name}[{index.text}].")
        plate = Plate(Index(index.text), expression(last, scope), expression(first, scope))
        if not plate.first.is_Integer:
            raise first.error("a plate starts at a whole number, usually 1.")
        scope = replace(scope, index=index.text, local={name: Element(name)})
    elif places:
        own = expression(target, scope)
        if not own.is_Symbol:
            raise target.error(
                f"{name}[...] needs a range: end the statement with `for i in 1..n`."
            )
        name = own.name
    rule = spec(body, scope, bound) if sign.text == "~" else expression(body, scope)
    if plate is None and any(varies(e) for e in expressions(rule)):
        raise target.error(
            f"{name} uses an index outside a plate. End the statement with `for i in 1..n`."
        )
    return Declaration(name, rule, plate, target.token.line, target.token.column)


def _is_property(fact: Tree) -> bool:
    return fact.kind == "call" and fact.token.text in PROPERTIES


def _property(fact: Tree, shapes: Mapping[str, tuple[Expr, ...]]) -> sp.Basic:
    """symmetric(A) or definite(A)."""
    word, names = fact.token.text, [p.token.text for p in fact.parts if p.kind == "name"]
    shape = shapes.get(names[0], ()) if len(names) == len(fact.parts) == 1 else ()
    if len(shape) != 2 or shape[0] != shape[1]:
        raise fact.error(f"{word}(A) takes one square matrix. Declare it, as in A: Matrix(d, d).")
    return PROPERTIES[word](sp.Symbol(names[0]))


def parse_model(text: str, bound: Mapping[str, Spec], first_line: int = 1) -> Program:
    """`bound` has the distributions that were passed in by name."""
    parser = Parser(tokens(text, first_line))
    statements, facts = [], []
    while parser.next.text or parser.next.kind != "end":
        if parser.accept("assume"):
            facts += parser.listed()
        elif parser.next.kind != "end":
            statements.append(_statement(parser))
        if parser.next.kind != "end":
            raise parser.unexpected("the end of the statement")
        parser.take()
    sized = [s for s in statements if s.sign.text == ":"]
    statements = [s for s in statements if s.sign.text != ":"]
    scope = Scope(frozenset(s.target.token.text for s in statements) | frozenset(bound))
    shapes = {}
    for target, _, body, _ in sized:
        if body.kind != "call" or len(body.parts) != {"Matrix": 2, "Vector": 1}.get(
            body.token.text
        ):
            raise body.error("after a colon, write Matrix(rows, columns) or Vector(length).")
        shapes[target.token.text] = tuple(expression(part, scope) for part in body.parts)
    lengths = {name: shape[0] for name, shape in shapes.items()}
    for s in statements:
        for part in (s.target, *s.body.walk()) if s.plate else ():
            if (
                s.plate
                and part.kind == "index"
                and [p.token.text for p in part.parts[1:]] == [s.plate[0].text]
            ):
                lengths.setdefault(part.token.text, expression(s.plate[2], scope))
    scope = replace(scope, lengths=lengths)
    declarations = [_declaration(s, scope, bound) for s in statements]
    declared = {d.name for d in declarations}
    used = {name for d in declarations for name in d.uses}
    declarations += [
        Declaration(name, rule) for name, rule in bound.items() if name in used - declared
    ]
    written = {part.token.text for s in statements for part in s.body.walk()}
    if unused := bound.keys() - written - declared:
        raise ModelError(
            f"{min(unused)} is not a name in this model.{near_match(min(unused), written)}"
        )
    if clash := bound.keys() & declared:
        raise ModelError(
            f"{min(clash)} is declared in the text and also passed as a distribution. Keep one."
        )
    properties = [_property(fact, shapes) for fact in facts if _is_property(fact)]
    facts = [fact for fact in facts if not _is_property(fact)]
    for fact in facts:
        if fact.kind not in ("compare", "and", "or", "not"):
            raise fact.error("assume needs a condition, such as a > 1.")
        if random := {p.token.text for p in fact.walk() if p.kind == "name"} & {
            d.name for d in declarations if d.is_random
        }:
            raise fact.error(
                f"assume is for constants, and {min(random)} is random. Use Truncated(...), or put"
                " the condition in given."
            )
    assumptions = [
        condition(fact, replace(scope, elementwise=True, index=running_index(fact, scope)))
        for fact in facts
    ]
    return assembled(declarations, [*assumptions, *properties], shapes)
