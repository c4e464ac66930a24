"""Names and users' words in LaTeX: theta_hat is a hatted theta, and "50%" stays text."""

import re
import unicodedata
from collections.abc import Collection

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega varepsilon varphi vartheta ell "
    "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
LETTERS = {name: "\\" + name for name in _GREEK.split()} | {"lam": r"\lambda", "eps": r"\epsilon"}
_ACCENTS = ("hat", "bar", "tilde", "star")
_SPREADS = ("sigma", "tau", "s")  # whose 2 is a square
_LETTER = "|".join([*sorted(LETTERS, key=len, reverse=True), "[A-Za-z]"])
_NAME = re.compile(
    rf"(?P<letter>{_LETTER})(?:_?(?P<accent>{'|'.join(_ACCENTS)}))?"
    r"(?P<number>[0-9]*)(?P<tag>new|obs|max|min|rep|_\w+)?"
)
# In KaTeX and MathJax few text commands exist, so a special character is set as mathematics.
_SPECIAL = {c: "\\" + c for c in "%&#$_{}"} | {
    "\\": r"\backslash ",
    "^": r"{\wedge}",
    "~": r"{\sim}",
    "<": "{<}",
    ">": "{>}",
    "|": r"{\vert}",
    '"': "{''}",
    "`": "{'}",
}
_ACCENTED = dict(zip("\u0300\u0301\u0302\u0303\u0308", "`'^~\"", strict=True))


def _character(char: str) -> tuple[bool, str]:
    """Whether a character is set as text, and its code. pdflatex knows few outside ASCII."""
    if char in _SPECIAL:
        return False, _SPECIAL[char]
    if char.isascii():
        return True, char if char.isprintable() else " "
    base, *marks = list(unicodedata.normalize("NFD", char))
    if base.isascii() and len(marks) == 1 and marks[0] in _ACCENTED:
        return True, char
    words = unicodedata.name(char, "").replace("LAMDA", "LAMBDA").split()
    name = "".join(words[-1:]).capitalize() if "CAPITAL" in words else "".join(words[-1:]).lower()
    if words[:1] == ["GREEK"] and name in LETTERS:
        return False, LETTERS[name] + " "
    return True, char if char in "ßæøåçÆØÅÇłŁ–—‘’“”" else f"[U+{ord(char):04X}]"


def words(text: str, command: str = "text") -> str:
    """Any text, safe inside a formula."""
    parts: list[tuple[bool, str]] = []
    for is_text, code in map(_character, text):
        if is_text and parts and parts[-1][0]:
            code = parts.pop()[1] + code
        parts.append((is_text, code))
    return "".join(rf"\{command}{{{code}}}" if is_text else code for is_text, code in parts)


def _word(text: str) -> str:
    if text in LETTERS or (text.isascii() and (len(text) == 1 or text.isdigit())):
        return LETTERS.get(text, text)
    plain = text.isascii() and text.replace("_", "").isalnum()
    return r"\mathrm{" + text.replace("_", r"\_") + "}" if plain else words(text)


def script(code: str) -> str:
    """What follows _ or ^."""
    return code if len(code) == 1 else f"{{{code}}}"


def recased(name: str, upper: bool, taken: Collection[str]) -> str:
    """The name with its letter in upper or lower case, if that is distinct and not in use."""
    match = _NAME.fullmatch(name.partition("[")[0])
    letter = match["letter"] if match else ""
    if not (letter.lower() == "theta" or len(letter) == 1) or letter in "eEpPfF":
        return name
    if name.startswith("s2"):  # a variance
        return name
    other = (letter.capitalize() if upper else letter.lower()) + name[len(letter) :]
    return name if other.partition("[")[0] in taken else other


def name_latex(name: str, taken: Collection[str] = (), index: str = "") -> str:
    r"""The LaTeX for a name, with `index` as a further subscript.

    >>> print(name_latex("sigma2"), name_latex("theta_hat"), name_latex("y_new"))
    \sigma^2 \hat{\theta} y_{\mathrm{new}}
    """
    primes = "'" * (len(name) - len(name.rstrip("'")))
    name = name.rstrip("'")
    if summary := re.fullmatch(r"(sum|max|min)\((\w+)\)", name):  # a statistic as one variable
        return rf"({{\textstyle\{summary[1]}_i {name_latex(summary[2], taken, 'i')}}})"
    match = _NAME.fullmatch(name)
    if not match:
        word, number = re.fullmatch(r"(.*?)_?([0-9]*)", name, re.DOTALL).groups()  # type: ignore[union-attr]
        below = ",".join(filter(None, [number, index]))
        return _word(word) + primes + (f"_{script(below)}" if below else "")
    letter, accent, number, tag = match.groups()
    code, above = LETTERS.get(letter, letter), ""
    if letter in _SPREADS and number == "2" and not {letter + "1", letter + "3"} & set(taken):
        number, above = "", "^2"
    if accent == "star":
        code = code + "^*" if not above else f"{{{code}^*}}"
    elif accent:
        code = rf"\{accent}{{{code}}}"
    tags = [_word(part) for part in (tag or "").split("_") if part]
    below = ",".join(filter(None, [number, *tags, index]))
    return code + primes + (f"_{script(below)}" if below else "") + above
