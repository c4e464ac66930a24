"""A model's statements: declarations in dependency order, assumptions and shapes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, Index, Label, Pick, varies
from bayes_sym.algebra.properties import PROPERTIES
from bayes_sym.errors import ModelError, near_match
from bayes_sym.families.compound import (
    Choice,
    Derived,
    Mixture,
    Spec,
    Truncated,
    Written,
    expressions,
    transformed,
)
from bayes_sym.families.record import Law
from bayes_sym.notation.expressions import Scope, condition, expression, running_index
from bayes_sym.notation.grammar import Parser, Tree
from bayes_sym.notation.labels import Labels
from bayes_sym.notation.names import place_of
from bayes_sym.notation.names import stem as stem
from bayes_sym.notation.specs import spec
from bayes_sym.notation.tokens import Token, tokens
from bayes_sym.numeric.substitution import put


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
        numbers = frozenset(
            name
            for name, d in self.declarations.items()
            if isinstance(d.rule, Law) and not _may_be_binary(d.rule)
        )
        return Scope(frozenset(map(stem, self.declarations)), self.lengths, numbers=numbers)

    @cached_property
    def has_labels(self) -> bool:
        return any(e.has(Label) for d in self.declarations.values() for e in expressions(d.rule))

    def parents(self, d: Declaration) -> set[str]:
        """The declarations that `d` uses, whole or by component."""
        found = {name if name in self.declarations else stem(name) for name in d.uses}
        return {name for name in found if name in self.declarations and name != d.name}


# The variable of a written density that was made apart from the model, until it has a name there.
OWN = sp.Symbol("(own variable)")


def _named(d: Declaration) -> Declaration:
    if OWN.name not in d.uses:
        return d
    return replace(d, rule=transformed(d.rule, lambda e: put(e, {OWN: d.symbol})))


def _may_be_binary(law: Law) -> bool:
    """Might it take only 0 and 1?"""
    largest = {"Bernoulli": S.One, "Binomial": law.args[0], "DiscreteUniform": law.args[-1]}
    return bool(largest.get(law.family.name) == 1)


def _check_elements(declarations: Mapping[str, Declaration]) -> None:
    """An element with a statement of its own is no part of a plate or a vector."""
    for name, d in declarations.items():
        if name == stem(name) or (whole := declarations.get(stem(name))) is None:
            continue
        k, plate = place_of(name)[0], whole.plate
        if plate is None or (k >= plate.first and plate.length.is_Integer and k <= plate.length):
            raise d.error(
                f"{name} is declared twice: here, and as a part of {whole.name}. Leave it out of"
                " the range, as in `for i in 2..n`, or rename it."
            )
        if k >= plate.first:
            raise d.error(
                f"{name} is not before the plate {whole.name}, so it may be declared twice, and"
                f" sum({whole.name}) would miss it. Give it a name of its own."
            )


def _with_own_letter(d: Declaration, declared: frozenset[str]) -> Declaration:
    """A density that does not hold its variable would be flat, whatever its formula."""

    def changed(rule: Spec | Expr) -> Spec | Expr:
        if isinstance(rule, Truncated):
            return replace(rule, inner=changed(rule.inner))
        if isinstance(rule, Mixture):
            return replace(rule, parts=tuple(map(changed, rule.parts)))
        if isinstance(rule, Choice):
            return replace(rule, first=changed(rule.first), second=changed(rule.second))
        if not isinstance(rule, Written) or d.symbol in rule.expr.free_symbols:
            return rule
        others = rule.expr.free_symbols - rule.low.free_symbols - rule.high.free_symbols
        free = [s for s in others if stem(s.name) not in declared]
        if alike := [s for s in free if s.name.lower() == d.name.lower()]:
            return replace(rule, expr=put(rule.expr, {alike[0]: d.symbol}))  # X has density f(x)
        if stray := sorted(others if rule.normalize else free, key=str):
            raise d.error(
                f"the formula for {d.name} is in {stray[0]}, and does not hold {d.name}. Write it"
                f" in {d.name}, or write 1 for a flat one."
            )
        return rule

    return replace(d, rule=changed(d.rule))


def as_written(declarations: Iterable[Declaration]) -> list[Declaration]:
    """A user's declarations, after the checks that the engine's own need not pass."""
    found = list(map(_named, declarations))
    declared = frozenset(stem(d.name) for d in found)
    found = [_with_own_letter(d, declared) for d in found]
    _check_elements({d.name: d for d in found})
    if any(e.has(Label) for d in found for e in expressions(d.rule)):
        labels = Labels({d.name: d.rule for d in found}, {})
        for d in found:
            try:
                labels.check_rule(d.rule)
            except ModelError as error:
                raise d.error(str(error)) from None
    return found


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
    letters: tuple[tuple[Tree, Tree], ...]  # (theta, Theta) in `K | Theta = theta ~ ...`


def _statement(parser: Parser) -> _Statement:
    target = parser.sum()
    letters = []
    # In `k | theta ~ ...` the right side already says what it depends on.
    more = parser.accept("|")
    while more:
        parent = parser.sum()
        if parser.accept("="):
            letters.append((parser.sum(), parent))
        more = parser.accept(",")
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
    return _Statement(target, sign, body, plate, tuple(letters))


def _declaration(statement: _Statement, scope: Scope, bound: Mapping[str, Spec]) -> Declaration:
    target, sign, body, written, letters = statement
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
    for letter, parent in letters:
        own = letter.token.text
        if letter.kind != "name" or (own in scope.declared and own != parent.token.text):
            raise letter.error(
                f"this gives {name} for one value only. Give it for all in one statement, as in"
                " A if h == 1 else B."
            )
        scope = replace(scope, local={**scope.local, own: expression(parent, scope)})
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
    for target, _, body, *_ in sized:
        if target.token.text in shapes:
            raise target.error(f"{target.token.text} is given a shape twice. Keep one.")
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
    return assembled(as_written(declarations), [*assumptions, *properties], shapes)
