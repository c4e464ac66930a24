"""The time limit, and the state that a call shares with its user, its threads and its children."""

import multiprocessing
import threading
import time

import flint
import mpmath
import pytest
import sympy as sp

import bayes_sym as bs
from bayes_sym.numeric.interrupts import interrupt
from bayes_sym.numeric.nodes import Opaque
from bayes_sym.numeric.precision import exclusive, mp

PATIENCE = 60  # seconds; only a hang takes this long


@pytest.fixture
def hurried():
    bs.set_time_limit(0.3)
    yield
    bs.set_time_limit(60)


def _ends_in_a_child(call):
    child = multiprocessing.get_context("fork").Process(target=call)
    child.start()
    child.join(PATIENCE)
    child.kill()
    return child.exitcode == 0


@pytest.mark.parametrize(
    "call",
    [
        lambda: bs.Beta(3.5, 4.5).quantile(0.3).evalf(50_000),
        lambda: bs.Beta(3.5, 4.5).quantile(0.3).evalf(1_000_000),
        lambda: bs.Normal(0, sd=1).cdf(3).evalf(10_000_000),
        lambda: bs.Model("r ~ LogNormal(0, sigma=1); k ~ Poisson(r)").expect("r", "k = 2").n(9000),
    ],
)
def test_too_many_digits_are_refused(hurried, call):
    with pytest.raises(bs.TooComplex):
        call()


def test_work_that_never_looks_at_the_clock_is_stopped_and_leaves_nothing_behind(hurried):
    @exclusive
    def endless():
        mp.prec = mpmath.mp.prec = flint.ctx.prec = 999
        while True:
            try:
                sp.Symbol("x").expand()
            except Exception:
                continue

    before = mp.prec, mpmath.mp.prec, flint.ctx.prec
    with pytest.raises(bs.TooComplex, match="limit of 0.3 seconds"):
        endless()
    time.sleep(0.2)  # no late interruption lands here
    assert (mp.prec, mpmath.mp.prec, flint.ctx.prec) == before


class Slow(Opaque):
    is_number = is_commutative = True

    def digits(self, prec):
        time.sleep(0.05)
        return mp.one


def test_the_parts_of_one_evalf_share_one_limit(hurried):
    with pytest.raises(bs.TooComplex, match="limit"):
        sp.Mul(*(Slow(sp.Integer(k)) for k in range(40))).evalf()


def test_arbs_precision_is_the_users_own():
    with flint.ctx.workprec(7):
        quantile = bs.Normal(0, sd=1).quantile(0.975).evalf(25)
        assert flint.ctx.prec == 7
    assert str(quantile) == "1.959963984540054235524594"


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_does_not_wait_for_its_parents_integrator():
    def integrate():
        bs.set_time_limit(0.5)
        with pytest.raises(bs.TooComplex):
            bs.Model("t ~ Density(log(2 + t)*exp(-t^2), 0, 1)").expect("t").evalf(5000)

    bs.Model("t ~ Density(atan(t), 0, 1)").expect("t")  # leaves a worker running
    assert _ends_in_a_child(integrate)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_does_not_wait_for_a_thread_that_it_lacks():
    inside, done = threading.Event(), threading.Event()
    thread = threading.Thread(target=exclusive(lambda: (inside.set(), done.wait())))
    thread.start()
    inside.wait()
    try:
        assert _ends_in_a_child(lambda: bs.Beta(2, 3).mean())
    finally:
        done.set()
        thread.join()


def test_the_start_of_a_thread_is_not_interrupted():
    """The new thread would take the error, and its parent would wait for it for ever."""
    calls = []

    class Started(threading.Event):
        def wait(self):
            interrupt(threading.get_ident(), ZeroDivisionError, work.__code__)
            calls.append(super().wait())

    def work():
        thread = threading.Thread(target=int)
        thread._started = Started()
        thread.start()

    work()
    assert calls == [True]
