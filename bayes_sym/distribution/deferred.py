"""A summary with no formula, as an expression that is worked out once it has numbers."""

from dataclasses import dataclass
from typing import Any

import sympy as sp
from sympy import Expr

from bayes_sym.errors import AmbiguousMode, ImpossibleObservation, ImproperPosterior, TooComplex
from bayes_sym.numeric.evaluate import evaluate
from bayes_sym.numeric.precision import Real
from bayes_sym.numeric.substitution import put


@dataclass(frozen=True, eq=False)
class Task:
    """`distribution.method(*args)`, or the entry of it at `path`."""

    distribution: Any
    method: str
    path: tuple[int, ...] = ()

    def run(self, values: dict[Expr, Expr], args: tuple[Expr, ...]) -> Expr:
        try:
            result = getattr(self.distribution.subs(values), self.method)(*args)
        except (AmbiguousMode, ImpossibleObservation, ImproperPosterior):
            return sp.nan
        if self.method == "hpd" and len(result) > 1:
            raise TooComplex(
                "at these values the region has several pieces. Call subs() on the distribution"
                " before hpd()."
            )
        for k in self.path:
            result = result[k]
        return result


class _Handle(sp.Atom):
    __slots__ = ("symbols", "task")

    def __new__(cls, task: Task, symbols: tuple[Expr, ...]) -> Any:
        handle = sp.Atom.__new__(cls)
        handle.task, handle.symbols = task, symbols
        return handle

    def __getnewargs__(self) -> tuple[object, ...]:
        return self.task, self.symbols

    def _hashable_content(self) -> tuple[object, ...]:
        return (id(self.task),)


class Deferred(Expr):
    """Args are a handle on the task, the values of its symbols, then the method's arguments."""

    is_commutative = True
    is_number = False
    is_opaque = True

    def __new__(cls, handle: _Handle, *args: Expr) -> Any:
        if all(arg.is_number for arg in args):
            return handle.task.run(
                dict(zip(handle.symbols, args, strict=False)), args[len(handle.symbols) :]
            )
        return Expr.__new__(cls, handle, *args)

    def digits_at(self, values: dict[Expr, Expr], prec: int) -> Real:
        """Its value at one point of a sum or an integral."""
        found = put(self, values)
        if isinstance(found, Deferred):
            raise TooComplex(f"{self} has no numerical value. Give a value to each name in it.")
        return evaluate(found, prec)

    @property
    def word(self) -> str:
        task = self.args[0].task
        return str(task.method) + "".join(("_low", "_high")[k] for k in task.path[1:])

    def _sympystr(self, printer: Any) -> str:
        return f"{self.word}({', '.join(map(printer._print, self.args[1:]))})"


def deferred(task: Task, symbols: set[Expr], *args: Expr) -> Expr:
    ordered = tuple(sorted(symbols, key=sp.default_sort_key))
    return Expr.__new__(Deferred, _Handle(task, ordered), *ordered, *args)
