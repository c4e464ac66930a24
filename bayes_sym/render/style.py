"""The notation in which formulas are printed, and what is known about their symbols."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from bayes_sym.algebra.facts import Facts
from bayes_sym.errors import ModelError, near_match


@dataclass(frozen=True)
class Style:
    r"""A lecturer's notation. The defaults write f(\theta \mid k) and \mathbb{E}[\Theta].

    `capitals` writes random variables in upper case and their values in lower case.
    `subscripts` names the variables under each density. `capital_data` writes data as Y.

    >>> import sympy
    >>> from bayes_sym.render.latex import latex
    >>> print(latex(sympy.log(sympy.Symbol("x")), style=Style(log=r"\ln")))
    \ln x
    """

    capitals: bool = True
    subscripts: bool = False
    capital_data: bool = False
    density: str = "f"
    mass: str = "p"
    probability: str = r"\mathbb{P}"
    expectation: str = r"\mathbb{E}"
    normal: str = r"\mathcal{N}"
    log: str = r"\log"
    digits: int = 4
    symbols: Mapping[str, str] = field(default_factory=dict)


STYLES = {
    "default": Style(),
    "mit": Style(subscripts=True, probability=r"\mathbf{P}", expectation=r"\mathbf{E}", normal="N"),
    "stanford": Style(capitals=False, capital_data=True, mass="f"),
}


def style_of(style: Style | str | None, symbols: Mapping[Any, str] | None = None) -> Style:
    """The style with this name, and with the user's own LaTeX for some names."""
    if not isinstance(style, Style):
        name = str(style or "default").lower()
        if name not in STYLES:
            raise ModelError(
                f"{style} is not a style. Use one of {', '.join(STYLES)}, or a Style."
                + near_match(name, STYLES)
            )
        style = STYLES[name]
    own = {str(name): code for name, code in (symbols or {}).items()}
    return replace(style, symbols={**style.symbols, **own}) if own else style


@dataclass(frozen=True)
class Context:
    """What the model says about the names in a formula.

    `names` are all that are in use, so that no two print alike. `plates` run along an index,
    and `vectors` keep their case, since a capital would mean a matrix.
    `decimals` writes 1/2 as 0.5; left as None, the formula's other numbers decide.
    """

    names: frozenset[str] = frozenset()
    random: frozenset[str] = frozenset()
    observed: frozenset[str] = frozenset()
    plates: frozenset[str] = frozenset()
    vectors: frozenset[str] = frozenset()
    facts: Facts = field(default_factory=Facts)
    decimals: bool | None = None
