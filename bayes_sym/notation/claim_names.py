"""What the names in a claim stand for: a query, a name of its own, or one of the model's."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bayes_sym.notation.claims import EQUAL, Clause
from bayes_sym.notation.grammar import Tree
from bayes_sym.notation.latex_names import Vocabulary
from bayes_sym.notation.program import Program
from bayes_sym.notation.queries import HEADS

ESTIMATES = {"MAP": "mode", "LMS": "mean", "MLE": "mle", "ML": "mle"}


def names_in(*trees: Tree) -> set[str]:
    parts = (part for tree in trees for part in tree.walk())
    return {part.token.text for part in parts if part.kind in ("name", "named")}


def definition(left: Tree, right: Tree) -> tuple[Tree, Tree] | None:
    """The name and formula of `c = ...`, or of `tau^2 = ...` or `1/tau^2 = ...` solved for tau."""
    while left.kind != "name":
        first, *others = left.parts or (left,)
        if left.kind == "*" and first[:2] == ("number", first.token._replace(text="1")):
            if len(others) != 1 or others[0].kind != "invert":
                return None
            left, right = others[0].parts[0], Tree("invert", left.token, (right,))
        elif left.kind == "^" and not names_in(others[0]):
            exponent = Tree("invert", left.token, (others[0],))
            left, right = first, Tree("^", left.token, (right, exponent))
        else:
            return None
    return left, right


@dataclass(frozen=True)
class Queries:
    """Tells a query from a product or a component. `defined` has the claim's own names."""

    program: Program
    defined: Collection[str] = ()

    def _is_product(self, tree: Tree) -> bool:
        """Is p(1 - p) a product, because p is a name and the bracket holds no variable alone?"""
        if tree.token.text not in self.program.names and tree.token.text not in self.defined:
            return False
        if tree.kind == "index":
            is_numbered = len(tree.parts) > 1 and tree.parts[1].kind == "number"
            has_entries = is_numbered or tree.token.text in self.program.lengths
            return has_entries and tree.parts[-1].kind != "given"
        kinds = [part.kind for part in tree.parts]
        return len(kinds) == 1 and kinds[0] not in ("name", "named", "compare", "and", "or")

    def is_query(self, tree: Tree) -> bool:
        name = tree.token.text
        if tree.kind == "name":
            head, _, rule = name.rpartition("_")
            return bool(head) and rule.upper() in ESTIMATES and name not in self.program.names
        is_node = name == "Quantile" and len(tree.parts) == 5  # of a formula, as it is printed
        is_headed = tree.kind in ("call", "index") and name in HEADS and not is_node
        return tree.kind == "subject" or (is_headed and not self._is_product(tree))

    def within(self, *trees: Tree) -> Iterator[Tree]:
        return (part for tree in trees for part in tree.walk() if self.is_query(part))


class _Names(NamedTuple):
    """The model's variables, and its own name for each that is written in the other letter case."""

    variables: frozenset[str]
    aliases: Mapping[str, str]


def _renamed(tree: Tree, names: Mapping[str, str]) -> Tree:
    parts = tuple(_renamed(part, names) for part in tree.parts)
    named = tree.kind in ("name", "named", "index")
    text = names.get(tree.token.text, tree.token.text) if named else tree.token.text
    return Tree(tree.kind, tree.token._replace(text=text), parts)


def _item(tree: Tree, names: _Names) -> Tree:
    """One thing that a query asks about or is given."""
    aliases = names.aliases
    if tree.kind == "given":
        return tree._replace(parts=tuple(_item(part, names) for part in tree.parts))
    sides = (Tree("name", tree.token), *tree.parts) if tree.kind == "named" else tree.parts
    is_equation = tree.kind == "named" or (tree.kind == "compare" and tree.token.text[0] == "=")
    if is_equation and all(side.kind == "name" for side in sides):
        first, second = (aliases.get(side.token.text, side.token.text) for side in sides)
        if first == second:  # K = k only says that K is observed
            return Tree("name", tree.token._replace(kind="name", text=first))
    # In X > x the small letter is a value. It is told apart by a prime until the query is answered.
    present = names_in(tree)
    pairs = [pair for pair in aliases.items() if present.issuperset(pair)]
    values = {max(pair): pair[1] + "'" for pair in pairs}
    if any(name in names.variables and name[0].isupper() for name in present):  # so it is in Y > x
        values |= {n: aliases[n] + "'" for n in present & aliases.keys() if n[0].islower()}
    return _unified(_renamed(tree, values), names)


def _check_cases(items: Sequence[Tree], names: _Names) -> None:
    """Who writes P(N = k) for the model's n may mean a value by k, and not the model's k."""
    given = names_in(*(item for item in items if item.kind == "given"))
    seen = {names.aliases.get(name, name) for name in given}
    events = (p for item in items if item.kind != "given" for p in item.walk())
    for event in (event for event in events if event.kind in ("compare", "named")):
        present = names_in(event)
        capitals = {names.aliases[n] for n in present & names.aliases.keys() if n[0].isupper()}
        small = {n for n in present & names.variables if len(n) == 1 and n.islower()}
        if capitals and (doubtful := small - capitals - seen):
            x = min(doubtful)
            raise event.error(
                f"beside a capital, {x} may be the variable or a value. Write {x.upper()} for the"
                " variable, or another letter for a value."
            )


def _unified(tree: Tree, names: _Names) -> Tree:
    """With a variable and its value, which books write as X and x, under the model's one name."""
    indexed = tree.kind == "index"
    if tree.kind == "subject" or (tree.kind in ("call", "index") and tree.token.text in HEADS):
        _check_cases(tree.parts[indexed:], names)
        items = (_item(part, names) for part in tree.parts[indexed:])
        return tree._replace(parts=(*tree.parts[:indexed], *items))
    bare = _renamed(tree._replace(parts=()), names.aliases)
    return bare._replace(parts=tuple(_unified(part, names) for part in tree.parts))


def _is_defined(name: str, meant: str, formula: Tree, sides: list[Tree], queries: Queries) -> bool:
    """Does `V = formula` make a name of its own, where the model has a variable v?

    It does not if it gives a value to a variable that a query is about or is given: K = 3, K = n.
    """
    asked, used = list(queries.within(*sides)), names_in(formula)
    given = (part for query in asked for part in query.walk() if part.kind == "given")
    observed = names_in(*given)
    if not used.isdisjoint(queries.program.scope.declared) or any(queries.within(formula)):
        return used != {meant} or formula.kind != "name"
    if name in names_in(*asked):
        return False
    is_used = sum(name in names_in(side) for side in sides) > 1
    return is_used and (bool(used) or meant not in observed)


def _with_means(tree: Tree, means: Mapping[str, str]) -> Tree:
    if tree.kind == "name" and tree.token.text in means:
        plate = Tree("name", tree.token._replace(text=means[tree.token.text]))
        return Tree("call", tree.token._replace(text="mean"), (plate,))
    return tree._replace(parts=tuple(_with_means(part, means) for part in tree.parts))


def with_model_names(clauses: list[Clause], program: Program) -> list[Clause]:
    """The clauses with the model's own name for each variable that is in the other letter case,
    and with mean(y) for ybar."""
    vocabulary, queries = Vocabulary.of(program), Queries(program)
    sides = [side for clause in clauses for side in clause.sides]
    names = names_in(*sides) - program.names
    aliases = {name: meant for name in names if (meant := vocabulary.meant(name)) != name}
    barred = {n: vocabulary.meant(n[:-3].rstrip("_")) for n in names if n.endswith("bar")}
    means = {name: plate for name, plate in barred.items() if plate in program.lengths}
    for clause in clauses[1:]:
        is_equation = bool(clause.relations) and clause.relations[0].text == EQUAL
        if is_equation and (found := definition(*clause.sides[:2])):
            name, formula = found[0].token.text, found[1]
            if name in aliases and _is_defined(name, aliases[name], formula, sides, queries):
                del aliases[name]
            if means.get(name) in {*map(vocabulary.meant, names_in(formula))}:  # as a weighted mean
                del means[name]
    own = _Names(program.scope.declared, aliases)
    return [
        clause._replace(sides=tuple(_with_means(_unified(s, own), means) for s in clause.sides))
        for clause in clauses
    ]
