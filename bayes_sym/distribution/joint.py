"""The distribution of a list, a vector, a plate or a matrix."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from math import prod
from numbers import Integral
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NoReturn

import sympy as sp
from sympy import Expr, S
from sympy.matrices.expressions.sets import MatrixSet

from bayes_sym.algebra.atoms import Label
from bayes_sym.algebra.constraints import equal
from bayes_sym.algebra.data import listed, read
from bayes_sym.algebra.matrices import Listed, is_matrix, shaped
from bayes_sym.algebra.terms import Term, put_all
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus import means
from bayes_sym.calculus.candidates import ManyModes
from bayes_sym.calculus.joint import Joint
from bayes_sym.calculus.outcomes import ratio
from bayes_sym.distribution.joint_density import JointDensity
from bayes_sym.distribution.promises import NONNEGATIVE, PROBABILITY, public
from bayes_sym.distribution.scalar import Distribution
from bayes_sym.distribution.vector_laws import NamedVector, recognised
from bayes_sym.errors import AmbiguousMode, ImproperPrior, ModelError, TooComplex, UndefinedMoment
from bayes_sym.families.compound import Spec, VectorLaw
from bayes_sym.numeric.nodes import Opaque
from bayes_sym.numeric.precision import exclusive, infinite
from bayes_sym.numeric.substitution import compare, joined, restricted

if TYPE_CHECKING:
    from bayes_sym.distribution.joint_compiled import JointEvaluator


class JointDistribution(Distribution):
    """Its mean and mode are matrices. `dist[k]` is the marginal of component k, counted from 0."""

    @property
    def targets(self) -> Any:
        """The components, as formulas in the unknowns."""
        return self.source.solution.target

    def _needs_one(self) -> ModelError:
        return ModelError(
            f"{self.source.solution.name} has several components, so this is not defined for it."
            " Ask it of one, as dist[0]."
        )

    @property
    def marginal(self) -> NoReturn:
        raise self._needs_one()

    def shrinkage(self, of: str = "mean") -> NoReturn:
        raise self._needs_one()

    def normal_approximation(self, at: str = "mode") -> NoReturn:
        raise self._needs_one()

    def explore(self, **ranges: Any) -> NoReturn:
        raise self._needs_one()

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        size = S(self.targets.shape[0] * self.targets.shape[1])
        if not size.is_Integer:
            raise TooComplex(
                f"{self.source.solution.name} has {size} components. Give the data, or give {size}"
                " a value."
            )
        return int(size)

    @exclusive
    def __getitem__(self, place: int) -> Distribution:
        if not isinstance(place, Integral):
            raise ModelError(
                f"a component of {self.source.solution.name} is picked by one whole number, counted"
                f" from 0 and row by row, not by {place!r}. Write dist[0]."
            )
        return Distribution(
            self.source.about(
                range(len(self))[place] if S(self.targets.shape[0]).is_Integer else place
            )
        )

    @cached_property
    def components(self) -> tuple[Distribution, ...]:
        return tuple(self[k] for k in range(len(self)))

    @property
    def _is_block(self) -> bool:
        """Was it eliminated as a whole? Then the solution's joint does not hold its components."""
        solution = self.source.solution
        return solution.mode is not None or isinstance(solution.stated, NamedVector)

    def _asked(self, formula: sp.Basic) -> tuple[Joint, Any]:
        """A formula in the components, with the joint that its unknowns are in."""
        if not self._is_block:
            return self.source.solution.joint, formula
        solution = self.source.asking(formula).solution
        return solution.joint, solution.target

    @cached_property
    def _density(self) -> JointDensity:
        len(self)  # refuses a size that is a symbol
        if self._is_block:
            raise TooComplex(
                f"the joint density of {self.source.solution.name} is not derived. Ask for that of"
                " one component, or use sample()."
            )
        return JointDensity.of(self.source.solution)

    @cached_property
    def law(self) -> NamedVector | None:
        solution = self.source.solution
        if isinstance(solution.stated, NamedVector):
            return solution.stated
        if solution.mode is not None or not solution.proper:
            return None
        try:
            density = self._density
            terms, facts = density.joint.terms, density.joint.facts
        except TooComplex:
            return None
        return recognised(terms[0], density.variables, facts) if len(terms) == 1 else None

    def _require_proper(self, what: str) -> None:
        if not self.source.solution.proper:
            raise ImproperPrior(
                f"the prior of {self.source.solution.name} is improper, so it has no {what}."
                " Condition on data."
            )

    def _matrix(self, value: Any, what: str) -> Any:
        self._require_proper(what)
        if not isinstance(value, sp.MatrixBase):
            return value
        if any(entry is S.NaN for entry in value):
            why = (
                "its density rises towards the edge of its range. Use the mean."
                if what == "mode"
                else "its tails are too heavy. Use the mode."
            )
            raise UndefinedMoment(
                f"the {what} of {self.source.solution.name} does not exist: {why}"
            )
        facts = self.source.solution.joint.facts
        return sp.ImmutableMatrix(value.applyfunc(lambda entry: self._result(tidy(entry, facts))))

    def _each(self, method: str, *args: Any) -> Any:
        entries = [getattr(part, method)(*args) for part in self.components]
        return sp.ImmutableMatrix(*self.targets.shape, entries)

    @property
    @exclusive
    def family(self) -> str | None:
        return self.law.family.name if self.law else None

    @property
    @public()
    def params(self) -> Mapping[Any, Any]:
        return MappingProxyType(
            {k: v.xreplace(self.source.outward) for k, v in self.law.params.items()}
            if self.law
            else {}
        )

    @property
    @public()
    def support(self) -> sp.Set:
        """The product of the components' supports, which holds the joint's."""
        if not isinstance(self.targets, sp.MatrixBase):
            return MatrixSet(*self.targets.shape, S.Reals)
        return sp.ProductSet(*(part.support for part in self.components))

    @property
    @exclusive
    def is_closed_form(self) -> bool:
        if self.law or self.source.solution.mode is not None:
            return bool(self.law)
        return not any(
            t.value.has(Opaque)
            for t in (*self._density.joint.terms, *self.source.solution.joint.normalised.terms)
        )

    @public()
    def mean(self) -> Any:
        return self._matrix(
            self.law.family.mean(*self.law.args) if self.law else self._each("mean"), "mean"
        )

    @public()
    def covariance(self) -> Any:
        if self.law and self.law.family.covariance:
            return self._matrix(self.law.family.covariance(*self.law.args), "covariance")
        if self.targets.shape[1] > 1:
            raise TooComplex(
                "the covariance of a matrix's entries is not derived. Ask for variance() of a"
                " diagonal entry."
            )
        centres, entries = self.mean(), [self.targets[k] for k in range(len(self))]

        def entry(i: int, j: int) -> Expr:
            if i == j:
                return self[i].variance()
            if infinite(centres[i]) or infinite(centres[j]):
                return S.NaN
            joint, product = self._asked(sp.expand_mul(entries[i] * entries[j]))
            found = means.expect(joint, product) - centres[i] * centres[j]
            exists = joined(sp.And, [means.where_finite(centres[k]) for k in (i, j)])
            return restricted(found, exists, S.NaN)

        upper = {(i, j): entry(i, j) for j in range(len(self)) for i in range(j + 1)}
        return self._matrix(
            sp.Matrix(len(self), len(self), lambda i, j: upper[min(i, j), max(i, j)]), "covariance"
        )

    @public(NONNEGATIVE)
    def variance(self) -> Any:
        """The variance of each component."""
        return self._each("variance")

    @public(NONNEGATIVE)
    def std(self) -> Any:
        return self._each("std")

    @public()
    def quantile(self, p: Any) -> Any:
        """Each component's own quantile."""
        return self._each("quantile", p)

    @public()
    def modes(self) -> list[Any]:
        solution = self.source.solution
        if solution.mode is not None:
            return [self._matrix(solution.mode(), "mode")]
        if self.law and self.law.family.mode:
            return [self._matrix(self.law.family.mode(*self.law.args), "mode")]
        found = self._density.modes(lambda place, p: self[place].quantile(p))
        return [sp.ImmutableMatrix(*self.targets.shape, [*map(self._result, p)]) for p in found]

    @public()
    def mode(self) -> Any:
        """The joint mode, which need not be the marginal modes."""
        try:
            first, *others = self.modes()
        except ManyModes as tie:
            raise AmbiguousMode(str(tie)) from None
        if others:
            raise AmbiguousMode(
                f"{self.source.solution.name} has {len(others) + 1} modes. Use modes()."
            )
        return first

    def _point(self, x: Any) -> Any:
        point = shaped(listed(read(x, "x")), {})
        if not is_matrix(point) or point.shape != self.targets.shape:
            raise ModelError(
                f"a point of {self.source.solution.name} has the shape {self.targets.shape}. Give a"
                " list of that shape."
            )
        return point

    @public(NONNEGATIVE)
    def pdf(self, x: Any) -> Expr:
        """The joint density or mass at a list of values."""
        point, solution = self._point(x), self.source.solution
        for place, value in enumerate(point):
            if isinstance(value, Label):
                self[place].pmf(value)  # refuses a label that the component does not have
            is_between = value.is_number and not value.is_Integer
            if infinite(value) or (
                is_between and solution.joint.facts.is_integer(self.targets[place])
            ):
                return S.Zero
        if not self.law:
            constant = solution.joint.normalised.terms if solution.proper else [Term()]
            return self._result(self._density.at(list(point), constant))
        if self.law.family.is_matrix and point != point.T:
            return S.Zero
        variables = sp.ImmutableMatrix(*point.shape, lambda *_: sp.Dummy())
        values = dict(zip(variables, point, strict=True))
        terms = [
            replace(t, points=()).on(equal(values[v], at) for v, at in t.points)
            for t in put_all([self.law.family.term(variables, *self.law.args)], values)
        ]
        return self._result(ratio(terms, [Term()], solution.joint.facts))

    pmf = pdf

    @public(PROBABILITY)
    def cdf(self, x: Any) -> Expr:
        """The chance that every component is at most its value."""
        self._require_proper("CDF")
        if self._point(x).has(Label):
            raise UndefinedMoment(
                f"{self.source.solution.name} takes labels, so it has no CDF. Use mode() or pmf()."
            )
        event = joined(
            sp.And,
            [compare("<=", *pair) for pair in zip(self.targets, self._point(x), strict=True)],
        )
        joint, own = self._asked(event)
        return self._result(means.prob(joint, own))

    @public()
    def to_scipy(self) -> Any:
        from bayes_sym.distribution.frozen import vector_to_scipy

        return vector_to_scipy(self.law)

    @public()
    def sample(self, size: Any = None, rng: Any = None) -> Any:
        """Exact draws, with the components along the last axis."""
        from bayes_sym.distribution.sampling import generator_of, shape_of

        self._require_proper("draws")
        generator, shape = generator_of(rng), shape_of(size)
        if self.law and hasattr(frozen := self.to_scipy(), "rvs"):
            found = frozen.rvs(max(prod(shape), 1), random_state=generator)
        else:
            found = self.source.draws(max(prod(shape), 1), generator)
        own = [n for k, n in enumerate(self.targets.shape) if not k or n > 1]
        return found.reshape(-1, *own)[: prod(shape)].reshape(*shape, *own)

    @exclusive
    def as_spec(self) -> Spec:
        if (declared := self.source.declared) is not None:
            return declared
        if not self.law or not isinstance(self.targets, sp.MatrixBase):
            raise ModelError(
                "only a joint with a named family and known size can be a prior. Put both sets of"
                " data in one model."
            )

        def written(value: Any) -> Expr:
            rows = value.tolist() if is_matrix(value) else None
            return (
                value
                if rows is None
                else Listed(*(Listed(*row) if len(row) > 1 else row[0] for row in rows))
            )

        return VectorLaw(
            self.law.family.name,
            tuple((k, written(v)) for k, v in self.law.params.items()),
            is_derived=True,
        )

    @public()
    def compile(self) -> "JointEvaluator":  # type: ignore[override]
        from bayes_sym.distribution.joint_compiled import JointEvaluator

        return JointEvaluator(self)
