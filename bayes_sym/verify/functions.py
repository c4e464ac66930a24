"""Functions that results are printed with and models never need, so that claims can have them."""

from collections.abc import Callable

import sympy as sp
from sympy import Expr

from bayes_sym.notation.expressions import Scope, expression
from bayes_sym.notation.functions import ONLY_IN_CLAIMS
from bayes_sym.notation.grammar import Tree
from bayes_sym.numeric import build, nodes, special
from bayes_sym.numeric.evaluate import sign_of
from bayes_sym.numeric.substitution import put
from bayes_sym.verify.integrals import bound_body
from bayes_sym.verify.queries import components

# By name and number of arguments.
_FUNCTIONS: dict[tuple[str, int], Callable[..., Expr]] = {
    ("lowergamma", 2): lambda a, x: build.gamma(a) * special.GammaCDF(x, a),
    ("uppergamma", 2): lambda a, x: sp.uppergamma(a, x, evaluate=False),
    ("polygamma", 2): lambda r, x: sp.polygamma(r, x, evaluate=False),
    ("harmonic", 1): lambda n: sp.harmonic(n, evaluate=False),
    ("harmonic", 2): lambda n, s: sp.harmonic(n, s, evaluate=False),
    ("zeta", 1): lambda s: sp.zeta(s, evaluate=False),
    ("zeta", 2): lambda s, a: sp.zeta(s, a, evaluate=False),
    ("loggamma", 1): lambda x: sp.log(build.gamma(x)),
    ("expint", 2): lambda n, x: sp.expint(n, x, evaluate=False),
    ("hyper", 3): lambda top, bottom, x: sp.hyper(components(top), components(bottom), x),
    ("Tricomi", 3): special.Tricomi,
    **{(name, 1): function for name, function in ONLY_IN_CLAIMS.items()},
}
# Numbers defined by (formula, variable, low, high, ...).
_SOLVED = {
    ("Root", 4): nodes.Root,
    ("Apex", 4): nodes.Apex,
    ("Preimage", 5): nodes.Preimage,
    ("Preimage", 7): nodes.Preimage,
    ("Quantile", 5): nodes.Quantile,
    ("RegionEnd", 6): nodes.RegionEnd,
    ("RegionEnd", 7): nodes.RegionEnd,
}


def _solved(tree: Tree, scope: Scope, kind: type) -> Expr:
    body, x = bound_body(tree, scope)
    low, high, *others = (expression(part, scope) for part in tree.parts[2:])
    ends = put(body, {x: low}) * put(body, {x: high})
    if kind is nodes.Root and ends.is_number and sign_of(ends) not in (-1, 0):
        raise tree.error("the formula does not change sign between these limits. Move them.")
    return kind(body, x, low, high, *others)


def function(tree: Tree, scope: Scope) -> Expr | None:
    """The value of a call, if it is of one of these functions."""
    key = (tree.token.text, len(tree.parts))
    if key in _SOLVED and tree.parts[-1].kind != "given":
        return _solved(tree, scope, _SOLVED[key])
    if key in _FUNCTIONS:
        return _FUNCTIONS[key](*(expression(part, scope) for part in tree.parts))
    return None
