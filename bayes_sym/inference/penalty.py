"""The penalty that a prior adds to the sum of squares of a normal likelihood."""

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import mentions
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import log_of
from bayes_sym.algebra.squares import summands
from bayes_sym.algebra.statistics import total
from bayes_sym.algebra.terms import Term
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.gaussian import Block
from bayes_sym.errors import ModelError
from bayes_sym.families.record import Law
from bayes_sym.inference import forms
from bayes_sym.inference.binding import bound
from bayes_sym.inference.reduction import Reader
from bayes_sym.notation.given import Given
from bayes_sym.notation.program import Program


def penalty(program: Program, values: Given, target: Expr) -> Expr:
    """-2 sigma^2 log prior, less its constant: the MAP minimises the sum of squares plus this."""
    try:
        return _penalty(Reader(bound(program, values, [target], also=program.declarations)), target)
    except forms.NotLinear:
        raise ModelError(
            f"the prior of {target} or the noise is not of a form whose penalty is derived. Write"
            " each as one scale, times a known matrix if need be."
        ) from None


def _penalty(reader: Reader, target: Expr) -> Expr:
    prior = reader.random.get(getattr(target, "name", ""))
    data = [d for d in reader.random.values() if prior and prior.name in d.uses]
    if prior is None or not data or not all(map(forms.is_normal, data)):
        raise ModelError(
            f"a penalty is for a variable that the mean of normal data depends on, which {target}"
            " is not."
        )
    noise, *others = {forms.spread(d, reader.shapes)[0] for d in data}
    if others or mentions(noise, (prior.symbol,)):
        raise forms.NotLinear
    if forms.family_of(prior) == "Flat":
        return S.Zero
    if forms.family_of(prior) == "MultivariateNormal":
        size, algebra = reader.size(prior.name), reader.algebra(set(), sp.Dummy())
        form = forms.form_of(prior, size, target, {target: size}, reader.shapes)
        block = Block({target: size}, (form,), (S.One,), form.scale, algebra)
        gap = algebra.value(target) - block.rest(form)
        return tidy(noise / form.scale, Facts()) * algebra.scalar(
            gap.T * block.weighed(form, gap), "nonnegative"
        )
    if not (isinstance(prior.rule, Law) and (term := prior.rule.term(prior.symbol))):
        raise ModelError(
            f"a penalty is derived for a named family, which the prior of {target} is not."
        )
    facts = Facts((*prior.rule.conditions(), *term.region))
    log = log_of(Term(term.parted([prior.symbol])[1]).value, facts)
    parts = [
        (tidy(-2 * noise * c, facts), f)
        for c, f in summands(log, (prior.symbol,))
        if mentions(f, (prior.symbol,))
    ]
    return sp.Add(
        *(c * (total(f, prior.plate.length, facts) if prior.plate else f) for c, f in parts)
    )
