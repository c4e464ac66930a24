"""Derive Bayesian posteriors in closed form, show the steps, check formulas, and evaluate fast."""

from importlib import import_module
from typing import Any

from bayes_sym.comparison import compare
from bayes_sym.constructors import Constructor
from bayes_sym.distribution.scalar import Distribution
from bayes_sym.errors import (
    AmbiguousMode,
    BayesSymError,
    ImpossibleObservation,
    ImproperPosterior,
    ImproperPrior,
    ModelError,
    SamplingWarning,
    TooComplex,
    UndefinedMoment,
    UnusedDataWarning,
)
from bayes_sym.families import FAMILIES, register
from bayes_sym.families.record import Family
from bayes_sym.families.vectors import VECTOR_FAMILIES
from bayes_sym.model import Model
from bayes_sym.notation.objects import IID
from bayes_sym.notation.specs import COMPOUNDS
from bayes_sym.numeric.precision import set_time_limit

__all__ = [
    "IID",
    "AmbiguousMode",
    "BayesSymError",
    "Distribution",
    "Family",
    "ImpossibleObservation",
    "ImproperPosterior",
    "ImproperPrior",
    "Model",
    "ModelError",
    "SamplingWarning",
    "TooComplex",
    "UndefinedMoment",
    "UnusedDataWarning",
    "compare",
    "register",
    "set_time_limit",
]


# These are imported on first use, which keeps `import bayes_sym` close to `import sympy`.
_LATER = {
    "Derivation": "render.derivation",
    "Estimator": "estimators.estimator",
    "Style": "render.style",
    "Verdict": "algebra.verdict",
    "init_printing": "render.notebook",
    "latex": "render.latex",
    "plot_priors": "distribution.plots",
    "plot_updating": "distribution.plots",
    "plot_risks": "estimators.figures",
    "set_threads": "arrays.threads",
    "text": "render.text",
}


def __getattr__(name: str) -> Any:
    """bs.Beta, bs.Mixture and every other family, including those registered later."""
    if name in _LATER:
        return getattr(import_module(f"{__name__}.{_LATER[name]}"), name)
    if name in FAMILIES or name in VECTOR_FAMILIES or name in COMPOUNDS:
        return Constructor(name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_LATER, *FAMILIES, *VECTOR_FAMILIES, *COMPOUNDS]
