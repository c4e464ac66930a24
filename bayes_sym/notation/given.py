"""What a question is conditioned on: values, symbolic observations, summaries and events."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import sympy as sp
from sympy import Expr

from bayes_sym.algebra import data
from bayes_sym.algebra.atoms import Element, varies
from bayes_sym.algebra.data import Column
from bayes_sym.algebra.matrices import Listed
from bayes_sym.errors import ModelError
from bayes_sym.notation.expressions import Scope, as_event, condition, expression, running_index
from bayes_sym.notation.grammar import Parser, Tree
from bayes_sym.notation.tokens import Token, plain_name, tokens


@dataclass(frozen=True, eq=False)
class Given:
    """`values` and `symbolic` are by name. An observed formula with no value stands for itself."""

    values: Mapping[str, Expr | Column] = field(default_factory=dict)
    symbolic: tuple[str, ...] = ()
    observed: Mapping[Expr, Expr | None] = field(default_factory=dict)
    events: tuple[sp.Basic, ...] = ()
    unread: tuple[str, ...] = ()  # a frame's columns that are no names in the model

    def __bool__(self) -> bool:
        return bool(self.values or self.symbolic or self.observed or self.events)

    def plus(self, other: "Given") -> "Given":
        values = {**self.values, **other.values}
        for name in self.values.keys() & other.values.keys():
            a, b = self.values[name], other.values[name]
            if a is not b and (
                list(a) != list(b) if isinstance(a, Column) and isinstance(b, Column) else a != b
            ):
                raise ModelError(f"{name} is given two different values. Keep one.")
        observed = dict(self.observed)
        for expr, value in other.observed.items():
            if None not in (value, observed.get(expr)) and value != observed[expr]:
                raise ModelError(f"{expr} is given two different values. Keep one.")
            observed[expr] = observed.get(expr) if value is None else value
        symbolic = tuple(
            name for name in dict.fromkeys(self.symbolic + other.symbolic) if name not in values
        )
        events, unread = self.events + other.events, self.unread + other.unread
        return Given(values, symbolic, observed, events, unread)


def parsed(text: str) -> list[Tree]:
    """Comma-separated expressions."""
    found: list[Token] = []
    depth, written = 0, tokens(text)
    for token, after in pairwise(written):
        depth += (token.text in "([{") - (token.text in ")]}") if token.kind == "op" else 0
        if token.kind != "end" or depth:
            found.append(token)
        elif found and after.kind != "end":  # a new line parts conditions, as ; does
            found.append(token._replace(kind="op", text=","))
    parser = Parser([*found, written[-1]])
    trees = parser.listed() if parser.next.kind != "end" else []
    parser.finish()
    return trees


def in_question(tree: Tree, scope: Scope) -> Scope:
    """In a question, a subscript such as the i of z[i] runs along the plate."""
    return replace(scope, index=running_index(tree, scope))


def column(expr: Expr, name: str) -> Any:
    return (
        data.read([column(arg, name) for arg in expr.args], name)
        if isinstance(expr, Listed)
        else expr
    )


def _is_random(expr: Expr, scope: Scope) -> bool:
    return any(s.name.partition("[")[0] in scope.declared for s in expr.free_symbols)


def _is_run_on(product: Tree) -> bool:
    """The 3 n of k = 3 n = 5."""
    first, last = product.parts[0], product.parts[-1]
    is_value = all(part.kind != "name" for part in first.walk())
    return is_value and last.kind in ("name", "index", "call") and last.token.spaced


def _check_index(tree: Tree, expr: Expr, scope: Scope) -> None:
    """To one reader y[i] is one element, and to another it is them all."""
    if scope.index and varies(expr) and (elements := expr.atoms(Element)):
        y = min(element.name for element in elements)
        raise tree.error(
            f"{y}[{scope.index}] may be one element or all of them. Write {y} for the whole plate,"
            f" or {y}[1] for one element."
        )


def _one(tree: Tree, scope: Scope) -> Given:
    if tree.kind == "named":  # inside P(...), k = 3 was read as a named argument
        tree = Tree(
            "compare", tree.token._replace(text="="), (Tree("name", tree.token), tree.parts[0])
        )
    scope, tree = in_question(tree, scope), as_event(tree, scope)
    if tree.kind == "and":
        for link, after in pairwise(tree.parts):
            if link.kind == after.kind == "compare" and link.parts[1] is after.parts[0]:
                middle = link.parts[1]
                if "=" in link.token.text[0] and middle.kind == "*" and _is_run_on(middle):
                    raise middle.parts[-1].error("put a comma before this condition.")
        return from_trees(tree.parts, scope)
    if tree.kind == "if" and tree.parts[0].kind == "compare" and not tree.parts[0].bracketed:
        raise tree.error("put the conditional in brackets, as in y = (1 if x > 0 else 2).")
    if tree.kind not in ("compare", "or", "not"):
        expr = sp.Symbol(tree.token.text) if tree.kind == "name" else expression(tree, scope)
        if not expr.free_symbols:
            raise tree.error("a condition needs a name, as in k = 3. For a list, write y = [1, 2].")
        _check_index(tree, expr, scope)
        return Given(symbolic=(expr.name,)) if expr.is_Symbol else Given(observed={expr: None})
    if tree.kind == "compare" and tree.token.text in ("=", "=="):
        left, right = (expression(side, scope) for side in tree.parts)
        if not left.free_symbols or (_is_random(right, scope) and not _is_random(left, scope)):
            left, right = right, left
        if not _is_random(right, scope) and left.free_symbols:
            has_many = any(s.name in scope.lengths for s in right.free_symbols) and (
                varies(right) or right.is_Symbol
            )
            if not (has_many or isinstance(right, Listed)):
                _check_index(tree, left, scope)
            named = type(left) is sp.Symbol
            return (
                Given({left.name: column(right, left.name)})
                if named
                else Given(observed={left: right})
            )
    return Given(events=(condition(tree, replace(scope, elementwise=True)),))


def from_trees(trees: Iterable[Tree], scope: Scope) -> Given:
    found = Given()
    for tree in trees:
        found = found.plus(_one(tree, scope))
    return found


def key_name(key: Any) -> str:
    """The name that a mapping's key or a keyword stands for: lambda_ is lambda."""
    name = plain_name(str(getattr(key, "name", key)).replace("\ufeff", "").strip())
    return name[:-1] if name in ("lambda_", "is_", "class_", "return_") else name


def from_mapping(values: Mapping[Any, Any], scope: Scope) -> Given:
    found = Given()
    for key, value in values.items():
        name = key_name(key)
        if name.isidentifier():
            found = found.plus(Given({name: data.read(value, name)}))
            continue
        expr, *others = [expression(tree, scope) for tree in parsed(name)] or [sp.Symbol(name)]
        if others or not expr.free_symbols:
            raise ModelError(f"the key {key!r} must be one name or formula. Give each its own key.")
        one = data.listed(data.read(value, name))
        found = found.plus(
            Given({expr.name: one}) if expr.is_Symbol else Given(observed={expr: one})
        )
    return found


def read_given(given: Any, scope: Scope, names: frozenset[str]) -> Given:
    """Any of the forms that `given` takes. Of a data frame, only the model's columns are read."""
    if given is None or isinstance(given, Given):
        return given or Given()
    if isinstance(given, str):
        return from_trees(parsed(given), scope)
    if isinstance(given, Mapping):
        return from_mapping(given, scope)
    if hasattr(type(given), "collect_schema") and hasattr(type(given), "collect"):
        raise ModelError("a lazy frame holds no data yet. Pass frame.collect().")
    if hasattr(given, "columns"):
        used = [c for c in given.columns if key_name(c) in names]
        if not used:
            raise ModelError(
                f"none of the columns {list(given.columns)} is a name in the model. Rename them."
            )
        unread = tuple(key_name(c) for c in given.columns if c not in used)
        return replace(from_mapping({c: given[c] for c in used}, scope), unread=unread)
    if isinstance(given, sp.Symbol):
        return Given(symbolic=(given.name,))
    if isinstance(given, sp.Equality) and given.lhs.is_Symbol and not _is_random(given.rhs, scope):
        return from_mapping({given.lhs: given.rhs}, scope)
    if isinstance(given, sp.logic.boolalg.Boolean):
        return Given(events=(data.plain(given),))
    if not isinstance(given, list | tuple):
        raise ModelError(
            'given must be text such as "k = 3", a mapping such as {"y": data}, or a list of those.'
        )
    found = Given()
    for part in given:
        found = found.plus(read_given(part, scope, names))
    return found
