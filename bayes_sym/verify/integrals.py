"""Integrals, sums and derivatives that a claim writes out, and their closed forms."""

from collections.abc import Mapping
from dataclasses import replace

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Index, Product, Total
from bayes_sym.algebra.constraints import above, at_least, boolean, within
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.terms import Term
from bayes_sym.calculus.outcomes import total
from bayes_sym.calculus.rules import eliminate
from bayes_sym.notation.claim_names import names_in
from bayes_sym.notation.expressions import Scope, expression
from bayes_sym.notation.grammar import Tree
from bayes_sym.numeric.nodes import Opaque, Quadrature, Series, bind
from bayes_sym.numeric.substitution import conditional, put, rebuilt

_SHORT = 200  # factors of a product that is written out


class WrittenIntegral(Quadrature):
    """An integral that the rules have not yet been tried on."""


class WrittenSum(Series):
    """The same for a sum."""


def _variable(tree: Tree) -> str:
    if tree.kind != "name":
        raise tree.error("expected the name of a variable here.")
    return tree.token.text


def bound_body(tree: Tree, scope: Scope) -> tuple[Expr, Expr]:
    """The first two arguments of a call: a formula, and the variable that is bound in it."""
    x = sp.Symbol(_variable(tree.parts[1]))
    if x.name in scope.lengths:
        raise tree.error(f"{x} is a plate, so it cannot be the variable here. Use another name.")
    return bind(expression(tree.parts[0], replace(scope, local={**scope.local, x.name: x})), x)


def _along_plate(tree: Tree, scope: Scope, low: Expr, high: Expr) -> Expr | None:
    """sum(y[i], i, 1, n), where n is the length of y."""
    body, index = tree.parts[0], tree.parts[1].token.text
    lengths = {
        scope.lengths[part.token.text]
        for part in body.walk()
        if part.kind == "index"
        and part.token.text in scope.lengths
        and [p.token.text for p in part.parts[1:] if p.kind == "name"] == [index]
    }
    if not lengths or (low.is_Integer and high.is_Integer and lengths != {high}):
        return None
    if scope.index not in (None, "", index) and scope.index in names_in(body):
        raise tree.error(
            "one sum along a plate cannot use the index of another. Multiply the terms out, so that"
            " the sums stand apart."
        )
    if low != 1 or lengths != {high}:
        raise tree.error(
            f"a {tree.token.text} along a plate runs from 1 to {min(lengths, key=str)}."
        )
    each = expression(body, replace(scope, index=index))
    each = put(each, {i: Index("i") for i in each.atoms(Index)})
    return (Total if tree.token.text == "sum" else Product)(each, high)


def _term_by_term(tree: Tree, scope: Scope, low: Expr, high: Expr) -> Expr:
    if not (low.is_Integer and high.is_Integer and high - low < _SHORT):
        raise tree.error(f"this needs whole numbers as limits, at most {_SHORT} apart, or a plate.")
    name = tree.parts[1].token.text
    terms = (
        expression(tree.parts[0], replace(scope, local={**scope.local, name: S(k)}))
        for k in range(low, high + 1)
    )
    return (sp.Add if tree.token.text == "sum" else sp.Mul)(*terms)


def _through(expr: Expr, x: Expr, rules: Mapping[Expr, Expr]) -> Expr:
    """With each derived quantity that depends on x written out."""
    inner = {s: _through(rules[s], x, rules) for s in expr.free_symbols - {x} if s in rules}
    return put(expr, {s: rule for s, rule in inner.items() if x in rule.free_symbols})


def derivative(tree: Tree, scope: Scope, rules: Mapping[Expr, Expr]) -> Expr:
    """diff(formula, variable). A value of the variable is put in afterwards.

    `rules` has the formula of each derived quantity.
    """
    if len(tree.parts) != 2:
        raise tree.error("write diff(formula, variable).")
    x, point = sp.Symbol(_variable(tree.parts[1])), expression(tree.parts[1], scope)
    if x.name in scope.lengths:
        raise tree.error(f"{x} is a plate, so it cannot be the variable here. Use another name.")
    body = expression(tree.parts[0], replace(scope, local={**scope.local, x.name: x}))
    body = _through(body, x, rules)
    if x not in body.free_symbols and (own := body.free_symbols & put(point, rules).free_symbols):
        raise tree.error(
            f"the formula is written in {min(own, key=str)}, and {x} depends on that. Write it in"
            f" {x}, or use the chain rule."
        )
    slope = body.diff(x)
    if slope.has(sp.Derivative, sp.Subs, sp.re):
        raise tree.error("this derivative has no formula. State it for a simpler expression.")
    return put(slope, {x: point})


def operator(tree: Tree, scope: Scope) -> Expr | None:
    """integral, sum or prod of (formula, variable, low, high)."""
    word = tree.token.text
    if word not in ("integral", "sum", "prod") or (word != "integral" and len(tree.parts) == 1):
        return None
    if len(tree.parts) != 4:
        raise tree.error(f"write {word}(formula, variable, low, high).")
    _variable(tree.parts[1])
    low, high = (expression(end, scope) for end in tree.parts[2:])
    if word != "integral":
        if (found := _along_plate(tree, scope, low, high)) is not None:
            return found
        indexed = (part.token.text for part in tree.parts[0].walk() if part.kind == "index")
        if word == "prod" or (high.is_Integer and not scope.lengths.keys().isdisjoint(indexed)):
            return _term_by_term(tree, scope, low, high)
    body, x = bound_body(tree, scope)
    return (WrittenIntegral if word == "integral" else WrittenSum)(body, (x, low, high))


def _closed_form(node: Expr, low: Expr, high: Expr, facts: Facts) -> Expr:
    (bound, *_), is_sum = node.limits[0], isinstance(node, Series)
    x = sp.Dummy(bound.name)
    facts = facts.declaring([x] * is_sum, [x])
    inside = within(x, low, high)
    body = closed(put(node.function, {bound: x}), facts.given(inside))
    plain = Series if is_sum else Quadrature
    unclosed = plain(put(body, {x: bound}), (bound, low, high))
    terms: list[Term] = []
    for part in [body] if not is_sum or not body.is_Add else body.args:
        found = eliminate(Term.of(part, inside), x, facts) if part != 0 else ([], [])
        terms += found[0] if found else []
    value = total(terms, facts)
    # A node that the rules rewrote would keep their faults; the one that was written has none.
    return unclosed if value.has(Opaque) and not value.has(sp.oo, -sp.oo) else value


def limit_facts(expr: Expr) -> Facts:
    """A sum's limits are whole numbers, and the upper is no less than the lower minus 1."""
    free = expr.free_symbols
    limits = [node.limits[0][1:] for node in expr.atoms(WrittenSum)]
    ends = [end for pair in limits for end in pair if end.free_symbols <= free]
    gaps = (high - low + 1 for low, high in limits if not (low.is_infinite or high.is_infinite))
    open_gaps = sorted(
        (gap for gap in gaps if gap.free_symbols and gap.free_symbols <= free), key=str
    )
    # The binomial theorem is not about n = -1, though its sum is empty there too.
    tops = {b.args[0] for node in expr.atoms(WrittenSum) for b in node.atoms(sp.binomial)}
    open_gaps += sorted((end for end in tops.intersection(ends) if end.free_symbols), key=str)
    whole = (x for end in ends if end.is_polynomial() for x in end.free_symbols)
    return Facts(map(at_least, open_gaps), (x for x in whole if type(x) is sp.Symbol))


def closed(expr: Expr, facts: Facts) -> Expr:
    """`expr` with each written integral and sum in closed form, where the rules find one."""
    if not isinstance(expr, sp.Basic) or not expr.has(WrittenIntegral, WrittenSum):
        return expr
    if not isinstance(expr, WrittenIntegral | WrittenSum):
        return rebuilt(expr, [closed(arg, facts) for arg in expr.args])
    low, high = (closed(end, facts) for end in expr.limits[0][1:])
    if low == high and low.is_infinite:
        return S.Zero
    if isinstance(expr, WrittenSum):
        return _closed_form(expr, low, high, facts)
    if low is sp.oo or high is -sp.oo:
        return -_closed_form(expr, high, low, facts)
    if low.is_infinite or high.is_infinite:
        return _closed_form(expr, low, high, facts)
    branches = []  # an integral from a larger to a smaller limit changes sign
    for order, sign, ends in (
        (at_least(high, low), 1, (low, high)),
        (above(low, high), -1, (high, low)),
    ):
        if (region := facts.undecided([order])) is not None:
            branches.append(
                (sign * _closed_form(expr, *ends, facts.given(region)), boolean(region))
            )
    return conditional(branches)
