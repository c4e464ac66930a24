"""Runs of tokens that parse, but that people type to mean something else."""

import re
from collections.abc import Sequence

from bayes_sym.notation.tokens import Token

_DATE = re.compile(r"(?:19|20)\d\d([-/])\d\d?\1\d\d?|\d\d?([-/])\d\d?\2(?:19|20)\d\d")
_DATE_TOKENS = 5
_THOUSANDS = re.compile(r"\d{3}(?:\.\d*)?")


def _is_op(token: Token, *texts: str) -> bool:
    return token.kind == "op" and token.text in texts


def _joins_digits(before: Token, comma: Token, after: Token) -> bool:
    """As the comma of 1,000 or 2,5 does."""
    return (
        before.kind == after.kind == "number"
        and before.text.isdigit()
        and not (comma.spaced or after.spaced)
        and after.line == comma.line
    )


def _is_remark(run: Sequence[Token]) -> bool:
    """As the (4) at the end of a pasted line is, or the standard error in 2.5 (0.3)."""
    kinds = [token.text if token.kind == "op" else token.kind for token in run]
    is_set_off = kinds[0] == "number" or (kinds[0] in (")", "!") and kinds[4:] == ["end"])
    return is_set_off and kinds[1:4] == ["(", "number", ")"]


def _is_exponent(number: Token, run: Sequence[Token]) -> bool:
    """As in 1.5 E-3, or in Fortran's 1.5D-3."""
    if len(run) < 3 or run[0].text not in ("e", "E", "D") or run[1].spaced or run[2].spaced:
        return False
    is_typed_so = "." in number.text or run[0].spaced
    return is_typed_so and _is_op(run[1], "-", "+") and run[2].text.isdigit()


def _split_number(before: Token, after: Token) -> Exception:
    return before.error(
        f"{before.text},{after.text} may be one number or two. Write a number with no thousands"
        " mark and with a decimal point, and put a space after each comma of a list."
    )


def check_commas(tokens: Sequence[Token], places: Sequence[int]) -> None:
    """The commas of one list: those inside numbers are tight, and the others have a space."""
    tight = [k for k in places if _joins_digits(*tokens[k - 1 : k + 2])]
    spaced = [k for k in places if tokens[k + 1].spaced and tokens[k + 1].line == tokens[k].line]
    if not (tight and spaced):
        return
    are_thousands = all(_THOUSANDS.fullmatch(tokens[k + 1].text) for k in tight)
    are_decimals = len(tight) > 1 and all(
        k + 2 not in tight and tokens[k + 1].text.isdigit() for k in tight
    )
    if are_thousands or are_decimals:
        raise _split_number(tokens[tight[0] - 1], tokens[tight[0] + 1])


def check_sign(sign: Token, after: Token) -> None:
    """A sign between two items of a list."""
    if sign.spaced and not after.spaced:
        raise sign.error(
            f"in a list, {sign.text}{after.text} after a space may be a new item. Put a comma"
            f" before it, or a space after the {sign.text}."
        )


def check_run(tokens: Sequence[Token]) -> None:
    for k in range(1, len(tokens) - 1):
        before, token, after = tokens[k - 1 : k + 2]
        if before.kind == "number" and token.text in ("x10", "X10") and _is_op(after, "^"):
            raise token.error("this x may be a sign of multiplication. Write 1e-3 or 1*10^-3.")
        if before.kind == "number" and _is_exponent(before, tokens[k : k + 3]):
            raise token.error("this may be an exponent of ten. Write 1.5e-3, or add *.")
        if token.kind != "op":
            continue
        if token.text == "!" and _is_op(after, "!"):
            raise token.error("n!! is not read. Write the double factorial with Gamma.")
        if token.spaced and _is_remark(tokens[k - 1 : k + 4]):
            raise token.error("this may be an equation's number or an error. Remove it, or add *.")
        if token.text == "," and _joins_digits(before, token, after):
            is_padded = before.text.startswith("0") and len(before.text) > 1
            if re.match(r"0\d", after.text) and not is_padded:
                raise _split_number(before, after)
        elif token.text in "-/" and before.kind == "number":
            run = tokens[k - 1 : k - 1 + _DATE_TOKENS]
            text = "".join(t.text for t in run)
            if _DATE.fullmatch(text) and not any(t.spaced for t in run[1:]):
                raise before.error(
                    f"{text} looks like a date. Give it as a number, such as the days from a start;"
                    " for arithmetic, put spaces around the signs."
                )
        elif token.text == "+" and _is_op(after, "-") and tokens[k + 2].spaced > after.spaced:
            raise token.error("+- gives no uncertainty here. Give the error a distribution.")
        elif token.text == "<" and _is_op(after, "-") and tokens[k + 2].spaced > after.spaced:
            raise token.error("<- is not an assignment here. Write =, or < -1 for a comparison.")
