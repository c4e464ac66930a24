"""A family's name in a formula: `p(theta | k) = Beta(a, b)` names a distribution."""

from contextlib import suppress

from bayes_sym.errors import ModelError
from bayes_sym.notation.claim_names import Queries, names_in
from bayes_sym.notation.claims import DISTRIBUTED, EQUAL, PROPORTIONAL, Clause
from bayes_sym.notation.grammar import Tree
from bayes_sym.notation.queries import HEADS
from bayes_sym.notation.specs import full_name
from bayes_sym.notation.tokens import Token

# The functions that are spelled as a family is, by their number of arguments.
_FUNCTIONS = {
    1: ("exp", "Gamma", "gamma"),
    2: ("B", "beta", "binomial", "uppergamma"),
}


def family_of(tree: Tree) -> str | None:
    """The family that a call names, if it names one."""
    with suppress(ModelError):
        return full_name(tree.token.text) if tree.kind == "call" else None
    return None


def is_family(tree: Tree, queries: Queries) -> bool:
    name, count = tree.token.text, len(tree.parts)
    is_product = count == 1 and (name in queries.program.names or name in queries.defined)
    return bool(family_of(tree)) and name not in _FUNCTIONS.get(count, ()) and not is_product


def _subject(tree: Tree, queries: Queries) -> Tree | None:
    """What stands inside a density whose variables are given no values."""
    if HEADS.get(tree.token.text) not in ("pdf", "prob") or not queries.is_query(tree):
        return None
    items = tree.parts[tree.kind == "index" :]
    is_bare = all(item.kind in ("name", "index", "given") for item in items)
    return Tree("subject", tree.token, items) if items and is_bare else None


def _law(side: Tree, subject: Tree, sign: str, queries: Queries) -> Tree | None:
    """The distribution that a side names, without the theta of Beta(theta | a, b)."""
    targets = [part for part in subject.parts if part.kind != "given"]
    varies = not names_in(side).isdisjoint(names_in(*targets))
    if side.kind == "call" and len(side.parts) == 2 and side.token.text in _FUNCTIONS[2]:
        if varies or sign not in (EQUAL, PROPORTIONAL):
            return None
        raise side.error(
            "this may be a function or a distribution. For a distribution, write ~ and the"
            " family's full name."
        )
    if sign not in (EQUAL, PROPORTIONAL) or not is_family(side, queries):
        return None
    if side.parts and side.parts[-1].kind == "given":
        is_own = [p.token.text for p in side.parts[:-1]] == [t.token.text for t in targets]
        return side._replace(parts=side.parts[-1].parts) if is_own else None
    if varies and sign == PROPORTIONAL:
        raise side.error("it is not clear what varies here. Write the density as a formula.")
    return None if varies else side


def _with_beta_function(side: Tree, subject: Tree | None) -> Tree:
    """Beta(a, b) is B(a, b) where it cannot be a density: below the line, or away from any."""
    calls = [p for p in side.walk() if p[:2] == ("call", p.token._replace(text="Beta"))]
    calls = [call for call in calls if [p.kind == "given" for p in call.parts] == [False, False]]
    below = (inner for part in side.walk() if part.kind == "invert" for inner in part.walk())
    if subject and not any(part in calls for part in below):
        variables = names_in(*(part for part in subject.parts if part.kind != "given"))
        calls = [call for call in calls if not names_in(call).isdisjoint(variables)]

    def renamed(tree: Tree) -> Tree:
        token = tree.token._replace(text="B") if tree in calls else tree.token
        return Tree(tree.kind, token, tuple(map(renamed, tree.parts)))

    return renamed(side) if calls else side


def with_laws(clause: Clause, queries: Queries) -> list[Clause]:
    """The chain without the sides that name distributions, and a result for each of those."""
    if clause.relations[0].text == DISTRIBUTED:
        return [clause]
    first, second, *others = clause.sides
    if not others and is_family(first, queries) and _subject(second, queries):
        clause = clause._replace(sides=(second, first))
    subject = _subject(clause.sides[0], queries)
    densities = (_subject(query, queries) for query in queries.within(*clause.sides))
    density = next(filter(None, densities), None)
    sides, relations, laws = [_with_beta_function(clause.sides[0], density)], list[Token](), []
    skipped = None  # a ∝ that led to a side which was taken out
    for sign, side in zip(clause.relations, clause.sides[1:], strict=True):
        if subject and (law := _law(side, subject, sign.text, queries)):
            laws.append(Clause((subject, law), (sign._replace(text=DISTRIBUTED),)))
            skipped = next((s for s in (*relations, sign) if s.text == PROPORTIONAL), skipped)
        else:
            sides.append(_with_beta_function(side, density))
            relations.append(skipped or sign)
            skipped = None
    return [Clause(tuple(sides), tuple(relations))] * bool(relations) + laws
