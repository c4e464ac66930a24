"""What a figure draws, against SciPy's densities."""

import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import bayes_sym as bs

COIN = bs.Model("theta ~ Beta(a, b); k ~ Binomial(n, theta)").posterior("theta", "k")


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.subplots()
    figure.savefig(io.BytesIO())  # labels are typeset only when they are drawn


def drawn(ax):
    return {line.get_label().split(" =")[0]: line.get_xydata().T for line in ax.lines}


def test_prior_likelihood_and_posterior_are_drawn_together(ax):
    lines = drawn(COIN.subs(a=4, b=4, n=10, k=8).plot(ax))
    for label, truth in [
        ("prior", (4, 4)),
        ("posterior", (12, 6)),
        ("likelihood (scaled)", (9, 3)),
    ]:
        x, y = lines[label]
        assert y == pytest.approx(stats.beta(*truth).pdf(x), rel=1e-3)
    assert (lines["MAP"][0, 0], lines["LMS"][0, 0]) == pytest.approx((11 / 16, 12 / 18))
    shaded = ax.collections[0].get_paths()[0].vertices[:, 0]
    assert (shaded.min(), shaded.max()) == pytest.approx(stats.beta(12, 6).interval(0.95))
    assert ax.get_xlabel() == r"$\theta$"


def test_the_range_follows_the_mass(ax):
    low, high = COIN.subs(a=1, b=1, n=10**6, k=127).plot(ax).get_xlim()
    inner = stats.beta(128, 10**6 - 126).interval(0.99)
    assert low < inner[0] < inner[1] < high < 3e-4


def test_an_infinite_density_does_not_flatten_the_rest(ax):
    assert COIN.subs(a=0.5, b=0.5, n=5, k=0).plot(ax).get_ylim()[1] < 40


def test_labels_are_stems_and_stay_text(ax):
    model = bs.Model(
        'h ~ Categorical({"$5_a": 0.5, "$^": 0.5}); x ~ Bernoulli(0.9 if h == "$^" else 0.3)'
    )
    assert sorted(drawn(model.posterior("h", "x = 1").plot(ax))["posterior"][1]) == pytest.approx(
        [0.25, 0.75]
    )


def test_an_atom_is_a_stem_beside_the_density(ax):
    model = bs.Model(
        "m ~ Mixture([0.5, 0.5], [PointMass(0), Normal(0, sd=2)]); x ~ Normal(m, sd=1)"
    )
    spike, slab = stats.norm(0, [1, 5**0.5]).pdf(2)
    x, y = drawn(model.posterior("m", "x = 2").plot(ax))["posterior: point mass"]
    assert (x[0], y[0]) == pytest.approx((0, spike / (spike + slab)))


def test_updating_shows_the_posterior_of_the_first_data(ax):
    model = bs.Model("r ~ Gamma(2, rate=1); y[i] ~ Poisson(r) for i in 1..n")
    x, y = drawn(bs.plot_updating(model.posterior("r", {"y": [3, 5, 4, 9]}), [0, 2, 4], ax))[
        "after 2"
    ]
    assert y == pytest.approx(stats.gamma(10, scale=1 / 3).pdf(x))


def test_priors_are_compared(ax):
    both = {name: COIN.subs(a=c, b=c, n=10, k=8) for name, c in (("flat", 1), ("strong", 50))}
    x, y = drawn(bs.plot_priors(both, ax))["strong: prior"]
    assert y == pytest.approx(stats.beta(50, 50).pdf(x))


def test_contours_enclose_their_share(ax):
    bs.Model("u ~ Normal(0, sd=1); v ~ Normal(0, sd=1)").posterior(["u", "v"]).plot(ax)
    radii = [np.hypot(*path.vertices.T).mean() for path in ax.collections[-1].get_paths()]
    assert radii == pytest.approx(stats.chi(2).ppf([0.95, 0.8, 0.5]), rel=0.02)


def test_a_plot_of_symbols_asks_for_numbers():
    with pytest.raises(bs.TooComplex, match="Give values to a, b, k, n"):
        COIN.plot()


def test_sliders_redraw_and_report_impossible_values():
    pytest.importorskip("ipywidgets")
    *sliders, caption, picture = COIN.explore(a=1, b=1, n=5, k=(0, 9)).children
    heads = next(slider for slider in sliders if slider.description == "k")
    before, heads.value = bytes(picture.value), 4
    assert caption.value == "Beta(5, 2)"
    assert bytes(picture.value) != before
    heads.value = 9
    assert "impossible" in caption.value
