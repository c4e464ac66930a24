"""Whatever a claim holds, only our own errors come out, and none of it is run as code.

For a long run, set FUZZ_EXAMPLES.
"""

import os

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import bayes_sym as bs
from bayes_sym.notation.claim_files import sections

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "80"))
SETTINGS = settings(
    max_examples=EXAMPLES,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
MODEL = bs.Model("""
    theta ~ Beta(a, b)
    k ~ Binomial(n, theta)
    y[i] ~ Normal(theta, var=sigma2) for i in 1..m
    h ~ Categorical({"u": 0.5, "v": 0.5})
""")
PLAIN = """theta k n a y h K e oo nan 0 1 2.5 1e-3 "u" ( ) [ ] { } , | + - * / ^ ! = ≈ ∝ ~ < >= . :
    E[ P( f( Var[ MAP[ Quantile[ integral( sum( prod( diff( hyper( Root( max( Beta( where if else
    and or not y[1] y[i] @ .T E[theta|k] p(k) [1,2]"""
LATEX = r"""\theta k n a y Y d e p f I F H N 1 2 0.5 ( ) [ ] { } \{ \} , | + - / ^ _ ! ' =
    < ; . & \\ $
    \frac \binom \sqrt \sum \prod \int \bar \hat \mid \propto \sim \approx \left \right \log \exp
    \Gamma \Phi \psi \sigma \mathbb{E} \mathcal{N} \mathbf{1} \text{if} \text{where} \text{u} \in
    \begin{cases} \end{cases} \begin{pmatrix} \end{pmatrix} \dots \infty \quad \lvert \rvert \choose
    \max \, \% _0^1 _{i=1}^m {} \operatorname{root} \operatorname{Beta} θ ² é"""
LEFT = ["", "E[theta | k] =", "f(theta | k) ∝", "theta | k ~", "p(k) =", "E[theta] ≈", "a <"]


def soup(words):
    return st.lists(st.sampled_from(words.split()), max_size=9).map(" ".join)


def formulas(leaves, shapes):
    """Well-formed formulas, which get past the parser and into the rest."""

    def nested(inner):
        return st.builds(str.format, st.sampled_from(shapes.split()), inner, inner)

    return st.recursive(st.sampled_from(leaves.split()), nested, max_leaves=4)


PLAIN_FORMULAS = formulas(
    'theta k n a y h 0 1 2 oo "u" [1,a] E[theta|k] f(theta) mean(y) y[2] t',
    """({}+{}) ({}/{}) ({})^({}) [{},{}] max({},{}) log({}) ({})! floor({}) sum({})
    E[{}|{}] P({}>{}) Beta({},{}) f({})
    integral({},t,0,{}) sum({},t,1,{}) diff({},a) ({})[{}] ({}<{}) harmonic({})""",
)
LATEX_FORMULAS = formulas(
    r"\theta k n a y y_i Y 0 1 2 \infty \sigma \text{u} t",
    r"""({}+{}) \frac{{{}}}{{{}}} {{{}}}^{{{}}} ({})({}) |{}| \bar{{{}}} \sum_i{{{}}} E[{}|{}]
    \int_0^{{{}}}{{{}}}dt f_{{{}}}({}) N({},{}) I_{{{}}}({}) \sqrt[{}]{{{}}}
    y_{{{}}} F_{{{}}}({})""",
)


def survives(claim):
    try:
        verdict = MODEL.verify(claim, seconds=0.5)
    except bs.BayesSymError as error:
        assert str(error)
    else:
        assert verdict.status in str(verdict)


@SETTINGS
@given(st.sampled_from(LEFT), soup(PLAIN) | PLAIN_FORMULAS | st.text(max_size=20))
def test_claims_in_the_notation(left, right):
    survives(f"{left} {right}")


@SETTINGS
@given(st.sampled_from(LEFT), soup(LATEX) | LATEX_FORMULAS | st.text(max_size=20))
def test_claims_in_latex(left, right):
    survives(f"{left} ${right}$")


@SETTINGS
@given(st.lists(st.sampled_from(["claim ", "---", "\n", "\r\n", "$", "(", "#", "x ~ a", "+"])))
def test_every_line_of_a_file_keeps_its_number(parts):
    text = "".join(parts)
    lines = text.replace("\r\n", "\n").split("\n")
    for section in sections(text):
        assert all(lines[claim.line - 1].lstrip().startswith("claim") for claim in section.claims)
        for number, line in enumerate(section.model.split("\n"), section.first_line):
            assert not line or line == lines[number - 1]


def test_no_claim_runs_code(tmp_path):
    mark = tmp_path / "ran"
    code = f"__import__('pathlib').Path('{mark}').touch()"
    for right in (code, f'"{code}"', f'exp("{code}")', rf"$\text{{{code}}}$", f'Gamma("{code}")'):
        survives(f"E[theta | k] = {right}")
        survives(f"theta | k ~ Beta({right}, 1)")
    assert not mark.exists()
