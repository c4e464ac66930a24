"""How much was observed, however the model is spelled: the n of the BIC."""

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import mentions
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.matrices import is_matrix
from bayes_sym.algebra.statistics import total as plate_total
from bayes_sym.calculus.gaussian import Block
from bayes_sym.families import compound
from bayes_sym.families.record import Law
from bayes_sym.inference.network import Network
from bayes_sym.inference.plates import product_of
from bayes_sym.inference.resolution import Node
from bayes_sym.inference.summaries import solved_statistics, summarised
from bayes_sym.inference.table import outermost
from bayes_sym.notation.program import stem

# The families that count the outcomes of several trials, and the place of that argument.
_TRIALS = {
    "Binomial": 0,
    "BetaBinomial": 0,
    "Hypergeometric": 2,
    "Multinomial": 0,
    "DirichletMultinomial": 0,
}


def _trials(spec: object) -> Expr | None:
    """The number of trials whose outcomes a variable counts, if it counts any."""
    if isinstance(spec, Law):
        place = _TRIALS.get(spec.family.name)
        return (
            S.One
            if spec.family.name == "Bernoulli"
            else None
            if place is None
            else spec.args[place]
        )
    if isinstance(spec, compound.VectorLaw):
        return spec.written[_TRIALS[spec.name]][1] if spec.name in _TRIALS else None
    inner = (getattr(spec, name, None) for name in ("inner", "first", "second"))
    found = {_trials(part) for part in (*getattr(spec, "parts", ()), *filter(None, inner))} - {None}
    return found.pop() if len(found) == 1 else None


def _size(node: Node, network: Network) -> Expr:
    """The number of trials behind a count, and otherwise 1, added up along a plate."""
    model, each = network.model, _trials(node.spec)
    if each is None or mentions(each, network.supports):
        each = S.One
    elif is_matrix(node.value):
        each = sp.Add(*node.value)
    counts = {
        n.declaration.name
        for n in model.nodes
        if n.value is not None and _trials(n.spec) is not None
    }
    written = _trials(node.declaration.rule)
    if written is not None and any(s.name in counts for s in written.free_symbols):
        return S.Zero  # as in Binomial(n - k, q): these trials were counted with k
    if node.length is None:
        return each
    along, table = plate_total(each, node.length, Facts()), model.tables.get(node.length)
    return table.value(along) if table else along


def _behind(formula: sp.Basic, network: Network, parameters: list[Expr]) -> list[Node]:
    """The variables that an observed formula stands for: its counts, or else one of its noises."""
    model = network.model
    own = [
        next((p for p in model.replaced if p.declaration.rule is node.declaration.rule), node)
        for node in model.nodes
        if node.value is None
        and node.symbols[0] not in parameters
        and mentions(formula, node.symbols)
    ]
    counts = [node for node in own if _trials(node.spec) is not None]
    return counts or [n for n in own if stem(n.declaration.name) == stem(own[-1].declaration.name)]


def sample_size(network: Network, parameters: list[Expr], block: Block | None) -> Expr:
    """The numbers that were observed, with each trial of a count as one."""
    model = network.model
    seen = [(node, node.symbols) for node in model.nodes if node.value is not None]
    for formula in (*(e.expr for e in model.equations), *model.events, *model.summaries):
        seen += [
            (node, tuple(x for x in node.symbols if mentions(formula, (x,))) or node.symbols)
            for node in _behind(formula, network, parameters)
        ]
    sizes = {
        x: _size(node, network)
        for node, symbols in seen
        for x in (symbols if _trials(node.spec) is None else node.symbols[:1])
    }
    return sp.Add(*sizes.values(), *(form.size for form in (block.forms if block else ())))


def sizes_observed(network: Network, block: Block | None) -> list[Expr]:
    """Sizes that must be at least 1 for there to be a likelihood: of a block, or a lone count."""
    seen = [node for node in network.model.nodes if node.value is not None]
    lone = [_size(seen[0], network)] if len(seen) == 1 and not network.model.equations else []
    return [form.size for form in block.forms] if block else lone


def is_whole_likelihood(network: Network) -> bool:
    """Do the summaries fix the likelihood of the plates behind them, constants and all?"""
    facts, summaries = network.joint().known(), network.model.summaries
    known = solved_statistics(summaries, facts) or {}
    for piece in network.pieces:
        if piece.each is None or not any(mentions(e, piece.variables) for e in summaries):
            continue
        for term in product_of(piece.each, piece.length, facts):
            if any(
                mentions(summarised(s, known, facts), piece.variables)
                for s in outermost(term.value)
            ):
                return False
    return True
