"""Normal vectors whose covariance is a multiple of one unknown matrix with a Wishart prior."""

from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, Pick
from bayes_sym.algebra.constraints import above
from bayes_sym.algebra.matrices import Inverted
from bayes_sym.algebra.terms import Term
from bayes_sym.errors import TooComplex
from bayes_sym.families import FAMILIES
from bayes_sym.families.compound import expressions
from bayes_sym.families.record import Law
from bayes_sym.families.vectors import VECTOR_FAMILIES, wishart_constant
from bayes_sym.inference import forms
from bayes_sym.inference.forms import NotLinear, family_of
from bayes_sym.inference.reduction import Gaussian, Reader, Reduction, finished, has_component
from bayes_sym.inference.validity import check_numbers
from bayes_sym.notation.program import Declaration, stem

_SCALE = sp.Symbol("scale (standardised)")


class Sample(NamedTuple):
    """`count` vectors of covariance `scale` times the matrix, with their centre and scatter."""

    count: Expr
    scale: Expr
    centre: Any
    scatter: Any


def unmatched(name: str) -> TooComplex:
    return TooComplex(
        f"of a random matrix {name}, the whole and its diagonal entries are derived, but no other"
        f" function. Normal vectors must all have a fixed multiple of {name} as their covariance"
        f" (if inverse Wishart) or precision (if Wishart), and one mean that is known, flat, or"
        " such a vector itself. Write the model in that form, and transform the draws of sample()."
    )


def _multiple(d: Declaration, matrix: Expr, kind: str, reader: Reader) -> Expr:
    """The c of a declaration whose covariance is c times the unknown covariance."""
    if family_of(d) != "MultivariateNormal":
        raise NotLinear
    scale, own_kind, own = forms.spread(d, reader.shapes)
    if (own_kind, own) != (kind, matrix) or reader.is_hidden(scale) or has_component(scale):
        raise NotLinear
    if any(e.has(Element, Pick) for e in expressions(d.rule)) or (d.plate and d.plate.first != 1):
        raise NotLinear
    return scale


def _sample(d: Declaration, scale: Expr, size: Expr, algebra: Any) -> Sample:
    data = algebra.value(sp.Symbol(d.name))
    if tuple(data.shape) != ((d.plate.length, size) if d.plate else (size, 1)):
        raise d.error(f"each vector of {d.name} must have {size} values. Check the data's shape.")
    if not d.plate:
        return Sample(S.One, scale, data, algebra.filled(0, size, size))
    n = d.plate.length
    ones = algebra.filled(1, n)
    centre = algebra.times(data.T, ones) * algebra.number(1 / n)
    centred = data - algebra.times(ones, centre.T)
    return Sample(n, scale, centre, algebra.times(centred.T, centred))


def wishart_reduction(reader: Reader) -> Reduction:
    instance = reader.instance
    prior, *others = (d for d in reader.random.values() if family_of(d).endswith("Wishart"))
    matrix, size = sp.Symbol(prior.name), reader.shapes[sp.Symbol(prior.name)][-1]
    if others or prior.plate or matrix not in reader.hidden or not size.is_Integer:
        raise NotLinear
    if any(reader.is_hidden(e) or has_component(e) for e in expressions(prior.rule)):
        raise NotLinear
    inverse = family_of(prior) == "InverseWishart"
    users = [d for d in reader.random.values() if prior.name in d.uses]
    scales = {
        d.name: _multiple(d, matrix, "cov" if inverse else "precision", reader) for d in users
    }
    data = [d for d in users if instance.is_observed(d.name)]
    means = {forms.centre(d) for d in data or users[-1:]} or {S.Zero}
    mean = means.pop()
    unknown = mean in reader.hidden
    own = reader.random[mean.name] if unknown else None
    flat = own is not None and family_of(own) == "Flat"
    future = [d for d in users if d not in data and d is not own]
    if (
        means
        or (own not in users and not flat if own else reader.is_hidden(mean))
        or (own and not flat and (own.plate or reader.is_hidden(forms.centre(own))))
        or (own and not flat and has_component(forms.centre(own)))
        or has_component(mean)
        or len(future) > 1
        or any(forms.centre(d) != mean or d.plate for d in future)
    ):
        raise NotLinear
    if flat and not data:
        raise NotLinear
    if flat:
        reader.shapes[mean] = (size,)
    (_, df), (_, written) = prior.rule.written  # type: ignore[union-attr]
    used = {sp.Symbol(name) for d in (prior, *users) for name in (d.name, *d.uses)}
    asked = (s for e in instance.questions for s in reader.inlined(e).free_symbols)
    algebra = reader.algebra({*used, *asked}, size)

    def vector(expr: Expr) -> Any:
        value = algebra.value(expr)
        return value if getattr(value, "shape", ()) else algebra.filled(value, size)

    if not algebra.is_definite(algebra.value(written)):
        raise prior.error(f"the scale of {prior.name} must be symmetric and positive definite.")
    if isinstance(explicit := algebra.value(written), sp.MatrixBase):
        check_numbers(prior, VECTOR_FAMILIES[family_of(prior)].requirements([df, explicit]))
    samples = [_sample(d, scales[d.name], size, algebra) for d in data]
    if own is not None and not flat:
        samples.append(
            Sample(
                S.One, scales[own.name], vector(forms.centre(own)), algebra.filled(0, size, size)
            )
        )
    weight, number = sp.Add(*(s.count / s.scale for s in samples)), algebra.number
    centre = (
        reduce(add, (s.centre * number(s.count / s.scale / weight) for s in samples))
        if unknown
        else vector(mean)
    )
    before = algebra.value(written if inverse else Inverted(written))
    after = reduce(
        add,
        (
            (s.scatter + algebra.times(s.centre - centre, (s.centre - centre).T) * number(s.count))
            * number(1 / s.scale)
            for s in samples
        ),
        before,
    )
    count = sp.Add(*(s.count for s in samples)) - int(unknown)
    powers = [
        (2 * sp.pi, -count * size / 2),
        *((s.scale, -s.count * size / 2) for s in samples),
        *[(weight, -size / 2)] * bool(unknown),
    ]
    powers += [
        *wishart_constant(df, algebra.exact(before), -1),
        *((b, -e) for b, e in wishart_constant(df + count, algebra.exact(after), -1)),
    ]
    region = (above(df - size + 1), *map(above, scales.values()))
    base = Reduction(
        instance,
        Term(tuple(powers), region, dimension=1),
        algebra,
        (str(mean),) * flat,
        wishart=(
            prior.name,
            inverse,
            df + count,
            after,
            (mean.name, centre, weight) if unknown else None,
        ),
    )
    # Any one direction sees the matrix as a scalar with an inverse gamma distribution.
    shape = (df + count - size + 1) / 2
    extra = [Declaration(_SCALE.name, Law(FAMILIES["InverseGamma"], (shape, S.Half)))]
    absorbed = {d.name for d in (prior, *users, *filter(None, [own]))}
    target = instance.wanted[0] if instance.wanted else S.Zero
    final = algebra.exact(after if inverse else algebra.solve(after, algebra.identity(size)))
    if target == matrix:
        reader.instance = replace(instance, wanted=(_SCALE,))
        base = replace(base, stated=(family_of(prior), (df + count, final)))
    for entry in {
        s
        for e in instance.questions
        for s in e.free_symbols
        if stem(s.name) == prior.name != s.name
    }:
        i, *rest = (int(k) for k in entry.name.partition("[")[2][:-1].split(","))
        if (
            rest != [i]
            or not 1 <= i <= size
            or len(
                {s for e in instance.questions for s in e.free_symbols} & {entry}
                ^ {
                    s
                    for e in instance.questions
                    for s in e.free_symbols
                    if stem(s.name) in absorbed
                }
            )
        ):
            raise TooComplex(
                f"of {prior.name}, the whole matrix and single diagonal entries such as"
                f" {prior.name}[1, 1] are derived. Use sample() for the rest."
            )
        value = algebra.scalar(
            (after if inverse else algebra.solve(after, algebra.identity(size)))[
                i - 1 : i, i - 1 : i
            ],
            "positive",
        )
        law = (
            Law(FAMILIES["InverseGamma"], (shape, value / 2))
            if inverse
            else Law(FAMILIES["Gamma"], ((df + count) / 2, 1 / (2 * value)))
        )
        extra.append(Declaration(entry.name, law))
    name, spread = (
        (future[0].name, scales[future[0].name]) if future else (getattr(mean, "name", ""), S.Zero)
    )
    whole = Gaussian(centre, lambda: after * number(spread + (1 / weight if unknown else 0)))
    found = finished(
        reader,
        absorbed,
        whole,
        {sp.Symbol(name): lambda: None} if future or unknown else {},
        _SCALE,
        base,
        extra,
    )
    # The matrix's law was found without whatever else is known of the vectors.
    if found.readings and (target == matrix or len(extra) > 1):
        raise NotLinear
    return found
