"""Cancel gamma functions, factorials, binomials and beta functions against each other."""

from collections import Counter
from collections.abc import Iterable
from itertools import combinations_with_replacement

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import Power, Powers
from bayes_sym.numeric import build
from bayes_sym.numeric.held import LargeGamma

GAMMA_LIKE = (sp.gamma, LargeGamma, sp.factorial, sp.beta, sp.binomial)
_MAX_SHIFT = 6  # Gamma(a + 7)/Gamma(a) reads better than its seven factors


def as_gammas(function: Expr) -> list[tuple[Expr, int]]:
    """(argument, exponent) of the gamma functions that make up `function`."""
    a, b = function.args[0], function.args[-1]
    if isinstance(function, sp.beta):
        return [(a, 1), (b, 1), (a + b, -1)]
    if isinstance(function, sp.binomial):
        return [(a + 1, 1), (b + 1, -1), (a - b + 1, -1)]
    return [(a + 1 if isinstance(function, sp.factorial) else a, 1)]


def _stem(argument: Expr) -> tuple[Expr, int]:
    """argument = stem + a whole number."""
    number, rest = argument.as_coeff_Add()
    whole = number.p // number.q
    return (rest if number.q == 1 else rest + (number - whole)), whole


def floors(functions: Iterable[Expr]) -> dict[Expr, Expr]:
    """For each argument that has close relatives, the lowest of them."""
    groups: dict[Expr, list[tuple[int, Expr]]] = {}
    for function in functions:
        for argument, _ in as_gammas(function):
            stem, whole = _stem(argument)
            groups.setdefault(stem, []).append((whole, argument))
    found = {}
    for members in groups.values():
        members.sort(key=lambda member: member[0])
        start = 0
        for k, (whole, argument) in enumerate(members):
            if whole - members[start][0] > (60 if argument.is_Number else _MAX_SHIFT):
                start = k
            if k > start:
                found[argument] = found[members[start][1]] = members[start][1]
    return found


def lowered(function: Expr, lowest: dict[Expr, Expr]) -> Expr:
    """`function` in gamma functions of the lowest arguments, by Gamma(a + 1) = a Gamma(a)."""
    parts = as_gammas(function)
    if not any(argument in lowest for argument, _ in parts):
        return function
    factors = []
    for argument, n in parts:
        base = lowest.get(argument, argument)
        factors += [build.gamma(base) ** n, *((base + j) ** n for j in range(argument - base))]
    return sp.Mul(*factors)


def regrouped(powers: Powers, facts: Facts) -> list[Power]:
    """Gamma functions gathered back into binomials, beta functions and factorials."""
    counts: Counter[Expr] = Counter()
    others: dict[Expr, Expr] = {}
    for base, exponent in powers:
        if isinstance(base, sp.gamma) and exponent.is_Integer:
            counts[base.args[0]] += int(exponent)
        else:
            others[base] = exponent
    for argument in list(counts):  # a Gamma(a) is Gamma(a + 1) again
        while (n := counts[argument]) and others.get(argument) == n:
            del others[argument], counts[argument]
            argument += 1
            counts[argument] += n
    found = list(others.items())
    for a, b in combinations_with_replacement(sorted(counts, key=sp.default_sort_key), 2):
        for sign in (1, -1):
            while min(sign * counts[a], sign * counts[b]) > (a == b):
                if sign * counts[a + b] < 0:
                    found.append((sp.beta(a, b), S(sign)))
                    counts[a + b] += sign
                elif sign * counts[a + b - 1] < 0 and (facts.is_integer(a) or facts.is_integer(b)):
                    k = min((c for c in (a, b) if facts.is_integer(c)), key=lambda c: len(c.args))
                    found.append((build.binomial(a + b - 2, k - 1), S(-sign)))
                    counts[a + b - 1] += sign
                else:
                    break
                counts[a] -= sign
                counts[b] -= sign
    for argument, n in counts.items():
        whole = facts.is_integer(argument)
        found += [(sp.factorial(argument - 1) if whole else sp.gamma(argument), S(n))] if n else []
    return found
