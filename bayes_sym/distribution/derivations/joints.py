"""Several unknowns at once: a joint posterior, and regression in matrices."""

from typing import Any

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.matrices import Listed, Scalar
from bayes_sym.algebra.powers import collected
from bayes_sym.calculus.gaussian import Block
from bayes_sym.distribution.derivations.factors import prepared, product_lines, unknowns_of
from bayes_sym.distribution.derivations.integrals import asides, eliminating
from bayes_sym.distribution.derivations.posterior import dropped
from bayes_sym.distribution.derivations.script import Script, density, slots_for
from bayes_sym.distribution.solution import Solution, Source
from bayes_sym.errors import BayesSymError
from bayes_sym.render.arrangement import unsigned
from bayes_sym.render.derivation import EQUAL, PROPORTIONAL
from bayes_sym.render.nodes import Over, Quantity, Raised, Times, plus, times


def targets_of(solution: Solution) -> tuple[Expr, ...]:
    return tuple(solution.name.args) if isinstance(solution.name, Listed) else (solution.name,)


def joint_lines(script: Script, solution: Solution, keep: set[Expr]) -> None:
    """Bayes' rule for all the unknowns, and the steps that removed those not asked about."""
    script.know(solution.joint.facts)
    given = solution.conditioning
    factors, steps = prepared(script, solution.pieces, given, solution.joint.steps, keep)
    unknowns = unknowns_of(f.piece for f in factors)
    if not unknowns:
        return
    left = density(
        unknowns,
        given,
        all(
            u in script.outer.integers
            or u in {x for f in factors for t in f.terms for x, _ in t.points}
            for u in unknowns
        ),
    )
    tight = product_lines(script, factors, left, PROPORTIONAL if given else EQUAL)
    product = dropped(script, factors, unknowns, tight) if given else None
    if product and len(product) == 1 and not tight:
        powers = product[0].powers
        if len(collected(powers, script.facts)) < len(powers):
            script.line(script.factors(powers), "collect factors")
    others = [u for u in unknowns if u not in solution.joint.unknowns]
    if others:
        eliminating(script, others)
        asides(script, steps)


def is_symbolic_lasso(solution: Solution) -> bool:
    reduction = solution.block
    return bool(reduction and reduction.penalties and getattr(reduction.algebra, "symbolic", False))


def _symbolic(source: Source) -> Any:
    """The regression with its matrices as symbols, where the model gives them shapes."""
    own = source.solution.block
    if own is not None and getattr(own.algebra, "symbolic", False):
        return own
    if not source.program.shapes:
        return None
    try:
        return source.in_symbols()[0].solution.block
    except BayesSymError:
        return None


def in_numbers(script: Script, reduction: Any) -> None:
    """A block that has no symbolic form: the parameters that completing its square gave."""
    block = reduction.block
    script.say(
        "The data enter as quadratic forms, so completing the square adds their "
        "matrices to the prior's."
    )
    if (
        block is None
        or not isinstance(block.precision, sp.MatrixBase)
        or block.size > 6
        or block.mean is None
    ):
        return
    names = [
        sp.Symbol(script.fresh(*stems, tagged=True).name)
        for stems in (("Lambda", "A"), ("m", "mu"))
    ]
    script.line(
        block.precision,
        "the precision, in units of {0}",
        1 / block.scale,
        left=Quantity("shown", names[0]),
    )
    script.result(block.mean, "the precision-weighted mean", Quantity("shown", names[1]))


def _misfit(block: Block, form: Any, design: Any, rest: Any, v: Any) -> Expr:
    """(y - X v)' C^-1 (y - X v), in whichever sign has no leading minus."""
    error = design * v - rest
    is_datum = sp.Symbol(form.name) not in block.unknowns
    if is_datum or all(unsigned(part)[0] for part in sp.MatAdd.make_args(error)):
        error = -error
    weighed = block.weighed(form, sp.Identity(error.shape[0]))
    middle = [] if isinstance(weighed, sp.Identity) else [weighed]
    return Scalar.of(sp.MatMul(sp.Transpose(error), *middle, error))


def regression(script: Script, source: Source) -> bool:
    """Complete the square in matrices. False if the question is no regression."""
    reduction = _symbolic(source)
    block = reduction.block if reduction else None
    if block is None or not block.algebra.symbolic:
        return False
    ((x, length),) = block.unknowns.items()
    v, data = (
        sp.MatrixSymbol(x.name, length or 1, 1),
        [sp.Symbol(f.name) for f in block.forms if f.name != x.name],
    )
    noise = sorted(
        (s for s in block.scale.free_symbols if s.name in source.program.scope.declared), key=str
    )
    left = density(x, [*noise, *data], False)
    script.variables, script.inside, script.tag = (x,), (), "n"

    def write(inner: Expr, reason: str, *slots: Any, **options: Any) -> None:
        exponent = Times(S(-1), Over(S.One, 2 * block.scale), inner)
        script.line(Raised(S.Exp1, exponent), reason, *slots, **options)

    names = times(density(data, [x, *noise], False), density(x, noise, False))
    script.line(names, "Bayes' rule", relation=PROPORTIONAL, left=left)
    misfits = [times(w, _misfit(block, f, a, r, v)) for f, w, a, r in block.parts]
    for penalty in reduction.penalties:
        misfits.append(times(2 * block.scale / penalty.scale, Quantity("norm", x)))
    first = Raised(S.Exp1, -plus(*misfits) / (2 * block.scale))
    write(plus(*misfits), "drop factors free of {0}", x, relation=PROPORTIONAL)
    if reduction.penalties:
        script.say("The mode minimises the sum in the exponent, which makes it the lasso:")
        least = Quantity("argmin", (x, plus(*misfits)))
        script.line(least, left=Quantity("mode", x, data))
        return True
    square = Scalar.of(sp.MatMul(v.T, block.precision, v))
    write(
        plus(square, Times(S(-2), Scalar.of(sp.MatMul(v.T, block.pull())))),
        "collect powers of {0}",
        x,
        relation=PROPORTIONAL,
    )
    script.say("Name the coefficients, then complete the square:")
    precision = sp.MatrixSymbol(script.fresh("Lambda", "A", tagged=True).name, v.rows, v.rows)
    centre = sp.MatrixSymbol(script.fresh("m", "mu", tagged=True).name, v.rows, 1)
    script.names |= {precision: block.precision, centre: block.mean}
    script.line(block.precision, "precisions add", left=precision)
    script.line(
        sp.MatMul(sp.Inverse(precision), block.pull()), "the precision-weighted mean", left=centre
    )
    script.line(block.mean, "written out")
    error, left = v - centre, density(x, [*noise, *data], False, first)
    write(
        Scalar.of(sp.MatMul(sp.Transpose(error), precision, error)),
        "a normal kernel",
        relation=PROPORTIONAL,
        left=left,
    )
    if noise:
        script.say("So far the noise is held fixed. The integral over {0} is its likelihood:", x)
        marginal = Quantity("shown", reduction.term.value)
        script.line(marginal, "a normal integral", left=density(data, noise, False))
        script.say(f"Bayes' rule then gives the posterior of {slots_for(noise)}.", *noise)
    return True
