"""The functions that a formula may call, each with its number of arguments."""

from collections.abc import Callable

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra import matrices
from bayes_sym.numeric import build, special
from bayes_sym.numeric.substitution import absolute, floor

FUNCTIONS: dict[str, tuple[int, Callable[..., Expr]]] = {
    "exp": (1, build.exp),
    "log": (1, sp.log),
    "ln": (1, sp.log),
    "sqrt": (1, lambda x: build.power(x, S.Half)),
    "abs": (1, absolute),
    "sign": (1, sp.sign),
    "sin": (1, sp.sin),
    "cos": (1, sp.cos),
    "tan": (1, sp.tan),
    "atan": (1, sp.atan),
    "floor": (1, floor),
    "ceil": (1, lambda x: -floor(-x)),
    "round": (1, lambda x: floor(x + S.Half)),
    "factorial": (1, build.factorial),
    "binomial": (2, build.binomial),
    "logit": (1, lambda p: sp.log(p / (1 - p))),
    "expit": (1, lambda x: 1 / (1 + build.exp(-x))),
    "erf": (1, sp.erf),
    "erfc": (1, lambda x: 2 * special.Phi(-sp.sqrt(2) * x)),
    "digamma": (1, lambda x: sp.polygamma(0, x, evaluate=False)),
    "trigamma": (1, lambda x: sp.polygamma(1, x, evaluate=False)),
    "besseli": (2, sp.besseli),
    "besselk": (2, sp.besselk),
    "Phi": (1, special.Phi),
    "PhiInverse": (1, special.PhiInverse),
    "BetaCDF": (3, special.BetaCDF),
    "BetaQuantile": (3, special.BetaQuantile),
    "GammaCDF": (2, special.GammaCDF),
    "GammaSF": (2, special.GammaSF),
    "GammaQuantile": (2, special.GammaQuantile),
    "StudentCDF": (2, special.StudentCDF),
    "StudentQuantile": (2, special.StudentQuantile),
    "Identity": (1, matrices.Eye),
    "inv": (1, matrices.Inverted),
    "diag": (1, matrices.Diagonal),
    **dict.fromkeys(("GammaFn", "Gamma", "gamma"), (1, build.gamma)),
    **dict.fromkeys(("BetaFn", "B", "beta"), (2, build.beta)),
}
ONLY_IN_CLAIMS = {
    f.__name__: f
    for f in (sp.sinh, sp.cosh, sp.tanh, sp.asin, sp.acos, sp.asinh, sp.Ei, sp.Si, sp.Ci)
}
