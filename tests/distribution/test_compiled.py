"""How an evaluator is called, what it returns, and how it fails."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sympy as sp

import bayes_sym as bs

COIN = bs.Model("theta ~ Beta(a, b); k ~ Binomial(n, theta)")
LEVEL = bs.Model("mu ~ Normal(0, sd=1); y[i] ~ Normal(mu, sd=1) for i in 1..n; ybar = mean(y)")
RATE = bs.Model("r ~ LogNormal(0, sigma=1); k ~ Poisson(t*r)")


@pytest.fixture(scope="module")
def coin():
    return COIN.posterior("theta", "k").compile()


def test_values_and_arguments_broadcast(coin):
    batch = coin(a=[[1], [2]], b=1, n=[0, 1, 2], k=[0, 1, 2])
    shapes = np.array([[1, 2, 3], [2, 3, 4]])  # the density is shape * x^(shape - 1)
    np.testing.assert_allclose(batch.mean(), shapes / (shapes + 1))
    x = np.array([0.25, 0.5])[:, None, None]
    np.testing.assert_allclose(batch.cdf(x), x**shapes)
    np.testing.assert_allclose(batch.quantile(x), x ** (1 / shapes))
    np.testing.assert_allclose(batch.hpd(0.9)[1, :, 0], [[0.1 ** (1 / s), 1] for s in shapes[1]])
    assert batch.covariance().shape == (2, 3, 1, 1)
    assert batch.params["a"].tolist() == shapes.tolist()


def test_scalars_give_scalars_and_no_rows_give_none(coin):
    for _ in range(2):  # the second call takes the short way
        low, high = coin(a=1, b=1, n=0, k=0).interval(0.5)
        assert (type(low), low, high) == (np.float64, 0.25, 0.75)
    empty = coin(a=1, b=1, n=np.zeros(0), k=0)
    assert (empty.mean().shape, empty.hpd().shape) == ((0,), (0, 1, 2))


def test_outside_and_at_the_ends_of_the_support(coin):
    batch, x = coin(a=[[0.5], [1], [2]], b=1, n=0, k=0), [-1, 0, 1, 2]
    np.testing.assert_allclose(batch.pdf(x), [[0, np.inf, 0.5, 0], [0, 1, 1, 0], [0, 0, 2, 0]])
    assert batch.cdf([-np.inf, 0, 1, np.inf])[0].tolist() == [0, 0, 1, 1]
    assert batch.quantile([0, 1])[0].tolist() == [0, 1]
    count = bs.Model("x ~ Poisson(r)").prior("x").compile()(r=1)
    np.testing.assert_allclose(count.pmf([-1, 0.5, 2]), [0, 0, np.exp(-1) / 2])


def test_a_level_is_read_by_its_decimal():
    low, _ = bs.Uniform(0, 2).compile()().interval(0.999999999999)
    assert low == pytest.approx(1e-12, rel=1e-15, abs=0)


@pytest.mark.parametrize(
    "row",
    [{"a": -1}, {"k": 11}, {"k": 1.5}, {"n": -2}, {"b": np.nan}, {"a": "one"}],
    ids=str,
)
def test_a_bad_row_raises_as_subs_does_and_is_named(coin, row):
    good = {"a": 1, "b": 1, "n": 10, "k": 3}
    with pytest.raises(bs.BayesSymError) as wanted:
        coin.distribution.subs(good | row)
    with pytest.raises(wanted.type, match="^row 2: "):
        coin({name: np.array([v, v, row.get(name, v)], object) for name, v in good.items()})


def test_bad_calls(coin):
    with pytest.raises(bs.ModelError, match="nn is not a name.*Did you mean n"):
        coin(a=1, b=1, nn=3, k=1)
    with pytest.raises(bs.ModelError, match="needs a value for b, n"):
        coin(a=1, k=1).mean()
    with pytest.raises(bs.ModelError, match="Write 95% as 0.95"):
        coin(a=1, b=1, n=3, k=1).interval([0.5, 95])
    with pytest.raises(bs.ModelError, match="row 1: x is missing"):
        coin(a=1, b=1, n=3, k=1).pdf([0.5, np.nan])
    with pytest.raises(bs.ModelError, match="threads"):
        bs.set_threads(0)


def test_ties_and_missing_moments_are_as_in_the_exact_interface(coin):
    with pytest.raises(bs.AmbiguousMode, match="^row 1: "):
        coin(a=[2, 0.5], b=0.5, n=0, k=0).mode()
    assert coin(a=[0.5, 2, 3], b=[2, 0.5, 3], n=0, k=0).mode().tolist() == [0, 1, 0.5]
    student = bs.Model("x ~ StudentT(df)").prior("x").compile()
    assert student(df=[2, 4]).variance().tolist() == [np.inf, 2]
    with pytest.raises(bs.UndefinedMoment, match="^row 1: "):
        student(df=[2, 1]).mean()
    with pytest.raises(bs.ImproperPrior):
        bs.Model("x ~ Flat()").prior("x").compile()().median()
    assert bs.Model("x ~ Binomial(n, 0.5)").prior("x").compile()(n=[3, 5]).median().tolist() == [
        1,
        2,
    ]


def test_a_faint_heavy_tail_still_makes_the_mean_infinite():
    faint = bs.Model("x ~ Density(exp(-x) + w/(1 + x^2), 0, oo)").prior("x")
    assert faint.compile()(w=1e-40).mean() == np.inf


def test_data_run_along_the_last_axis_or_come_as_summaries():
    level, data = LEVEL.posterior("mu", "y").compile(), np.array([[1, 2, 3], [0, 0, 6.0]])
    for values in (
        {"y": data},
        {"ybar": [2, 2], "n": 3},
        {"mean(y)": 2, "n": [3, 3]},
        {"sum(y)": [6, 6], "n": 3},
    ):
        np.testing.assert_allclose(level(values).mean(), [1.5, 1.5])
    assert level(y=[]).variance() == 1
    with pytest.raises(bs.ModelError, match="y has 3 values"):
        level(y=data, n=2)
    with pytest.raises(bs.ModelError, match="^row 1: "):
        level(y=[[1, 2], [3, np.nan]])


def test_vectors_other_spellings_and_names_that_drop_out():
    shares = bs.Model("t ~ Dirichlet([1, 1, 1]); y ~ Multinomial(n, t)").posterior("t[1]", "y")
    np.testing.assert_allclose(shares.compile()(y=[[1, 2, 4], [5, 1, 1]], n=7).mean(), [0.2, 0.6])
    wait = bs.Model("x ~ Exponential(lambda*theta); z ~ Normal(c, sd=1)").prior("x").compile()
    assert wait({"θ": 2, sp.Symbol("c"): [0, 0, 0]}, lambda_=2).mean().tolist() == [0.25] * 3
    cut = bs.Model("x ~ Truncated(Exponential(1), low, high); assume low > 0").prior("x")
    np.testing.assert_allclose(cut.compile()(low=[1, 2], high=np.inf).mean(), [2, 3])


def test_labels():
    sky = bs.Model("""
        h ~ Categorical({"bird": 0.75, "plane": 0.25})
        blip ~ Categorical({"yes": 0.1, "no": 0.9}) if h == "bird" else PointMass("yes")
    """)
    evaluator = sky.posterior("h", "blip").compile()
    batch = evaluator(blip=["yes", "no"])
    assert batch.mode().tolist() == ["plane", "bird"]
    np.testing.assert_allclose(batch.pmf("plane"), [0.25 / 0.325, 0])
    with pytest.raises(bs.UndefinedMoment):
        batch.mean()
    with pytest.raises(bs.ModelError, match="Did you mean plane"):
        batch.pmf("plain")
    with pytest.raises(bs.BayesSymError, match="^row 1: "):
        evaluator(blip=["yes", "maybe"])


def test_regions_in_pieces_are_padded_with_nan():
    model = bs.Model("x ~ Mixture([0.5, 0.5], [Normal(-m, sd=1), Normal(m, sd=1)])")
    found, z = model.prior("x").compile()(m=[0, 20]).hpd(0.95), 1.959963984540054
    wanted = [[[-z, z], [np.nan, np.nan]], [[-20 - z, z - 20], [20 - z, 20 + z]]]
    np.testing.assert_allclose(found, wanted, rtol=1e-12)


@pytest.mark.parametrize(("prior", "copies"), [("Gamma(2, rate=1)", 2000), ("Weibull(3, 2)", 200)])
def test_threads_and_chunks_do_not_change_the_numbers(prior, copies):
    rate = bs.Model(f"r ~ {prior}; k ~ Poisson(t*r)").posterior("r", "k").compile()
    k = np.arange(50 * copies) % 50
    try:
        bs.set_threads(2)
        found = rate(t=2, k=k).median()
    finally:
        bs.set_threads(None)
    np.testing.assert_allclose(found, np.tile(rate(t=2, k=k[:50]).median(), copies), rtol=1e-13)


def test_working_memory_is_within_three_times_the_input_and_output(coin):
    n = np.arange(10.0**6) + 100
    k = np.floor(n / 3)
    coin(a=1, b=1, n=n[:999], k=k[:999]).interval()
    tracemalloc.start()
    low, high = coin(a=1, b=1, n=n, k=k).interval()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * (n.nbytes + k.nbytes + low.nbytes + high.nbytes)


def test_evaluators_pickle_and_show_their_source(coin):
    copy = pickle.loads(pickle.dumps(coin))
    assert copy(a=1, b=1, n=2, k=2).mean() == 0.75
    assert "(a_ + k_)/(a_ + b_ + n_)" in copy.source("mean")
    assert "log1p" in RATE.posterior("r", "k").compile().source("interval")


def test_a_dask_cluster_gets_the_same_numbers(coin):
    import dask.array as da
    from dask.distributed import Client

    def upper(n, k):
        return coin(a=1, b=1, n=n, k=k).interval(0.95)[1]

    n = np.arange(1, 4001)
    k = n // 3
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        blocks = [da.from_array(own, chunks=1000) for own in (n, k)]
        found = da.map_blocks(upper, *blocks, meta=np.empty(0)).compute()
    np.testing.assert_array_equal(found, upper(n, k))


def test_counts_with_no_exposure_are_impossible():
    model = bs.Model("r ~ Gamma(1, rate=1); y[i] ~ Poisson(r*t[i]) for i in 1..n")
    evaluator = model.posterior("r", "y").compile()
    assert evaluator(y=[0, 2], t=[0, 1]).mean() == 1.5
    with pytest.raises(bs.ImpossibleObservation):
        evaluator(y=[5, 0], t=[0, 1])


def test_a_frame_of_one_column_is_one_sample():
    model = bs.Model("r ~ Gamma(1, rate=1); y[i] ~ Poisson(r) for i in 1..n")
    assert model.posterior("r", "y").compile()(y=pd.DataFrame({"y": [1, 4]})).mean() == 2
