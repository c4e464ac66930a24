"""Syntax trees to SymPy expressions and conditions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra import atoms, matrices
from bayes_sym.algebra.atoms import Element, Index, Label, Pick
from bayes_sym.algebra.data import label
from bayes_sym.errors import TooComplex, near_match
from bayes_sym.notation.functions import FUNCTIONS
from bayes_sym.notation.grammar import Tree
from bayes_sym.numeric import build
from bayes_sym.numeric.evaluate import evaluate
from bayes_sym.numeric.precision import Indistinct, mp
from bayes_sym.numeric.substitution import (
    compare,
    conditional,
    extreme,
    joined,
    negation,
)

MAX_DIGITS = 3000  # of a number as written, and of its exponent of ten
_MAX_BITS = 10**13  # of a number as computed, such as 0.3^(10^9)

_STATISTICS = {
    kind.word: kind
    for kind in (atoms.Total, atoms.Mean, atoms.Product, atoms.Largest, atoms.Smallest)
}
_CONSTANTS: dict[str, Expr] = {
    "pi": sp.pi,
    **dict.fromkeys(("oo", "inf", "Inf", "INF", "infinity", "Infinity", "infty"), sp.oo),
    **dict.fromkeys(("True", "TRUE", "true"), S.One),
    **dict.fromkeys(("False", "FALSE", "false"), S.Zero),
}
_MISSING = ("na", "n/a", "nat", "none", "null", "nil", "missing")
_CONDITIONS = ("compare", "and", "or", "not")


@dataclass(frozen=True)
class Scope:
    """What the names mean where an expression stands.

    `lengths` has each name that runs along a plate. `index` is the running index, if there is one;
    with `elementwise`, a plate's bare name is its element. `extra` reads what only claims have.
    """

    declared: frozenset[str] = frozenset()
    lengths: Mapping[str, Expr] = field(default_factory=dict)
    index: str | None = None
    elementwise: bool = False
    local: Mapping[str, Expr] = field(default_factory=dict)
    extra: Callable[[Tree, "Scope"], Expr | None] | None = None
    numbers: frozenset[str] = frozenset()  # the variables that are known to be no yes or no


def _number(tree: Tree) -> Expr:
    text = tree.token.text
    exponent = text.lower().partition("e")[2]
    if len(text) > MAX_DIGITS or (exponent and abs(int(exponent)) > MAX_DIGITS):
        raise TooComplex(
            f"line {tree.token.line}: a number is written with more than {MAX_DIGITS} digits."
            " Rescale it."
        )
    return sp.Rational(*Fraction(text).as_integer_ratio())


def _name(tree: Tree, scope: Scope) -> Expr:
    name = tree.token.text
    if name in scope.local:
        return scope.local[name]
    if name == scope.index:
        return Index(name)
    if scope.elementwise and name in scope.lengths:
        return Element(name)
    if name in scope.declared:
        return sp.Symbol(name)
    if name in ("nan", "NaN", "NAN"):
        raise tree.error(f"{name} marks a missing value. Remove it.")
    return _CONSTANTS[name] if name in _CONSTANTS else sp.Symbol(name)


def is_missing_mark(value: Expr) -> bool:
    """A name, or the quotient N/A, that programs write for a missing value."""
    return not isinstance(value, Label) and str(value).lower() in _MISSING


def _bounded(tree: Tree, value: Expr) -> Expr:
    if value.is_number and value.args and not value.has(sp.Integral):
        try:
            number = evaluate(value, 10)
        except Indistinct:  # near 0, which is no fault in a part of a formula
            return value
        if mp.isnan(number):
            raise tree.error("this is not a real number. Check its arguments.")
        if number and abs(mp.mag(number)) > _MAX_BITS:
            raise TooComplex(
                f"line {tree.token.line}: a number is too large or small to work with. Rescale it."
            )
    return value


def _index(tree: Tree, scope: Scope) -> Expr:
    base, *subscripts = tree.parts
    if not subscripts:
        raise tree.error("the brackets hold no index. Add one.")
    places = [expression(part, scope) for part in subscripts]
    if base.kind == "dict":
        keys = [
            (expression(key, scope), expression(value, scope))
            for key, value in (p.parts for p in base.parts)
        ]
        if len({key for key, _ in keys}) < len(keys):
            raise base.error("this table has the same key twice. Keep one.")
        if len(places) > 1:
            raise tree.error("a table is looked up by one key. For two, put tables in a table.")
        return conditional([(value, compare("==", places[0], key)) for key, value in keys])
    if any(isinstance(k, Label) or (k.is_number and not k.is_Integer) for k in places):
        raise tree.error("an index is a whole number. To look a label up, write {...}[h].")
    if base.kind != "name":
        return Pick(expression(base, scope), *places)
    if isinstance(places[0], Index):
        return (
            Element(base.token.text)
            if len(places) == 1
            else Pick(sp.Symbol(base.token.text), *places)
        )
    return Pick(sp.Symbol(base.token.text), *places)


def running_index(tree: Tree, scope: Scope) -> str | None:
    """The name that runs along a plate in a question, as the i of z[i] > c[i]."""
    for part in tree.walk():
        if (
            part.kind == "index"
            and part.parts[0].token.text in scope.lengths
            and len(part.parts) > 1
        ):
            place = part.parts[1]
            sizes = {str(length) for length in scope.lengths.values()}
            if place.kind == "name" and place.token.text not in scope.declared | sizes:
                return place.token.text
    return None


def _statistic(tree: Tree, scope: Scope) -> Expr:
    word, (argument,) = tree.token.text, tree.parts
    body = expression(
        argument,
        replace(scope, elementwise=True, index=running_index(argument, scope) or scope.index),
    )
    lengths = [
        scope.lengths[e.name]
        for e in sorted(body.atoms(Element), key=str)
        if e.name in scope.lengths
    ]
    if isinstance(body, matrices.Listed) and body.args and word in _STATISTICS:
        return over_items(_STATISTICS[word], body.args)
    if not lengths:
        names = (part.token.text for part in argument.walk() if part.kind == "name")
        raise tree.error(
            f"{word}(...) needs a plate inside it." + near_match(next(names, ""), scope.lengths)
        )
    n = lengths[0]
    if word in _STATISTICS:
        return _STATISTICS[word](body, n)
    variance = atoms.Total((body - atoms.Mean(body, n)) ** 2, n) / (n - 1)
    return variance if word == "var" else sp.sqrt(variance)


def over_items(kind: type, items: tuple[Expr, ...]) -> Expr:
    """A statistic of a list that is written out."""
    if kind in (atoms.Largest, atoms.Smallest):
        return extreme(sp.Max if kind is atoms.Largest else sp.Min, *items)
    return (
        sp.Mul(*items)
        if kind is atoms.Product
        else sp.Add(*items) / (len(items) if kind is atoms.Mean else 1)
    )


def _call(tree: Tree, scope: Scope) -> Expr:
    name = tree.token.text
    if len(tree.parts) == 1 and name in (*_STATISTICS, "var", "sd"):
        return _statistic(tree, scope)
    args = [expression(part, scope) for part in tree.parts]
    if name in ("min", "max") and args:
        return extreme(sp.Max if name == "max" else sp.Min, *args)
    if name not in FUNCTIONS:
        if name in scope.declared and len(args) == 1:
            return _name(tree, scope) * args[0]
        known = [*FUNCTIONS, *_STATISTICS]
        raise tree.error(
            f"{name} is not a function. To multiply, write {name}*(...)." + near_match(name, known)
        )
    count, function = FUNCTIONS[name]
    if name == "diag" and len(args) > 1:
        args = [matrices.Listed(*args)]
    if len(args) != count:
        raise tree.error(f"{name} takes {count} argument{'s' * (count > 1)}, not {len(args)}.")
    return _bounded(tree, function(*args))


def _is_product(tree: Tree, scope: Scope) -> bool:
    """A variable before a bracket, as in theta(1 - theta)."""
    name = tree.token.text
    is_variable = name in scope.declared and name not in FUNCTIONS and name not in _STATISTICS
    return tree.kind == "call" and len(tree.parts) == 1 and is_variable


def _power(tree: Tree, scope: Scope) -> Expr:
    left, right = tree.parts
    head = right
    while head.kind in ("negate", "^"):
        head = head.parts[0]
    if _is_product(head, scope) and not head.bracketed and not right.bracketed:
        raise head.error(
            f"in a power, {head.token.text}(...) may be the exponent, or {head.token.text} alone"
            " may. Add * or brackets."
        )
    if _is_product(left, scope) and not left.bracketed:
        # In theta(1 - theta)^2 the power belongs to the bracket.
        return _name(left, scope) * _power(tree._replace(parts=(left.parts[0], right)), scope)
    base, exponent = expression(left, scope), expression(right, scope)
    if (
        base == sp.Symbol("e")
        and "e" not in scope.declared
        and not (exponent.is_Integer and exponent > 0)
    ):
        return _bounded(tree, build.exp(exponent))
    return _bounded(tree, build.power(base, exponent))


def _check_lists(tree: Tree) -> None:
    """To a Python user [1/6]*6 has six entries, and [1, 2] + [3, 4] four."""
    flat = [p.kind == "list" and all(q.kind != "list" for q in p.parts) for p in tree.parts]
    if tree.kind == "+":
        is_doubtful = sum(flat) > 1
    else:
        afters = (*tree.parts[1:], tree)
        is_doubtful = len(flat) > 1 and any(
            is_flat
            and (len(part.parts) == 1 or (after.kind == "number" and after.token.text.isdigit()))
            for is_flat, part, after in zip(flat, tree.parts, afters, strict=True)
        )
    if is_doubtful:
        raise tree.error(
            "this is arithmetic on lists, which text does not repeat or join as Python does. Write"
            " the entries out, or give the list a name and pass its values."
        )


def _translated(tree: Tree, scope: Scope) -> Expr:
    kind = tree.kind
    if scope.extra and (found := scope.extra(tree, scope)) is not None:
        return found
    if kind in ("name", "index", "call", "^"):
        return {"name": _name, "index": _index, "call": _call, "^": _power}[kind](tree, scope)
    if kind in ("number", "label"):
        return _number(tree) if kind == "number" else label(tree.token.text)
    if kind == "if":
        first, when, second = tree.parts
        return conditional(
            [
                (expression(first, scope), condition(when, scope)),
                (expression(second, scope), sp.true),
            ]
        )
    if kind in _CONDITIONS:  # as a number, a condition is 1 or 0
        return conditional([(S.One, condition(tree, scope)), (S.Zero, sp.true)])
    builders: dict[str, Callable[..., Expr]] = {
        "+": sp.Add,
        "*": sp.Mul,
        "negate": lambda x: -x,
        "invert": lambda x: build.power(x, S.NegativeOne),
        "list": matrices.Listed,
        "@": matrices.Dot,
        "transpose": matrices.Transposed,
    }
    if kind not in builders:
        what = {
            "dict": "a table needs a key after it, as in {...}[h]",
            "given": "a bar cannot stand here",
        }
        raise tree.error(
            what.get(kind, f"{tree.token.text}= names an argument, which only a distribution takes")
            + "."
        )
    if kind in ("+", "*"):
        _check_lists(tree)
    parts = [expression(part, scope) for part in tree.parts]
    marks = [part for part in parts if part.is_Symbol and part.name == "NA"]
    if kind == "list" and marks and all(p.is_number or p in marks for p in parts):
        raise tree.error("NA marks a missing value. Remove it.")
    if kind != "list" and any(isinstance(part, Label) for part in parts):
        raise tree.error("a label cannot be used in arithmetic. Look a number up with {...}[h].")
    return builders[kind](*parts)


def expression(tree: Tree, scope: Scope) -> Expr:
    value = _translated(tree, scope)
    if value is sp.zoo or value is sp.nan:
        raise tree.error("this has no value: it divides by zero, or looks up a missing key.")
    return value


def _check_operands(tree: Tree, scope: Scope) -> None:
    """In x = 1 or 2, the 2 would be a condition of its own, and always true."""

    def is_constant(part: Tree) -> bool:
        own = part.token.text
        return part.kind == "name" and own not in scope.declared and own not in scope.lengths

    compared = [part.parts[1] for part in tree.parts if part.kind == "compare"]
    for part in tree.parts if tree.kind != "not" else ():
        if part.kind not in _CONDITIONS and (
            not expression(part, scope).free_symbols
            or (is_constant(part) and any(map(is_constant, compared)))
        ):
            raise part.error(
                f"each side of `{tree.kind}` needs its own comparison, as in x = 1 or x = 2."
            )


def as_event(tree: Tree, scope: Scope) -> Tree:
    """Where an event is expected, D^c is `not D`."""
    if tree.kind != "^" or tree.parts[1].kind != "name":
        return tree
    base, power = tree.parts[0], tree.parts[1].token.text
    is_yes_or_no = base.kind == "name" and base.token.text in scope.declared - scope.numbers
    is_complement = power in ("c", "C") and power not in scope.declared
    is_event = is_yes_or_no or base.kind in _CONDITIONS
    return Tree("not", tree.token, (base,)) if is_complement and is_event else tree


def condition(tree: Tree, scope: Scope) -> sp.Basic:
    tree = as_event(tree, scope)
    if tree.kind == "compare":
        op, (left, right) = tree.token.text, (expression(part, scope) for part in tree.parts)
        if op not in ("=", "==", "!=") and (isinstance(left, Label) or isinstance(right, Label)):
            raise tree.error("labels have no order. Compare them with == or !=.")
        return compare("==" if op == "=" else op, left, right)
    if tree.kind not in _CONDITIONS:  # `if d` for a variable that is 1 or 0
        inner = list(tree.walk())
        is_number = any(p.kind == "name" and p.token.text in scope.numbers for p in inner)
        if tree.kind == "number" or (is_number and not any(p.kind in _CONDITIONS for p in inner)):
            raise tree.error(
                "this is a number and no condition. Compare it, as in k != 0. Each side of `and`,"
                " `or` or a comma needs its own comparison."
            )
        return compare("!=", expression(tree, scope), S.Zero)
    _check_operands(tree, scope)
    parts = [condition(part, scope) for part in tree.parts]
    if tree.kind == "not":
        return negation(parts[0])
    return joined(sp.And if tree.kind == "and" else sp.Or, parts)
