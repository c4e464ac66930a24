"""What stays open, handed to nutpie's NUTS with our own log density and gradient."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.constraints import Region
from bayes_sym.algebra.gammas import GAMMA_LIKE, as_gammas
from bayes_sym.algebra.powers import Powers, collected
from bayes_sym.algebra.rational import factor_list
from bayes_sym.algebra.terms import Term
from bayes_sym.calculus.ascent import basins
from bayes_sym.calculus.joint import Joint
from bayes_sym.calculus.outcomes import total
from bayes_sym.calculus.separation import opened
from bayes_sym.calculus.solving import nested_limits, spans
from bayes_sym.errors import BayesSymError, TooComplex
from bayes_sym.numeric.cubature import on_whole_lines
from bayes_sym.numeric.evaluate import evaluate
from bayes_sym.numeric.logarithms import float_function
from bayes_sym.numeric.precision import check_time
from bayes_sym.numeric.substitution import put

CHAINS = 4
TUNE = 600
_MAX_SEARCHED = 5  # variables, up to which peaks are sought that the chains may have missed
_FAR = 6  # standard deviations of a peak, within which some draw must fall
_MINOR = 4  # a peak whose log mass is lower by this much may be missed
_POLL = 0.1  # seconds


class Chains(NamedTuple):
    values: dict[Expr, Any]  # each of the shape (chain, draw)
    r_hat: float
    divergences: int


def logs(powers: Powers) -> Iterator[Expr]:
    """The log of a product, term by term."""
    for base, exponent in powers:
        if base is S.Exp1:
            yield from sp.Add.make_args(exponent)
        elif isinstance(base, GAMMA_LIKE):
            yield from (n * exponent * sp.loggamma(a, evaluate=False) for a, n in as_gammas(base))
        elif (
            base.is_Add
            and base.has(sp.exp)
            and len((factors := factor_list(base))[1]) > 1
            and factors[0] > 0
        ):
            # 1 - 1/(1 + e^-z) would round to 0.
            yield from logs(collected((f, n * exponent) for f, n in factors[1]))
        else:
            yield exponent * sp.log(base, evaluate=False)


def _template(
    expr: sp.Basic, places: dict[Expr, int], slots: list[Expr], seen: dict[Expr, Expr]
) -> sp.Basic:
    """`expr` with a slot for each variable and number, so that like terms form arrays."""
    if expr in places or (expr.is_number and expr is not S.NegativeOne):
        if expr not in seen or expr not in places:
            seen[expr] = sp.Symbol(f"{'v' if expr in places else 'c'}{len(slots)}", real=True)
            slots.append(expr)
        return seen[expr]
    if expr.is_Pow and expr.exp.is_Integer:
        return _template(expr.base, places, slots, seen) ** expr.exp
    args = [_template(arg, places, slots, seen) for arg in expr.args]
    return expr.func(*args) if args else expr


class LogDensity:
    """A sum of terms in the variables, with its gradient."""

    def __init__(self, parts: Sequence[Expr], variables: Sequence[Expr]) -> None:
        places = {x: k for k, x in enumerate(variables)}
        groups: dict[Expr, list[list[Expr]]] = {}
        for part in (part for part in parts if part.free_symbols):
            slots: list[Expr] = []
            groups.setdefault(_template(part, places, slots, {}), []).append(slots)
        self.size, self.groups, self.is_stopped = len(variables), [], False
        for template, rows in groups.items():
            moving = [k for k, slot in enumerate(rows[0]) if slot in places]
            symbols = [
                sp.Symbol(f"{'v' if k in moving else 'c'}{k}", real=True)
                for k in range(len(rows[0]))
            ]
            columns = [
                np.array([places[v] if k in moving else float(evaluate(v)) for v in column])
                for k, column in enumerate(zip(*rows, strict=True))
            ]
            function = float_function(
                [template, *(template.diff(symbols[k]) for k in moving)], symbols
            )
            self.groups.append((function, columns, moving))

    def __call__(self, u: Any) -> tuple[float, Any]:
        value, gradient = 0.0, np.zeros(self.size)
        if self.is_stopped:  # this ends the trajectory, which cancelling has to wait for
            return -np.inf, gradient
        with np.errstate(all="ignore"):
            for function, columns, moving in self.groups:
                own, *slopes = function(
                    *(u[c] if k in moving else c for k, c in enumerate(columns))
                )
                value += own.sum()
                for k, slope in zip(moving, slopes, strict=True):
                    np.add.at(gradient, columns[k], slope)
        return value, gradient


def _check_bounds(region: Region, joint: Joint) -> None:
    """A constraint that gives no variable a bound would be a wall, which NUTS cannot see."""
    for c in region:
        x = next((x for x in reversed(joint.unknowns) if x in c.gap.free_symbols), None)
        own = [] if x is None else spans(Term(region=(c,)), x, joint.facts)
        if any(span.term.powers for span in own):
            raise TooComplex(
                f"NUTS needs bounds for each variable, and {c.relation()} cannot be solved for {x}."
                " Leave that condition out, and keep the draws that meet it."
            )


def _check_peaks(parts: Sequence[Expr], us: Sequence[Expr], draws: Any) -> None:
    """Chains that all stay on one peak agree with each other, so R-hat says nothing of another."""
    if len(us) > _MAX_SEARCHED or any(part.has(sp.Piecewise, sp.Max, sp.Min) for part in parts):
        return
    places, heights, axes = basins(sp.Add(*parts), us)
    masses = heights + np.linalg.slogdet(axes)[1]  # Laplace's, as logs
    apart = np.linalg.pinv(axes) @ (draws.reshape(len(us), -1) - places[:, :, None])
    missed = np.linalg.norm(apart, axis=1).min(axis=1) > _FAR
    if missed.any() and not missed.all() and masses[missed].max() > masses[~missed].max() - _MINOR:
        raise TooComplex(
            "the posterior has a peak that no chain reached, so the draws would leave out its mass."
            " Order the parameters in the prior, or sample each peak under an event of its own."
        )


def _awaited(sampler: Any, density: LogDensity) -> Any:
    """The trace. nutpie's own wait knows no time limit, and turns Ctrl-C into a partial trace."""
    try:
        while True:
            check_time()
            with suppress(TimeoutError):
                return sampler.wait(timeout=_POLL)
    except RuntimeError as error:
        raise TooComplex(
            "NUTS found no start at which the density is positive and finite. Rescale the"
            " variables, or write the events into the priors' ranges."
        ) from error
    except BaseException:
        density.is_stopped = True
        with suppress(RuntimeError):
            sampler.cancel()
        raise


def run(joint: Joint, draws: int, rng: Any, progress: bool) -> Chains:
    """`draws` draws a chain from the joint's unknowns, which must all be continuous."""
    try:
        import arviz
        import nutpie
        from nutpie.compiled_pyfunc import from_pyfunc
    except ImportError:
        raise BayesSymError(
            f"{len(joint.unknowns)} unknowns have no closed form, and sampling them needs the mcmc "
            'extra. In your copy of bayes_sym, run: pip install ".[mcmc]"'
        ) from None
    fixed = [
        x
        for x in joint.unknowns
        if x in joint.facts.integers or any(x in f.fixed for f in joint.factors)
    ]
    if fixed:
        raise TooComplex(
            f"{fixed[0]} is discrete and cannot be summed out, and NUTS needs continuous variables."
            " Give it a short range, or a value."
        )
    region = tuple(dict.fromkeys(c for factor in joint.factors for c in factor.region))
    region = opened(region, joint.unknowns, joint.facts)
    _check_bounds(region, joint)
    us, values, jacobian = on_whole_lines(
        nested_limits(Term(region=region), joint.unknowns, joint.facts)
    )
    known = joint.known()
    parts = [
        sp.log(factor) if not isinstance(factor, sp.exp) else factor.args[0] for factor in jacobian
    ]
    for factor in joint.factors:
        term = factor.terms[0] if len(factor.terms) == 1 else Term.of(total(factor.terms, known))
        parts += [
            put(part, values).replace(
                lambda e: isinstance(e, sp.log) and isinstance(e.args[0], sp.exp),
                lambda e: e.args[0].args[0],
            )
            for part in logs(collected(term.parted(joint.unknowns)[1], known))
        ]
    if any(part.has(sp.Integral, sp.Sum) for part in parts):
        raise TooComplex(
            "a density's own normalising constant has no closed form, so NUTS has no gradient."
            " Write it with normalize=False, or use a named family."
        )
    density = LogDensity(parts, us)
    model = from_pyfunc(
        len(us),
        lambda: density,
        lambda *seeds: lambda u: {"u": np.array(u)},
        [np.dtype("float64")],
        [(len(us),)],
        ["u"],
    )
    sampler = nutpie.sample(
        model,
        draws=draws,
        tune=TUNE,
        chains=CHAINS,
        cores=1,
        seed=int(rng.integers(2**32)),
        save_warmup=False,
        progress_bar=progress,
        target_accept=0.9,
        blocking=False,
    )
    trace = _awaited(sampler, density)
    u = np.moveaxis(trace.posterior["u"].values, -1, 0)
    _check_peaks(parts, us, u)
    found = {}
    for x, value in values.items():
        own = [k for k, symbol in enumerate(us) if value.has(symbol)]
        found[x] = float_function(value, [us[k] for k in own])(*u[own])
    r_hat = arviz.rhat(trace)
    return Chains(found, float(r_hat["u"].max()), int(trace.sample_stats["diverging"].sum()))
