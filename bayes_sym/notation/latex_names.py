r"""Which of a model's names a letter with its accent, subscript and square stands for."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from bayes_sym.algebra.atoms import Label
from bayes_sym.algebra.matrices import Listed
from bayes_sym.families.compound import VectorLaw, expressions
from bayes_sym.notation.program import Program, stem

_SPREADS = ("sigma", "tau", "s")  # whose 2 is a square
_OTHER_SPELLINGS = {
    "lambda": ("lam", "lambda_"),
    "epsilon": ("eps", "varepsilon"),
    "varepsilon": ("epsilon", "eps"),
    "varphi": ("phi",),
    "vartheta": ("theta",),
    "ell": ("l",),
}


def other_case(name: str) -> str:
    """Theta for theta, and x for X."""
    return name[:1].swapcase() + name[1:]


class Written(NamedTuple):
    r"""\hat\theta_{0,a} is the letter theta with the accent hat and the subscripts 0 and a."""

    letter: str
    accent: str = ""
    below: tuple[str, ...] = ()

    def spellings(self, squared: bool = False) -> Iterator[str]:
        """The names under which a model may have it, or its square. The first is the usual one."""
        for letter in (self.letter, *_OTHER_SPELLINGS.get(self.letter, ())):
            for head in dict.fromkeys(
                [letter + self.accent, f"{letter}_{self.accent}".rstrip("_")]
            ):
                tight = "".join(part if part.isdigit() else f"_{part}" for part in self.below)
                for tail in (tight, "".join(f"_{p}" for p in self.below), "".join(self.below)):
                    if not squared:
                        yield head + tail
                        continue
                    for square in ("2", "_2", "sq", "_sq"):
                        yield from (head + square + tail, head + tail + square)


class Vocabulary(NamedTuple):
    """What a model calls things. `plates` and `matrices` have their lengths and widths as text."""

    names: frozenset[str]
    variables: frozenset[str]
    labels: frozenset[str]
    plates: Mapping[str, str]
    matrices: Mapping[str, str]
    vectors: frozenset[str]
    parameters: frozenset[str]  # the variables that others depend on

    @staticmethod
    def of(program: Program) -> "Vocabulary":
        rules = {name: d.rule for name, d in program.declarations.items()}
        parts = [part for rule in rules.values() for part in expressions(rule)]
        vectors = {name for name, rule in rules.items() if isinstance(rule, VectorLaw | Listed)}
        return Vocabulary(
            program.names,
            program.scope.declared,
            frozenset(label.name for part in parts for label in part.atoms(Label)),
            {name: str(length) for name, length in program.lengths.items()},
            {name: str(shape[-1]) for name, shape in program.shapes.items() if len(shape) > 1},
            frozenset(vectors | {stem(name) for name in program.names if name != stem(name)}),
            program.scope.declared & {stem(s.name) for part in parts for s in part.free_symbols},
        )

    def meant(self, name: str) -> str:
        """The model's own name for one that may be written in the other letter case."""
        other = other_case(name)
        is_other = name not in self.names and (other in self.variables or other in self.plates)
        return other if is_other else name

    def find(self, written: Written, squared: bool = False) -> str | None:
        """The name, in the letter case that was written, if the model has it in either."""
        options = list(written.spellings(squared))
        if squared and (
            written.letter.lower() not in _SPREADS or f"{written.letter}1" in self.names
        ):
            options = [name for name in options if "sq" in name]  # x2 is just the second x
        exact = next((name for name in options if name in self.names), None)
        return exact or next((name for name in options if self.meant(name) in self.names), None)

    def length(self, name: str) -> str | None:
        return self.plates.get(self.meant(name))

    @property
    def with_entries(self) -> frozenset[str]:
        return self.vectors.union(self.plates)

    def has_entries(self, name: str) -> bool:
        return self.meant(name) in self.with_entries
