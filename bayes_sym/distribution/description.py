"""A distribution in one formula, and in a table of its summaries."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.atoms import mentions, size
from bayes_sym.algebra.constraints import boolean, within
from bayes_sym.algebra.matrices import Listed
from bayes_sym.algebra.powers import collected, product
from bayes_sym.calculus.outcomes import ratio
from bayes_sym.calculus.rules import eliminate
from bayes_sym.distribution.derivations.script import density
from bayes_sym.distribution.derivations.tables import values_of
from bayes_sym.distribution.marginal import Marginal
from bayes_sym.errors import AmbiguousMode, TooComplex, UndefinedMoment
from bayes_sym.families.compound import Categorical, Mixture, PointMass, Spec, Truncated
from bayes_sym.numeric.substitution import put
from bayes_sym.render.arrangement import main_branch
from bayes_sym.render.fitting import shortened
from bayes_sym.render.latex import BookLatex
from bayes_sym.render.notebook import Summary
from bayes_sym.render.printer import BookPrinter, context_of
from bayes_sym.render.style import Style, style_of
from bayes_sym.render.text import TextPrinter

if TYPE_CHECKING:
    from bayes_sym.distribution.scalar import Distribution

_MAX_PARTS = 4  # of a mixture
_READABLE = 40  # operations in a density that is shown with its constant


def _compound(m: Marginal) -> Mixture | Truncated | None:
    """A few whole kernels and atoms are a mixture, and part of one kernel is a truncation."""
    if not 0 < len(m.terms) <= _MAX_PARTS or m.is_scattered or m.discrete:
        return None
    weights: list[Expr] = [m.mass(value) for value in m.atoms]
    parts: list[Spec] = [PointMass(value) for value in m.atoms]
    for term, low, high in m.spans:
        found = eliminate(term.on(within(m.x, low, high)), m.x, m.facts, closed_only=True)
        if term.region or found is None or len(found[0]) != 1 or len(found[1]) != 1:
            return None
        (step,) = found[1]
        if step.rule not in ("recognise", "truncate"):
            return None
        parts.append(step.law if step.rule == "recognise" else Truncated(step.law, low, high))
        weights.append(ratio(found[0], m.constant, m.facts))
    if len(parts) > 1:
        return Mixture(Listed(*weights), tuple(parts))
    return parts[0] if parts and isinstance(parts[0], Truncated) else None


def _spec(dist: "Distribution") -> Any:
    """What would stand after the ~, if anything would."""
    solution = dist.source.solution
    if solution.target.is_Matrix:
        return getattr(dist, "law", None)
    m = dist.marginal
    if dist.source.declared is not None or m.law:
        return dist.source.declared or m.law
    if not solution.proper:
        return None
    if not (values := values_of(m)):
        return _compound(m)
    masses = Listed(*map(m.mass, values))
    return PointMass(values[0]) if len(values) == 1 else Categorical(tuple(values), masses)


def _formula(dist: "Distribution") -> tuple[Expr, bool, Expr, sp.Basic]:
    """The density's name, whether the formula is all of it or only its kernel, that, and where."""
    solution = dist.source.solution
    name, given = solution.name, solution.conditioning
    if solution.target.is_Matrix:
        targets = name.args if isinstance(name, Listed) else name
        joint, left = solution.joint, density(targets, given, False)
        kernel = sp.Symbol("likelihood") * sp.Symbol("prior")
        if solution.block is None and set(solution.target) == set(joint.unknowns):
            term, *others = joint.terms
            if not (others or term.points):
                own = [c for c in term.region if mentions(c.gap, joint.unknowns)]
                powers = collected(term.parted(joint.unknowns)[1], joint.known())
                return left, False, product(powers), boolean(own)
        return left, False, kernel, sp.true
    m = dist.marginal
    x = name if name.is_Symbol else sp.Symbol("z")
    left = density(
        x if name.is_Symbol else sp.Eq(name, x, evaluate=False), given, m.discrete or m.is_scattered
    )
    whole = (
        m.pdf(m.x)
        if m.atoms or m.is_scattered or (solution.proper and dist.is_closed_form)
        else None
    )
    if whole is not None and (m.atoms or m.is_scattered or size(whole, _READABLE) < _READABLE):
        value, where = main_branch(whole) or (whole, sp.true)
        return left, solution.proper, put(value, {m.x: x}), put(where, {m.x: x})
    return left, False, put(m.whole_density(), {m.x: x}), boolean(within(x, *m.ends))


def _printed(
    dist: "Distribution", kind: type[BookPrinter], style: Style, signs: tuple[str, str]
) -> str:
    try:
        spec = _spec(dist)
        if spec is not None:
            return kind(style, context_of(spec)).whole(spec)
        left, is_whole, value, where = _formula(dist)
    except TooComplex:
        name = dist.source.solution.name
        return kind(style, context_of(name)).whole(
            density(name, dist.source.solution.conditioning, False)
        )
    value, is_rounded = shortened(value)
    printer = kind(style, context_of([value, where, left]))
    printer.abridged = True
    sign = (printer.about if is_rounded else "=") if is_whole else signs[0]
    beside = "" if where is sp.true else signs[1] + printer.show(where)
    return f"{printer.show(left)} {sign} {printer.whole(value)}{beside}"


def in_latex(
    dist: "Distribution", style: Style | str | None, symbols: Mapping[Any, str] | None
) -> str:
    return _printed(dist, BookLatex, style_of(style, symbols), (r"\propto", r", \quad "))


def in_text(dist: "Distribution") -> str:
    return _printed(dist, TextPrinter, style_of(None), ("∝", " for "))


def _entry(method: Callable[[], Any]) -> Any:
    try:
        return method()
    except AmbiguousMode:
        return "not unique"
    except UndefinedMoment:
        return "none"
    except TooComplex:
        return "not derived"


def summary(dist: "Distribution", level: Any) -> Summary:
    """For a vector, each entry has a row for each component."""
    interval = _entry(lambda: list(dist.interval(level)))
    if not isinstance(interval, str) and interval[0].is_Matrix:
        interval = interval[0].row_join(interval[1])
    entries = {
        "mean (LMS)": _entry(dist.mean),
        "standard deviation": _entry(dist.std),
        "median": _entry(dist.median),
        "mode (MAP)": _entry(dist.mode),
        f"{100 * float(level):g}% interval": interval,
    }
    return Summary(entries)
