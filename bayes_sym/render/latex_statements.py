"""LaTeX for what is said about random variables: densities, expectations and laws."""

from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.atoms import Statistic
from bayes_sym.algebra.matrices import Listed
from bayes_sym.families import compound
from bayes_sym.families.record import Law
from bayes_sym.render.arrangement import flattened
from bayes_sym.render.names import script
from bayes_sym.render.nodes import Distributed, Quantity
from bayes_sym.render.printer import BookPrinter

_OPERATORS = {
    "variance": "Var",
    "std": "SD",
    "covariance": "Cov",
    "median": "median",
    "quantile": "Q",
    "interval": "CI",
    "hpd": "HPD",
    "fisher_information": "I",
    "likelihood": "L",
}
_ESTIMATES = {"mode": "MAP", "lms": "LMS", "mle": "ML"}


class Statements(BookPrinter):
    def bracket(self, code: str, pair: Sequence[str] = "()") -> str:
        raise NotImplementedError

    def _observation(self, item: sp.Basic) -> str:
        """K = k, where the variable and its value are written differently."""
        if isinstance(item, sp.Eq):
            return f"{self.show(item.lhs, random=True)} = {self.show(item.rhs)}"
        variable = self.show(item, random=True, inline=True)
        value = self.show(item, random=False, inline=True)
        if not isinstance(item, Expr) or variable == value:
            return variable
        whole = isinstance(item, Statistic) or getattr(item, "name", "") in self.context.plates
        return value if whole else f"{variable} = {value}"

    def _value(self, item: sp.Basic) -> str:
        """The argument of a density. Only a subscript can say whose value a bare number is."""
        if isinstance(item, sp.Eq):
            return self.show(item.rhs) if self.style.subscripts else self._observation(item)
        return self.show(item, random=not isinstance(item, Expr), inline=True)

    @staticmethod
    def _barred(targets: Sequence[str], given: Sequence[str], bar: str = r" \mid ") -> str:
        return bar.join(filter(None, [", ".join(targets), ", ".join(given)]))

    def _density(self, item: Quantity) -> str:
        head = self.style.density if item.kind == "density" else self.style.mass
        targets = item.targets
        if item.at is not None:
            targets = (sp.Eq(targets[0], item.at, evaluate=False),)
        if self.style.subscripts:
            names = [
                [
                    self.show(p.lhs if isinstance(p, sp.Eq) else p, random=True, inline=True)
                    for p in side
                    if isinstance(p, Expr | sp.Eq)
                ]
                for side in (targets, item.given)
            ]
            head += "_" + script(self._barred(names[0], names[1])) if names[0] else ""
        points, given = ([self._value(part) for part in side] for side in (targets, item.given))
        return head + self.bracket(self._barred(points, given))

    def _print_Quantity(self, item: Quantity) -> str:
        if item.kind == "shown":
            return self.show(item.targets[0])
        if item.kind == "argmin":
            x, objective = item.targets
            body = self.bracket(self.show(objective), "[]")
            return rf"\operatorname{{argmin}}_{script(self.show(x))} {body}"
        if item.kind == "norm":
            return rf"\lVert {self.show(item.targets[0])}\rVert_1"
        if item.kind in ("density", "mass"):
            return self._density(item)
        if item.kind in _ESTIMATES:
            code = ", ".join(self.show(target) for target in item.targets)
            code = f"({code})" if len(item.targets) > 1 else code
            hat = "hat" if item.targets[0].is_Symbol and "{" not in code else "widehat"
            return rf"\{hat}{{{code}}}_{{\mathrm{{{_ESTIMATES[item.kind]}}}}}"
        if item.kind in ("likelihood", "fisher_information"):
            return self.call(_OPERATORS[item.kind], *item.targets)
        targets = [
            self._observation(target)
            if isinstance(target, sp.Eq) and target.rhs.is_Atom and not target.rhs.free_symbols
            else self.show(
                target, random=item.kind != "mean" or not target.has(Quantity), inline=True
            )
            for target in item.targets
        ]
        inside = self._barred(targets, [self._observation(part) for part in item.given])
        if item.kind == "mean":
            return self.style.expectation + self.bracket(inside, "[]")
        if item.kind == "prob":
            return self.style.probability + self.bracket(inside)
        level = "" if item.at is None else f"_{{{self.level(item.at)}}}"
        name = _OPERATORS.get(item.kind, item.kind)
        return rf"\operatorname{{{name}}}{level}{self.bracket(inside)}"

    def subject(self, item: Distributed) -> str:
        """What stands left of the tilde."""
        targets = [self.show(target, random=True) for target in item.targets]
        return self._barred(targets, [self._observation(part) for part in item.given])

    def _print_Distributed(self, item: Distributed) -> str:
        return rf"{self.subject(item)} \sim {self.show(item.law)}"

    def family(self, name: str, arguments: Sequence[tuple[str, Any]]) -> str:
        normal = name in ("Normal", "MultivariateNormal")
        head = self.style.normal if normal else rf"\operatorname{{{name}}}"
        codes = [rf"\text{{{k}}} = " * bool(k) + self.show(value) for k, value in arguments]
        spaced = any(" " in code for code in codes)
        return head + (self.bracket((r",\, " if spaced else ", ").join(codes)) if codes else "")

    def _print_Law(self, law: Law) -> str:
        switches = {part for arg in law.args for part in arg.atoms(sp.Piecewise)}
        switches -= {part for s in switches for arg in s.args for part in arg.atoms(sp.Piecewise)}
        sums = (s for arg in law.args for s in arg.atoms(Statistic, sp.Integral))
        # One law for each case reads better than cases in an argument.
        if len(switches) == 1 and not any(s.has(*switches) for s in sums):
            (switch,) = switches
            return self.cases(
                [(self.show(law.put({switch: v})), when) for v, when in flattened(switch)]
            )
        if law.family.name == "Normal":  # books give the variance, however the model gave it
            return self._positional("Normal", *law.args)
        return super()._print_Law(law)

    def _print_dict(self, table: Mapping[Any, Any]) -> str:
        return r",\ ".join(rf"{self.show(k)}\colon {self.show(v)}" for k, v in table.items())

    def _print_Mixture(self, spec: compound.Mixture) -> str:
        if not isinstance(spec.weights, Listed):
            return super()._print_Mixture(spec)
        pairs = zip(spec.weights.args, spec.parts, strict=True)
        return " + ".join(
            rf"{self.factor(weight)}\,"
            + (self.bracket(self.show(part)) if type(part) is type(spec) else self.show(part))
            for weight, part in pairs
        )

    def _print_Truncated(self, spec: compound.Truncated) -> str:
        ends = self.listed([spec.low, spec.high], inline=True)
        pair = "[("[bool(spec.low.is_infinite)] + "])"[bool(spec.high.is_infinite)]
        return rf"{self.show(spec.inner)} \text{{ truncated to }} {self.bracket(ends, pair)}"

    def _print_Choice(self, spec: Any) -> str:
        branches = []
        while isinstance(spec, compound.Choice):
            branches.append((self.show(spec.first), spec.condition))
            spec = spec.second
        return self.cases([*branches, (self.show(spec), sp.true)])

    def cases(self, branches: Sequence[tuple[str, sp.Basic]]) -> str:
        rows = [
            code
            + " & "
            + (r"\text{otherwise}" if when is sp.true else self.show(when, inline=True))
            for code, when in branches
        ]
        return r"\begin{cases} " + r" \\ ".join(rows) + r" \end{cases}"
