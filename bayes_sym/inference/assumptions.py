"""What a model takes for granted of its constants: its `assume` lines, and what books leave unsaid.

A book that writes var = sigma^2/n means a positive sigma and a positive n, and one that uses S as a
covariance means a symmetric, positive definite S.
"""

from collections.abc import Iterable, Iterator
from dataclasses import fields
from functools import partial

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.atoms import Index, Pick, component
from bayes_sym.algebra.constraints import Constraint, above, regions
from bayes_sym.algebra.data import Column
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.matrices import (
    Diagonal,
    Dot,
    Eye,
    Inverted,
    Listed,
    Transposed,
)
from bayes_sym.algebra.properties import MatrixProperty, definite, positive_minors
from bayes_sym.families import compound
from bayes_sym.families.compound import Spec, VectorLaw, transformed
from bayes_sym.families.record import NONNEGATIVE, POSITIVE, Domain, Law
from bayes_sym.families.vectors import VECTOR_FAMILIES
from bayes_sym.inference.binding import Instance
from bayes_sym.notation.program import Program, stem
from bayes_sym.numeric.substitution import put


def _laws(item: object) -> Iterator[Law | VectorLaw]:
    if isinstance(item, Law | VectorLaw):
        yield item
    elif isinstance(item, compound.Mixture | compound.Truncated | compound.Choice | tuple):
        parts = item if isinstance(item, tuple) else (getattr(item, f.name) for f in fields(item))
        yield from (law for part in parts for law in _laws(part))


def _written_laws(program: Program) -> Iterator[Law | VectorLaw]:
    """The laws that the user wrote, with derived quantities written out.

    A posterior that serves as a prior is not one: its variance may be c^2 for a c of either sign.
    """
    formulas: dict[Expr, Expr] = {}
    for d in program.declarations.values():
        rule = transformed(d.rule, partial(put, values=formulas)) if formulas else d.rule
        if isinstance(rule, Expr):
            formulas[d.symbol] = rule
        else:
            laws = _laws(rule)
            yield from (w for w in laws if (w.written if isinstance(w, Law) else not w.is_derived))


def _vector_arguments(law: VectorLaw) -> Iterator[tuple[Expr, str, bool]]:
    """Each argument, its kind, and whether its entries must be positive."""
    kinds = VECTOR_FAMILIES[law.name].parameters.values()
    for (_, value), (kind, domain) in zip(law.written, kinds, strict=True):
        yield value, kind, domain is POSITIVE


def _definite_parts(matrix: Expr) -> Iterator[Expr]:
    """The terms and factors of a covariance that are covariances or variances themselves."""
    yield matrix
    if matrix.is_Add or matrix.is_Mul or isinstance(matrix, Inverted | Transposed):
        yield from (part for arg in matrix.args for part in _definite_parts(arg))
    elif isinstance(matrix, Dot) and isinstance(matrix.args[0], Dot):
        (left, middle), right = matrix.args[0].args, matrix.args[1]
        if left == Transposed(right) or right == Transposed(left):
            yield from _definite_parts(middle)


def matrix_properties(program: Program) -> dict[str, type[MatrixProperty]]:
    """What is known of each declared matrix. One that is not listed is general."""
    stated = [fact for fact in program.assumptions if isinstance(fact, MatrixProperty)]
    found = {fact.matrix: type(fact) for fact in sorted(stated, key=lambda f: f.func is definite)}
    squares = {name for name, shape in program.shapes.items() if len(shape) > 1}
    laws = (law for law in _written_laws(program) if squares and isinstance(law, VectorLaw))
    for value, kind, _ in (argument for law in laws for argument in _vector_arguments(law)):
        parts = _definite_parts(value) if kind == "matrix" else ()
        found |= {p.name: definite for p in parts if p.is_Symbol and p.name in squares}
    return found


def entries(program: Program, name: str) -> sp.ImmutableMatrix:
    """A declared vector or matrix of known size, in symbols. A symmetric one repeats them."""
    shape = program.shapes[name]
    order = sorted if name in matrix_properties(program) else list
    return sp.ImmutableMatrix(
        *(*shape, 1)[:2], lambda *at: component(name, *order(k + 1 for k in at[: len(shape)]))
    )


def _variances(matrix: Expr) -> Iterator[Expr]:
    """What must be positive in a covariance: its diagonal, and a number that scales it."""
    for part in _definite_parts(matrix):
        if isinstance(part, Listed) and all(isinstance(row, Listed) for row in part.args):
            yield from (row.args[k] for k, row in enumerate(part.args) if k < len(row.args))
        elif isinstance(part, Diagonal):
            yield from part.args
        elif part.is_Mul:
            yield part


def _signed_arguments(law: Law | VectorLaw) -> Iterator[tuple[Expr, Domain]]:
    if isinstance(law, Law):
        own = law.requirements()
        yield from ((r.value, r.domain) for r in own if r.domain in (POSITIVE, NONNEGATIVE))
        return
    for value, kind, is_positive in _vector_arguments(law):
        parts = _variances(value) if kind == "matrix" else [value] * is_positive
        yield from ((part, POSITIVE) for part in parts)


def _is_never_negative(rule: Spec | Expr) -> bool:
    if isinstance(rule, Law):
        return bool(rule.support[0].is_nonnegative)
    if isinstance(rule, compound.Written | compound.Truncated):
        return bool(rule.low.is_nonnegative)
    if isinstance(rule, compound.Objective):  # with no range, it has the one that is needed
        return not rule.ends or bool(rule.ends[0].is_nonnegative)
    return False


def allows_negative(x: Expr, said: Facts) -> bool:
    """Do conditions take back that x is positive, as x < 0, x != 0 and x > -1 all do?"""
    span = said.range(x)
    return span.high <= 0 or -sp.oo < span.low < 0 or (x in said.excluded and span.low < 0)


def _of_any_sign(said: list[Constraint], constants: frozenset[str]) -> set[str]:
    """The constants that these conditions allow to be negative, or that cannot all be positive."""
    own = [c for c in said if {stem(x.name) for x in c.gap.free_symbols} <= constants]
    alone = [c for c in own if len(c.gap.free_symbols) == 1]
    symbols = {x for c in own for x in c.gap.free_symbols}
    facts = Facts(alone)
    found = {x for x in symbols if allows_negative(x, facts)}
    facts = facts.given(map(above, symbols - found))
    found |= {x for c in own if facts.entails(c) is False for x in c.gap.free_symbols}
    return {x.name for x in found}


class _Signs:
    """Finds the constants that are positive because a product of their powers must be."""

    def __init__(self, instance: Instance, laws: list[Law | VectorLaw]) -> None:
        self.instance, self.program = instance, instance.whole
        self.matrices = {name for name, shape in self.program.shapes.items() if len(shape) > 1}
        stated = [put(fact, instance.constants) for fact in scalar_assumptions(self.program)]
        options = [regions(fact) for fact in (*stated, *instance.given.events)]
        said = [c for either in options for region in either for c in region]
        # An ordering such as Uniform(s, 0) gives s a sign too.
        said += [c for law in laws if isinstance(law, Law) for c in law.ordering()]
        self.any_sign = _of_any_sign(said, self.program.constants)

    def _is_positive(self, x: Expr) -> bool:
        if stem(x.name) in self.program.scope.declared:
            d = self.program.declarations.get(x.name) or self.program.declarations.get(stem(x.name))
            return d is not None and _is_never_negative(d.rule)
        if x.name in self.matrices:  # a covariance
            return True
        if (column := self.instance.column(stem(x.name))) is not None:
            return _all_positive(column)
        return stem(x.name) in self.program.constants and x.name not in self.any_sign

    def _is_open(self, x: Expr) -> bool:
        name = stem(x.name)
        is_set = name in self.instance.given.values or name in self.matrices
        return name in self.program.constants and not is_set and not isinstance(x, Index)

    def positive(self, value: Expr) -> Iterator[Expr]:
        if isinstance(value, sp.Piecewise | Listed | Pick):
            options = [pair[0] for pair in value.args] if value.is_Piecewise else value.args
            for option in options[:1] if isinstance(value, Pick) else options:
                yield from self.positive(option)
            return
        powers = list(_powers(value))
        # Two factors may both be negative, so one of unknown sign leaves the others' open.
        is_plain = all(self._cannot_be_negative(base) for base, is_even in powers if not is_even)
        for base, is_even in powers:
            if not (is_even or is_plain):
                continue
            if base.is_Symbol and self._is_open(base) and self._is_positive(base):
                yield base
            elif isinstance(base, sp.Piecewise | Listed | Pick):
                yield from self.positive(base)

    def _cannot_be_negative(self, base: Expr) -> bool:
        if base.is_Symbol:
            return isinstance(base, Index) or self._is_positive(base)
        if isinstance(base, Eye | Diagonal | Inverted | Listed | Dot):  # a covariance
            return True
        return Facts(above(x) for x in base.free_symbols if self._is_positive(x)).nonnegative(base)


def _all_positive(column: Column) -> bool:
    if column.is_long:
        return bool((column.items > 0).all())
    return all(isinstance(item, Expr) and not item.is_nonpositive for item in column)


def _powers(value: Expr, is_even: bool = False) -> Iterator[tuple[Expr, bool]]:
    """The bases of a product, each with whether an even power hides its sign."""
    if value.is_Mul:
        yield from (pair for factor in value.args for pair in _powers(factor, is_even))
    elif value.is_Pow:
        yield from _powers(value.base, is_even or bool(value.exp.is_even))
    else:
        yield value, is_even


def scalar_assumptions(program: Program) -> list[sp.Basic]:
    """The `assume` lines that compare numbers."""
    return [fact for fact in program.assumptions if not isinstance(fact, MatrixProperty)]


def unsaid(instance: Instance, used: Iterable[sp.Basic]) -> list[Constraint]:
    """Of the constants in `used`: their unsaid signs, and the minors of their definite matrices."""
    program, found = instance.whole, list[Constraint]()
    laws = list(_written_laws(program))
    arguments = (pair for law in laws for pair in _signed_arguments(law))
    values = [(value, domain) for value, domain in arguments if value.args and value.free_symbols]
    stated = [fact.matrix for fact in program.assumptions if isinstance(fact, definite)]
    symbols = {x for expr in used for x in expr.free_symbols} if values or stated else set()
    if values:
        signs = _Signs(instance, laws)
        domains = {  # a Poisson's exposure may be 0, unless it must be positive elsewhere
            x.name: domain
            for value, domain in sorted(values, key=lambda pair: pair[1] is POSITIVE)
            for x in signs.positive(value)
        }
        for x in sorted((x for x in symbols if x.is_Symbol), key=str):
            if domain := domains.get(x.name) or domains.get(stem(x.name)):
                found += domain.region(x)
    for name in stated:
        if all(size.is_Integer for size in program.shapes[name]):
            matrix = entries(program, name)
            minors = () if symbols.isdisjoint(matrix) else positive_minors(matrix)
            found += (c for minor in minors for c in regions(minor)[0])
    return found
