"""Formulas in LaTeX that needs only amsmath and amssymb, and that KaTeX and MathJax read."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp
from sympy import Expr, S
from sympy.printing.latex import LatexPrinter

from bayes_sym.algebra.atoms import Element, Largest, Mean, Smallest, Statistic, Total, size
from bayes_sym.algebra.powers import Power
from bayes_sym.numeric import special
from bayes_sym.numeric.held import Special
from bayes_sym.numeric.long_numbers import abridged_latex, is_unprintable
from bayes_sym.render import arrangement as arrange
from bayes_sym.render.latex_matrices import Matrices
from bayes_sym.render.latex_statements import Statements
from bayes_sym.render.names import name_latex, recased, script, words
from bayes_sym.render.nodes import Quantity, Times
from bayes_sym.render.printer import context_of
from bayes_sym.render.style import Style, style_of

_TALL = re.compile(r"\\(frac|binom|sum_\{|prod_\{|int|begin|left)")
_DIGITS = re.compile(r"\d|\\frac\{\d+\}\{\d+\}")
# The code for a function, with its arguments in order. Those in braces are scripts.
_FUNCTIONS = {
    "Phi": (r"\Phi", 0),
    "PhiInverse": (r"\Phi^{{-1}}", 0),
    "BetaCDF": ("I_{{{0}}}", 1, 2),
    "BetaQuantile": ("I^{{-1}}_{{{0}}}", 1, 2),
    "StudentCDF": ("F_{{t_{{{1}}}}}", 0),
    "StudentQuantile": ("F^{{-1}}_{{t_{{{1}}}}}", 0),
    "GammaQuantile": (r"F^{{-1}}_{{\operatorname{{Gamma}}({1}, 1)}}", 0),
    "Tricomi": ("U", 0, 1, 2),
    "beta": ("B", 0, 1),
    "lowergamma": (r"\gamma", 0, 1),
    "uppergamma": (r"\Gamma", 0, 1),
    "besseli": ("I_{{{0}}}", 1),
    "besselk": ("K_{{{0}}}", 1),
    "expint": ("E_{{{0}}}", 1),
}
_OPERATORS = {"sin": r"\sin", "cos": r"\cos", "tan": r"\tan", "atan": r"\arctan"}
_OPERATORS |= {"Max": r"\max", "Min": r"\min", "zeta": r"\zeta", "sinh": r"\sinh", "cosh": r"\cosh"}


class BookLatex(Statements, Matrices, LatexPrinter):
    relations = {"<": "<", ">": ">", "<=": r"\le", ">=": r"\ge", "==": "=", "!=": r"\ne"}
    printmethod = "_latex"  # how SymPy's constants know their code
    stacked = False  # above or below a bar, where limits would be tiny
    about, dots = r"\approx", r"\cdots"

    def bracket(self, code: str, pair: Sequence[str] = "()") -> str:
        if _TALL.search(code):
            return rf"\left{pair[0]}{code}\right{pair[1]}"
        if pair[0] in "([" and (code.startswith("(") or code.endswith(")")):
            return rf"\bigl{pair[0]}{code}\bigr{pair[1]}"
        return f"{pair[0]}{code}{pair[1]}"

    def listed(self, items: Sequence[Any], **changes: Any) -> str:
        codes = [self.show(item, **changes) for item in items]
        return (r",\, " if any(" " in code for code in codes) else ", ").join(codes)

    def small(self, item: Any) -> str:
        """A subscript or superscript."""
        return script(self.show(item, inline=True))

    def name(self, name: str, index: str = "") -> str:
        stem, _, place = name.rstrip("]").partition("[")
        index, context, style = index or place.replace(" ", ""), self.context, self.style
        if stem in style.symbols:
            code = style.symbols[stem]
            return f"{{{code}}}_{script(index)}" if index else code
        if style.capitals and stem in context.random and stem not in context.vectors:
            stem = recased(stem, self.random, context.names - {stem})
        elif style.capital_data and stem in context.observed:
            stem = recased(stem, True, context.names - {stem})
        return name_latex(stem, context.names, index)

    def _print_Symbol(self, expr: Expr, style: str = "plain") -> str:
        code = self.name(expr.name)
        bold = expr.name in self.context.plates & self.context.random
        if not bold or expr.name in self.style.symbols:
            return code
        return rf"\mathbf{{{code}}}" if len(code) == 1 else rf"\boldsymbol{{{code}}}"

    def _print_MatrixSymbol(self, expr: Expr) -> str:
        return self._print_Symbol(expr)

    def _print_Element(self, expr: Expr) -> str:
        return self.name(expr.name, "" if self.elementwise else self.index)

    def _print_Pick(self, expr: Expr) -> str:
        whole, index = expr.args[0], self.listed(expr.args[1:], inline=True)
        return (
            self.name(whole.name, index) if whole.is_Symbol else f"{self.base(whole)}_{{{index}}}"
        )

    def _print_str(self, text: str) -> str:
        return words(text)

    def _print_mappingproxy(self, table: Mapping[Any, Any]) -> str:
        return self._print_dict(table)

    def _print_Label(self, expr: Expr) -> str:
        return words(expr.name) or r"\text{}"

    def _print_Rational(self, expr: Expr) -> str:
        if is_unprintable(expr):
            return abridged_latex(expr)
        if self.is_plain_number(abs(expr)):
            return arrange.decimal(expr)
        top, sign = abs(expr.p), "-" if expr.p < 0 else ""
        return f"{sign}{top}/{expr.q}" if self.inline else rf"{sign}\frac{{{top}}}{{{expr.q}}}"

    def digits(self, mantissa: str, power: int) -> str:
        return rf"{mantissa} \times 10^{{{power}}}" if power else mantissa

    def _print(self, expr: Any, **options: Any) -> str:
        return r"\text{undefined}" if expr is S.NaN else str(super()._print(expr, **options))

    def base(self, expr: Expr) -> str:
        seen, code = self.seen(expr), super().base(expr)
        if code.startswith(("(", r"\left(", r"\bigl(")) and not isinstance(seen, sp.Function):
            return code
        raised = seen.is_Symbol and ("^" in code or "'" in code)
        loose = arrange.is_operator(seen) or isinstance(seen, sp.log | special.GammaCDF)
        return self.bracket(code) if raised or loose or isinstance(seen, special.GammaSF) else code

    def power(self, base: Expr, exponent: Expr) -> str:
        is_long, exponent = arrange.is_long_exponent(exponent), arrange.gathered(exponent)
        if base is S.Exp1:
            if is_long:
                return r"\exp" + self.bracket(self.show(exponent), (r"\{", r"\}"))
            return "e" if exponent == 1 else f"e^{self.small(exponent)}"
        if exponent == S.Half:
            return rf"\sqrt{{{self.show(base)}}}"
        if exponent.is_Rational:  # x^{3/2} even among decimals
            return f"{self.base(base)}^{script(str(exponent))}"
        return f"{self.base(base)}^{self.small(exponent)}"

    def juxtaposed(self, powers: Sequence[Power], alone: bool = False) -> str:
        code = ""
        for k, part in enumerate(self.powers(powers, alone)):
            base, exponent = powers[k]
            seen = self.seen(base)
            open_ended = isinstance(seen, sp.log) and not part.endswith(")")
            if k < len(powers) - 1 and exponent == 1 and (arrange.is_operator(seen) or open_ended):
                part = self.bracket(part)
            if code and _DIGITS.match(part):
                code += r" \cdot "
            elif code:
                crowded = code.endswith("!") or r"\mathrm" in code + part or code.startswith(r"\sq")
                code += r"\," if crowded or isinstance(seen, Special | sp.beta) else " "
            code += part
        return code

    def quotient(self, parts: arrange.Fraction) -> str:
        if not parts.bottom:
            return self.juxtaposed(parts.top) or "1"
        if self.inline:
            (base, exponent), *others = parts.bottom
            below = self.juxtaposed(parts.bottom)
            below = self.bracket(below) if others else below if exponent != 1 else self.base(base)
            upper = parts.top + parts.beside
            above = self.juxtaposed(upper) or "1"
            # In log 6/4 the log would seem to take the whole fraction.
            last = self.seen(upper[-1][0]) if upper and upper[-1][1] == 1 else S.One
            if arrange.is_operator(last) or (isinstance(last, sp.log) and above[-1] != ")"):
                above = self.bracket(above)
            return f"{above}/{below}"
        before = [pair for pair in parts.beside if isinstance(pair[0], sp.binomial)]
        after = [pair for pair in parts.beside if pair not in before]
        with self.setting(stacked=True):
            top, bottom = (self.juxtaposed(side, alone=True) for side in (parts.top, parts.bottom))
        codes = [
            self.juxtaposed(before),
            rf"\frac{{{top or 1}}}{{{bottom}}}",
            self.juxtaposed(after),
        ]
        return " ".join(filter(None, codes))

    def arranged(self, expr: Expr, free: bool = True) -> arrange.Fraction:
        """Books write P(a, x) as gamma(a, x)/Gamma(a), where Gamma(a) often cancels."""
        if expr.is_Mul or expr.is_Pow:
            pairs = [arrange.as_power(factor) for factor in sp.Mul.make_args(expr)]
            if any(isinstance(b, special.GammaCDF | special.GammaSF) for b, _ in pairs):
                factors = zip(sp.Mul.make_args(expr), pairs, strict=True)
                expr = sp.Mul(*(f if (g := _incomplete(b)) is b else g**e for f, (b, e) in factors))
        return super().arranged(expr, free)

    def _print_GammaCDF(self, expr: Expr) -> str:
        return self.show(_incomplete(expr))

    _print_GammaSF = _print_GammaCDF

    def _print_Times(self, expr: Expr) -> str:
        negative, expr = arrange.unsigned(expr)
        return "-" * negative + "".join(self.groups(expr)).removeprefix(r" \cdot ")

    def groups(self, expr: Expr) -> list[str]:
        """The parts of an ordered product, each with the sign of multiplication before it."""
        parts, found = expr.args if isinstance(expr, Times) else [expr], []
        for k, part in enumerate(parts):
            code = self.factor(part) if k else self._leading(part)
            if k < len(parts) - 1 and arrange.is_operator(part):
                code = self.bracket(code)
            simple = [not arrange.as_power(p)[0].args for p in (part, parts[k - 1])]
            tight = k and (any(simple) or arrange.is_operator(part))
            tight = tight and not (part.is_Pow and part.exp.could_extract_minus_sign())
            tight = tight and not any(
                p.is_Pow and not p.exp.is_Number for p in (part, parts[k - 1])
            )
            tight = tight or (k and code.startswith((r"\left(", r"\left[")))
            thin = r"\, " if isinstance(part, Quantity) and len(parts) > 3 else r"\,"
            found.append((thin if tight and not _DIGITS.match(code) else r" \cdot ") + code)
        return found

    def _leading(self, expr: Expr) -> str:
        """A first factor, whose minus needs no brackets."""
        return self.show(expr) if expr.is_Mul or expr.is_Number else self.factor(expr)

    def gamma(self, argument: Expr) -> str:
        return self.call(r"\Gamma", argument)

    def _print_Function(self, expr: Expr, exp: Any = None) -> str:
        name = type(expr).__name__
        if name not in _FUNCTIONS:
            return self.call(_OPERATORS.get(name, rf"\operatorname{{{name}}}"), *expr.args)
        head, *places = _FUNCTIONS[name]
        scripts = [self.show(arg, inline=True) for arg in expr.args]
        return self.call(str(head).format(*scripts), *(expr.args[k] for k in places))

    _print_beta = _print_lowergamma = _print_uppergamma = _print_besseli = _print_Function
    _print_besselk = _print_Max = _print_Min = _print_zeta = _print_expint = _print_Function

    def _print_betainc_regularized(self, expr: Expr, exp: Any = None) -> str:
        a, b, *ends = expr.args
        lower, upper = (special.BetaCDF(end, a, b, evaluate=False) for end in ends)
        return self.show(upper) if ends[0] == 0 else self.bracket(self.show(upper - lower))

    def _print_polygamma(self, expr: Expr) -> str:
        order = expr.args[0]
        return self.call(r"\psi" + {0: "", 1: "'"}.get(order, f"^{{({order})}}"), expr.args[1])

    def _print_harmonic(self, expr: Expr) -> str:
        order = "".join(f"^{{({self.show(r)})}}" for r in expr.args[1:] if r != 1)
        return f"H_{self.small(expr.args[0])}{order}"

    def _print_hyper(self, expr: Expr, exp: Any = None) -> str:
        parts = "; ".join(self.listed(part) for part in (expr.ap, expr.bq, [expr.argument]))
        return f"{{}}_{len(expr.ap)}F_{len(expr.bq)}" + self.bracket(parts)

    def _print_log(self, expr: Expr, exp: Any = None) -> str:
        argument = expr.args[0]
        code = self.show(argument, inline=self.inline or size(argument, 3) < 2)
        seen = self.seen(argument)
        bare = seen.is_Symbol or isinstance(seen, Quantity) or self.is_plain_number(seen)
        return f"{self.style.log} {code}" if bare else self.style.log + self.bracket(code)

    def _print_binomial(self, expr: Expr, exp: Any = None) -> str:
        return r"\binom" + "".join(f"{{{self.show(arg, inline=True)}}}" for arg in expr.args)

    def _print_Abs(self, expr: Expr, exp: Any = None) -> str:
        return self.bracket(self.show(expr.args[0]), (r"\lvert ", r"\rvert"))

    def _print_floor(self, expr: Expr, exp: Any = None) -> str:
        return self.bracket(self.show(expr.args[0]), (r"\lfloor ", r"\rfloor"))

    def _print_Statistic(self, expr: Statistic) -> str:
        body = expr.body
        if isinstance(expr, Mean):
            short = isinstance(body, Element) and len(body.name) == 1
            return rf"\{'bar' if short else 'overline'}{{{self.show(body, elementwise=True)}}}"
        if isinstance(expr, Largest | Smallest):
            return rf"\{expr.word}_{self.index} {self.factor(body)}"
        ends = (
            self.index
            if self.inline or self.stacked
            else f"{{{self.index}=1}}^{self.small(expr.length)}"
        )
        with self.setting(elementwise=False):
            return rf"\{'sum' if isinstance(expr, Total) else 'prod'}_{ends} {self.factor(body)}"

    def _print_Product(self, expr: Expr) -> str:
        own = isinstance(expr, Statistic)
        return self._print_Statistic(expr) if own else LatexPrinter._print_Product(self, expr)

    def _print_LazyProduct(self, expr: Expr) -> str:
        return rf"\prod_{self.index} {self.factor(expr.body)}"

    def _print_Integral(self, expr: Expr) -> str:
        code = "" if expr.function == 1 else self.factor(expr.function)
        for x, *ends in expr.limits:
            limits = "".join(sign + self.small(end) for sign, end in zip("_^", ends, strict=False))
            code = rf"\int{limits} {code}\,d{self.show(x)}"
        return code

    def _print_Sum(self, expr: Expr) -> str:
        code = self.factor(expr.function)
        for x, *ends in expr.limits:
            if ends:
                first = self.show(ends[0], inline=True)
                code = rf"\sum_{{{self.show(x)}={first}}}^{self.small(ends[1])} {code}"
            else:
                code = rf"\sum_{{{self.show(x)}}} {code}"
        return code

    _print_Series = _print_Sum  # SymPy has another class of this name

    def _print_Derivative(self, expr: Expr) -> str:
        ((x, order),) = expr.variable_count
        power = "" if order == 1 else f"^{order}"
        below = self.base(x) + power if power else self.show(x)
        below = r"\," * below.startswith(r"\mathrm") + below
        if expr.expr.is_Symbol:
            return rf"\frac{{d{power}{self.show(expr.expr)}}}{{d{below}}}"
        return rf"\frac{{d{power}}}{{d{below}}} {self.factor(expr.expr)}"

    def _print__Solved(self, expr: Expr) -> str:
        """A root, a quantile or the end of a region: named, with what defines it."""
        function, x, low, high, *others = expr.args
        place = rf"{self.show(x)} \in [{self.listed([low, high], inline=True)}]"
        name = type(expr).__name__
        head = rf"\operatorname{{{'argmax' if name == 'Apex' else name.lower()}}}_{{{place}}}"
        return self.call(head, function, *others)

    def _print_Deferred(self, expr: Expr) -> str:
        return self.call(rf"\operatorname{{{expr.word.replace('_', '-')}}}", *expr.args[1:])

    def indicator(self, condition: sp.Basic) -> str:
        return r"\mathbf{1}" + self.bracket(self.show(condition, inline=True), (r"\{", r"\}"))

    def _print_Piecewise(self, expr: Expr) -> str:
        if (main := arrange.main_branch(expr)) and expr.args[-1][0] == 0:
            flag = self.indicator(main[1])
            return flag if main[0] == 1 else rf"{self.factor(main[0])} \cdot {flag}"
        return self.cases([(self.show(value), when) for value, when in arrange.flattened(expr)])

    def whole(self, item: Any) -> str:
        if (main := arrange.main_branch(item)) and main[0] != 1:
            return rf"{super().whole(main[0])}, \quad {self.show(main[1])}"
        return super().whole(item)

    def _print_And(self, expr: sp.Basic) -> str:
        return r",\ ".join(self.chained(expr))

    def _print_Or(self, expr: sp.Basic) -> str:
        return r" \text{ or } ".join(r" \text{ and } ".join(self.chained(p)) for p in expr.args)

    def _print_Not(self, expr: sp.Basic) -> str:
        return r"\text{not } " + self.bracket(self.show(expr.args[0]))

    def _print_list(self, items: Any) -> str:
        return self.bracket(self.listed(list(items)), "[]")

    _print_tuple = _print_list


def _incomplete(expr: Expr) -> Expr:
    if not isinstance(expr, special.GammaCDF | special.GammaSF):
        return expr
    x, a = expr.args
    part = sp.lowergamma if expr.rising else sp.uppergamma
    return part(a, x, evaluate=False) / sp.gamma(a, evaluate=bool(a.is_Integer and a < 12))


def latex(
    item: Any, style: Style | str | None = None, symbols: Mapping[Any, str] | None = None
) -> str:
    r"""Any result in LaTeX, as a book prints it.

    `style` is "default", "mit", "stanford" or a Style. `symbols` maps names to your own LaTeX.

    >>> n, k, theta = sp.symbols("n k theta")
    >>> print(latex(theta**k * (1 - theta) ** (n - k) * sp.binomial(n, k), symbols={"theta": "q"}))
    \binom{n}{k} q^k (1 - q)^{n - k}
    """
    if hasattr(item, "latex"):
        return str(item.latex(style=style, symbols=symbols))
    return BookLatex(style_of(style, symbols), context_of(item)).whole(item)
