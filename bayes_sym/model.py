"""Model: declarations and values, with the questions that can be put to them."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import sympy as sp
from sympy import Expr

from bayes_sym.algebra import data
from bayes_sym.algebra.matrices import Listed
from bayes_sym.algebra.powers import log_of
from bayes_sym.distribution.promises import NONNEGATIVE, PROBABILITY, public
from bayes_sym.distribution.scalar import Distribution
from bayes_sym.errors import ModelError
from bayes_sym.inference import answers
from bayes_sym.inference.likelihood import bic
from bayes_sym.inference.penalty import penalty
from bayes_sym.inference.question import Question, check_values, evidence
from bayes_sym.notation.claim_files import model_part
from bayes_sym.notation.expressions import condition, expression
from bayes_sym.notation.given import Given, from_mapping, in_question, key_name, parsed, read_given
from bayes_sym.notation.objects import as_spec, own_symbols, program_of
from bayes_sym.notation.program import parse_model
from bayes_sym.notation.queries import Query, read_query
from bayes_sym.numeric.precision import exclusive
from bayes_sym.numeric.substitution import joined, put

if TYPE_CHECKING:
    from bayes_sym.algebra.verdict import Verdict
    from bayes_sym.estimators.coverage import CredibleInterval
    from bayes_sym.estimators.estimator import Estimator
    from bayes_sym.inference.draws import Draws
    from bayes_sym.render.derivation import Derivation


class Model:
    """A model from text, or from a mapping of SymPy symbols to distributions.

    Keywords bind names to numbers, data or distributions. `given` is everywhere a string of
    conditions, a mapping, a data frame, or a list of those.

    >>> coin = Model("theta ~ Beta(a, b); k ~ Binomial(n, theta)")
    >>> coin.posterior("theta", given="k").mean()
    (a + k)/(a + b + n)
    """

    @exclusive
    def __init__(self, model: str | Mapping[Any, Any], /, **values: Any) -> None:
        priors = {key_name(k): v for k, v in values.items() if isinstance(v, Distribution)}
        if isinstance(model, str):
            self.program = parse_model(
                model_part(model), {name: as_spec(prior, name) for name, prior in priors.items()}
            )
        elif isinstance(model, Mapping):
            self.program = program_of({**priors, **model})
        else:
            raise ModelError(
                "a model is text, or a mapping from symbols to distributions. For a file, pass"
                " path.read_text()."
            )
        self.outward = own_symbols([model, *priors.values()])
        self.values = from_mapping(
            {k: v for k, v in values.items() if key_name(k) not in priors}, self.program.scope
        )
        check_values(self.program, self.values)

    def given(self, given: Any) -> Given:
        """What a question is conditioned on, with the model's own values."""
        return self.values.plus(read_given(given, self.program.scope, self.program.names))

    def _target(self, target: Any, read: Callable[..., Any] = expression) -> Any:
        if isinstance(target, sp.Basic):
            return data.plain(target)
        if isinstance(target, list | tuple):
            parts = [self._target(part, read) for part in target]
        elif isinstance(target, str):
            parts = [read(tree, in_question(tree, self.program.scope)) for tree in parsed(target)]
        else:
            parts = []
        if not parts:
            raise ModelError(
                'a target is text such as "theta", a SymPy expression, or a list of them.'
            )
        if read is condition:
            return joined(sp.And, parts)
        return parts[0] if len(parts) == 1 and isinstance(target, str) else Listed(*parts)

    def _answer(self, kind: str, target: Any, given: Any) -> Any:
        query = Query(
            kind,
            self._target(target, condition if kind == "prob" else expression),
            self.given(given),
        )
        return answers.answer(self.program, Given(), query, self.outward)

    @public()
    def posterior(self, target: Any, given: Any = None) -> Distribution:
        """The distribution of a name, an expression or a list of them, all else integrated out."""
        found: Distribution = self._answer("distribution", target, given)
        return found

    @public()
    def prior(self, target: Any) -> Distribution:
        """The distribution before any data. It may be improper."""
        return answers.distribution(self._question(target, None).before_data())

    @public(PROBABILITY)
    def prob(self, event: Any, given: Any = None) -> Expr:
        """P(event | given).

        >>> Model("p ~ Uniform(0, 1); k ~ Binomial(5, p)").prob("p > 1/2", "k = 3")
        21/32
        """
        return self._answer("prob", event, given)

    @public()
    def expect(self, expr: Any, given: Any = None) -> Expr:
        """E[expr | given]."""
        return self._answer("mean", expr, given)

    @public(NONNEGATIVE)
    def evidence(self, given: Any = None) -> Expr:
        """The marginal likelihood of what is observed."""
        return put(answers.marginal_likelihood(self.program, self.given(given)), self.outward)

    @public()
    def log_evidence(self, given: Any = None) -> Expr:
        """The log of the evidence, as a sum of logs."""
        value, joint, _ = evidence(self.program, self.given(given))
        return put(log_of(value, joint.facts), self.outward)

    @public()
    def fisher_information(self, parameter: Any, given: Any = None) -> Expr:
        """The expected information about the parameter in all that is observed."""
        return self._answer("fisher_information", parameter, given)

    @public()
    def mle(self, parameter: Any, given: Any = None) -> Expr:
        """The parameter's part of the likelihood's joint maximum, over the priors' supports."""
        return self._answer("mle", parameter, given)

    @public()
    def bic(self, given: Any = None) -> Expr:
        """k log n - 2 max log-likelihood, so that lower is better."""
        return put(bic(self.program, self.given(given)), self.outward)

    @public()
    def penalty(self, coefficients: Any) -> Expr:
        """What the prior adds to the sum of squares that the MAP minimises.

        >>> Model("b ~ Normal(0, var=sigma^2/lambda); y ~ Normal(b*x, sd=sigma)").penalty("b")
        b**2*lambda
        """
        return put(penalty(self.program, self.values, self._target(coefficients)), self.outward)

    @public()
    def sample(
        self, given: Any = None, draws: int = 1000, rng: Any = None, progress: bool = True
    ) -> "Draws":
        """Four chains of draws of all that is unobserved: exact where closed, by NUTS elsewhere."""
        from bayes_sym.inference.draws import sample

        return sample(self.program, self.given(given), draws, rng, progress)

    def query(self, text: str) -> Query:
        """A query as it is understood."""
        return read_query(text, self.program.scope, self.program.names)

    @public()
    def ask(self, query: str) -> Any:
        """The answer to a query such as "E[theta | k = 3]" or "theta | k"."""
        return answers.answer(self.program, self.values, self.query(query), self.outward)

    @public()
    def explain(self, query: str) -> "Derivation":
        """How the answer to a query is derived."""
        from bayes_sym.inference.explain import explain

        return explain(self.program, self.values, self.query(query), self.outward)

    def latex(self, **options: Any) -> str:
        """The model in LaTeX, with each parameterisation plain to see."""
        from bayes_sym.inference.explain import model_latex

        return model_latex(self.program, self.values, **options)

    @public()
    def verify(self, claim: str, given: Any = None, seconds: float = 10) -> "Verdict":
        """Prove a claim such as "E[theta | k] = (k + 1)/(n + 2)", or refute it."""
        from bayes_sym.verify.claims import verify

        return verify(self.program, self.given(given), claim, self.outward, seconds)

    @public()
    def estimator(self, target: Any, given: Any, rule: Any = None, loss: Any = None) -> "Estimator":
        """A rule that turns data into an estimate, with its errors.

        `rule` is "map", "lms", "median", "llms", "mle" or a formula in the data. `loss` asks
        for the Bayes rule of "squared", "absolute", a formula in `estimate`, or a table of costs.

        >>> coin = Model("theta ~ Uniform(0, 1); k ~ Binomial(n, theta)")
        >>> coin.estimator("theta", "k", "map").mse()
        1/(6*n)
        """
        from bayes_sym.estimators.estimator import Estimator

        return Estimator(self._question(target, given), rule, loss)

    @public()
    def credible(self, target: Any, given: Any, level: Any = 0.95) -> "CredibleInterval":
        """The equal-tailed interval as a rule, with its coverage, derivation and figure."""
        from bayes_sym.estimators.coverage import CredibleInterval

        return CredibleInterval(self._question(target, given), level)

    @public(PROBABILITY)
    def coverage(self, target: Any, given: Any, level: Any = 0.95) -> Expr:
        """How often the credible interval covers the truth, as a function of the truth."""
        return self.credible(target, given, level).coverage()

    def _question(self, target: Any, given: Any) -> Question:
        return Question(self.program, self.given(given), self._target(target), self.outward)

    def __repr__(self) -> str:
        from bayes_sym.inference.explain import model_text

        return model_text(self.program, self.values)

    def _repr_latex_(self) -> str:
        return self.latex()
