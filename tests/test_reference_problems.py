"""Every reference problem, by each route that a user could take to its answer."""

import pytest
import sympy as sp
from reference import SUMMARIES, assert_close, at_values, exact, given_of, leaves, problems

import bayes_sym as bs

TOPICS = (
    "conjugate",
    "discrete",
    "one-parameter",
    "objective-priors",
    "non-conjugate",
    "extremes",
    "multi-parameter",
    "regression",
    "model-choice",
    "non-conjugate-joint",
    "estimators",
    "soundness",
)
# Claims are tried in verify/test_claims.py.
PROBLEMS = [p for p in problems(*TOPICS) if any("claim" not in check for check in p["checks"])]
# A family is also named rightly by one that contains it, or that it contains.
KIN = [
    {"Gamma", "Exponential", "ChiSquared"},
    {"InverseGamma", "ScaledInverseChiSquared"},
    {"StudentT", "Cauchy"},
    {"BetaPrime", "Lomax"},
    {"Beta", "Uniform"},
    {"Binomial", "Bernoulli"},
    {"NegativeBinomial", "Geometric"},
]


def formula_of(model, check):
    """The answer with the constants of `at` still as symbols."""
    query, target, given = check["query"], check.get("target"), given_of(check)
    if query in SUMMARIES:
        return getattr(model.posterior(target, given), query)(*exact(check.get("args", [])))
    if "rule" in check:
        estimator = model.estimator(target, given, check["rule"])
        return estimator.expr if query == "estimate" else getattr(estimator, query)()
    return getattr(model, query)(*filter(None, [target]), given)


def answers(problem, check):
    model = bs.Model(problem["model"])
    at, given, query = exact(check.get("at", {})), given_of(check), check["query"]
    if query not in SUMMARIES or (at and "formula" in check and problem["topic"] != "extremes"):
        yield [at_values(leaf, at) for leaf in leaves(formula_of(model, check))], None
    if query not in SUMMARIES:
        return
    posteriors = [model.posterior(check["target"], given).subs(at)]
    data = {name: v for part in given if isinstance(part, dict) for name, v in part.items()}
    if data and "family" in check:
        general = [*(part for part in given if isinstance(part, str)), *data]
        posteriors.append(model.posterior(check["target"], general).subs(at | data))
    for posterior in posteriors:
        yield leaves(getattr(posterior, query)(*exact(check.get("args", [])))), posterior


@pytest.mark.parametrize("problem", PROBLEMS, ids=lambda problem: problem["id"])
def test_answers(problem):
    for check in (check for check in problem["checks"] if "claim" not in check):
        found = answers(problem, check)
        if "raises" in check:
            with pytest.raises(getattr(bs, check["raises"])):
                list(found)
            continue
        for got, posterior in found:
            assert_close(got, exact(check["value"]), check.get("digits", 20))
            if check["closed"]:
                assert not any(leaf.has(sp.Integral, sp.Float) for leaf in got)
            if posterior is not None and "family" in check:
                names = {posterior.family, check["family"]}
                assert len(names) == 1 or any(names <= kin for kin in KIN)


@pytest.mark.parametrize("problem", problems("conjugate", "discrete"), ids=lambda p: p["id"])
def test_formulas_are_as_short_as_the_books(problem):
    model = bs.Model(problem["model"])
    for check in (check for check in problem["checks"] if "formula" in check):
        ours = formula_of(model, check)
        main = ours.args[0][0] if isinstance(ours, sp.Piecewise) else ours
        book = sp.parse_expr(check["formula"], {name: sp.Symbol(name) for name in check["at"]})
        assert sp.count_ops(main) <= 1.5 * max(sp.count_ops(book), 2), (main, book)
