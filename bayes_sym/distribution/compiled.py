"""A distribution's compiled form: called like `subs` with arrays, it answers in float64."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from bayes_sym.algebra.atoms import Label
from bayes_sym.algebra.frames import paired_arguments
from bayes_sym.arrays.formula import Conditions
from bayes_sym.arrays.function import Arguments
from bayes_sym.arrays.rows import as_numbers
from bayes_sym.calculus.gaussian import NeedsValue
from bayes_sym.distribution.batch import Batch, Setting
from bayes_sym.distribution.plan import Plan
from bayes_sym.distribution.row_by_row import RowByRow
from bayes_sym.distribution.scalar import Distribution
from bayes_sym.errors import BayesSymError
from bayes_sym.families.compound import expressions
from bayes_sym.numeric.precision import exclusive

_FEW_ROWS = 100  # sets of data that are solved sooner than a formula in their entries is derived


class _Reading(NamedTuple):
    """How one set of keys is read. `whole` are put in exactly, since they cannot be rows."""

    names: tuple[str, ...]
    whole: tuple[Any, ...]
    setting: Setting | None


def _first_row(value: Any, rank: int) -> Any:
    array = np.asarray(value)
    return array[(0,) * (array.ndim - rank)]


class Evaluator:
    """Called like `subs`, with arrays that broadcast. A plate's data run along the last axis.

    >>> import bayes_sym as bs
    >>> coin = bs.Model("theta ~ Beta(a, b); k ~ Binomial(n, theta)")
    >>> evaluator = coin.posterior("theta", given="k").compile()
    >>> evaluator(a=1, b=1, n=[2, 8], k=[1, 7]).mean()
    array([0.5, 0.8])
    """

    def __init__(self, distribution: Distribution) -> None:
        self.distribution, self.plan = distribution, Plan(distribution.marginal)
        rules = (d.rule for d in distribution.source.program.declarations.values())
        tests = (t for rule in rules for e in expressions(rule) for t in e.atoms(sp.Eq, sp.Ne))
        # Numbers in place of labels match none, so the exact engine is asked whether they may be.
        self._textual = {s.name for t in tests if t.has(Label) for s in t.args if s.is_Symbol}
        self._readings: dict[tuple[Any, ...], _Reading] = {}

    def __reduce__(self) -> tuple[type, tuple[Distribution]]:
        return Evaluator, (self.distribution,)

    def __repr__(self) -> str:
        target, names = self.distribution.source.solution.name, ", ".join(sorted(self.plan.names))
        return f"<compiled distribution of {target}, a function of ({names})>"

    def source(self, *summaries: str) -> str:
        """The Python that is generated for these summaries, or for the usual ones.

        >>> import bayes_sym as bs
        >>> print(bs.Model("x ~ Gamma(a, rate=b)").prior("x").compile().source("mean"))
        def mean(a_, b_):
            return [((a_/b_), None)]
        """
        found = []
        for summary in summaries or ("mean", "variance", "mode", "logpdf", "cdf", "interval"):
            route = next(self.plan.routes(summary), None)
            found += [program.source for program in route.programs] if route else []
        return "\n".join(dict.fromkeys(found)).strip()

    @exclusive
    def _reading(self, keys: tuple[Any, ...]) -> _Reading:
        distribution, plan, source = self.distribution, self.plan, self.distribution.source
        stems = {name.partition("[")[0] for name in plan.names}
        names = {key: source.name_of(key) for key in keys}
        own = {key for key, name in names.items() if name in plan.names | stems}
        others = [
            key for key, name in names.items() if key not in own and name not in source.plates
        ]
        is_block = source.solution.block is not None
        whole = [key for key in keys if source.rank(key) > (key not in others and not is_block)]
        # A summary is put in as a symbol, and what then follows is compiled.
        symbols = {key: sp.Symbol(f"{names[key]}'") for key in others}
        if symbols and not whole:
            try:
                distribution = distribution.subs(symbols)
            except BayesSymError:
                whole = others
        if whole:
            return _Reading((), tuple(whole), None)
        plan = Plan(distribution.marginal) if symbols else plan
        names |= {key: symbol.name for key, symbol in symbols.items()}
        arguments = Arguments(names.values(), plan.names, source.plates)
        conditions = Conditions(plan.requirements, arguments.names, arguments.lengths)
        setting = Setting(self.distribution, names, plan, arguments, conditions)
        return _Reading(tuple(names.values()), (), setting)

    def _in_regression(self, values: Mapping[Any, Any]) -> Any:
        """A block is solved for whole vectors, so they are put in before anything is compiled."""
        source = self.distribution.source
        ranks = {key: source.rank(key) for key in values}
        many = {
            key: v for key, v in values.items() if as_numbers(v, str(key), {}).ndim > ranks[key]
        }
        vectors = [key for key in many if ranks[key]]
        if any(ranks[key] > 1 or len(many[key]) <= _FEW_ROWS for key in vectors):
            return RowByRow(self, values, ranks)
        try:
            found = self.distribution.subs({k: v for k, v in values.items() if k not in many})
        except NeedsValue:
            if not many:
                raise
            return RowByRow(self, values, ranks)
        if vectors and found.source.solution.block is not None:
            return RowByRow(self, values, ranks)
        return found.compile()(many)

    def __call__(self, mapping: Mapping[Any, Any] | None = None, /, **values: Any) -> Any:
        """A `Batch`, or for a regression on several sets of data a `RowByRow`."""
        values, source = paired_arguments(mapping, values), self.distribution.source
        keys = tuple(values)
        for key, value in values.items():  # a frame of one column is one sample, not many of one
            if len(getattr(value, "columns", ())) == 1 and source.rank(key) == 1:
                values[key] = value[value.columns[0]]
        for key in self._textual.intersection(keys) if self._textual else ():
            if np.asarray(values[key]).dtype.kind in "biuf":
                self.distribution.subs({key: _first_row(values[key], source.rank(key))})
        if keys not in self._readings:
            self._readings[keys] = self._reading(keys)
        names, whole, setting = self._readings[keys]
        if whole and source.solution.block is not None and any(map(source.rank, whole)):
            return self._in_regression(values)
        whole = whole or tuple(
            k for k, v in values.items() if type(v) is float and abs(v) == np.inf
        )
        if whole or setting is None:
            evaluator = self.distribution.subs({key: values[key] for key in whole}).compile()
            return evaluator({key: value for key, value in values.items() if key not in whole})
        return Batch(
            setting, setting.arguments.rows(dict(zip(names, values.values(), strict=True)))
        )
