"""Joint and marginal modes with their ties, and compiled joints against exact ones."""

import numpy as np
import pytest
import sympy as sp
from scipy.optimize import minimize

import bayes_sym as bs

INWARD = (1e-9, 1e-6)  # shares of the way from a mode to points of the support


def _targets(case, rng):
    names = case.unknowns + case.derived
    return rng.sample(names, rng.randint(2, min(3, len(names)))) + [case.formula(rng)] * (
        rng.random() < 0.3
    )


def _likeliest(masses):
    return [value for value, mass in masses.items() if mass == max(masses.values())]


def _single(distribution, modes):
    if len(modes) == 1:
        assert distribution.mode() == modes[0]
    else:
        with pytest.raises(bs.AmbiguousMode):
            distribution.mode()


def marginal_modes(case, rng):
    target = rng.choice([case.formula(rng), case.statistic(rng), rng.choice(case.unknowns)])
    found = bs.Model(case.text).posterior(target, case.given_text)
    got, want = found.modes(), _likeliest(case.masses(target))
    assert got == list(map(sp.Rational, want)), f"the modes of {target} are {want}, not {got}"
    _single(found, got)


def joint_modes(case, rng):
    targets = _targets(case, rng)
    found = bs.Model(case.text).posterior(targets, case.given_text)
    got, want = (
        found.modes(),
        [list(map(sp.Rational, p)) for p in _likeliest(case.masses(*targets))],
    )
    assert list(map(list, got)) == want, f"the modes of {targets} are {want}, not {got}"
    _single(found, got)


def compiled_joint(case, rng):
    """The last observation is left as a symbol, and given to the evaluator."""
    targets, seen = rng.sample(case.unknowns, 2), rng.choice(case.unknowns + case.derived)
    if seen in targets:
        seen = None
    values = rng.sample(list(case.masses(seen, given=[])), 1) if seen else []
    given = [(seen, value) for value in values if value.denominator in (1, 2, 4)]
    evaluator = bs.Model(case.text).posterior(targets, seen if given else None).compile()
    found, masses = evaluator({s: float(v) for s, v in given}), case.masses(*targets, given=given)
    asked = f"{targets} | {given}"
    points, weights = np.array(list(masses), float), np.array(list(masses.values()), float)
    assert found.mean() == pytest.approx(weights @ points), f"the mean of {asked}"
    spread = np.cov(points.T, aweights=weights, ddof=0)
    assert found.covariance() == pytest.approx(spread, abs=1e-12), f"the covariance of {asked}"
    assert found.pdf(list(points[0])) == pytest.approx(weights[0]), f"the mass of {asked}"
    if len(want := _likeliest(masses)) == 1:
        assert list(found.mode()) == list(want[0]), f"the mode of {asked}"
    else:
        with pytest.raises(bs.AmbiguousMode):
            found.mode()


class _Heights:
    """The oracle's log density of the continuous unknowns, with the switch summed out."""

    def __init__(self, case):
        self.case = case
        point, weights = case.cloud
        live = weights[0] > 0
        self.points = np.array([point[name][0][live] for name in case.unknowns])
        self.bulk = self.points[:, np.argsort(-weights[0][live])[:2000:10]]

    def __call__(self, points):
        point, case = dict(zip(self.case.unknowns, points, strict=True)), self.case
        with np.errstate(all="ignore"):
            switches = [{"h": h + 0 * points[0]} for h in (0, 1)] if "h" in case.priors else [{}]
            found = np.logaddexp.reduce([case.log_density(point | h) for h in switches])
            for name in case.unknowns:
                low, high = case.priors[name].ends(point)
                found = np.where((low < point[name]) & (point[name] < high), found, -np.inf)
        return np.nan_to_num(found, nan=-np.inf, neginf=-np.inf)

    def beside(self, mode):
        """A mode on an edge is the limit of points inside, and a pole grows without bound."""
        near = [mode[:, None] + share * (self.bulk - mode[:, None]) for share in INWARD]
        noise = np.random.default_rng(0).normal(size=(len(mode), 200))
        nearest, further = (
            self(np.hstack([p, mode[:, None] + s * noise])).max()
            for p, s in zip(near, INWARD, strict=True)
        )
        return np.inf if nearest > further + 0.5 else nearest

    def tops(self):
        """(height, place) at the ends of climbs from a few of the highest points."""
        starts = self.points[:, np.argsort(-self(self.points))[[0, 10, 100]]]
        with np.errstate(all="ignore"):
            ends = [
                minimize(lambda x: -self(x[:, None])[0], start, method="Nelder-Mead", tol=1e-7)
                for start in starts.T
            ]
        return sorted(((-end.fun, end.x) for end in ends), key=lambda pair: -pair[0])


def joint_modes_on_a_grid(case, rng):
    """No point is higher than a mode, and none apart from them is as high."""
    found, heights = bs.Model(case.text).posterior(case.unknowns, case.given_text), _Heights(case)
    (top, place), *others = heights.tops()
    try:
        modes = [np.array([float(value) for value in mode]) for mode in found.modes()]
    except bs.AmbiguousMode:
        rivals = [p for height, p in others if height > top - 1e-3 and abs(p - place).max() > 1e-4]
        for k in range(len(place)):  # a climb may slide to one end of a sharp ridge
            moved = np.where(np.arange(len(place))[:, None] == k, heights.bulk, place[:, None])
            rivals += [k] * int((heights(moved) > top - 1e-6).sum() > 5)
        assert rivals or heights.beside(place) == np.inf or top > 10, f"{place} is the only mode"
        return
    for mode in modes:
        assert heights.beside(mode) > top - 1e-5, f"{place} is higher than the mode {mode}"
    if np.isfinite(best := max(map(heights.beside, modes))) and top > best - 1e-9:
        apart = min(abs(place - mode).max() for mode in modes)
        assert apart < 0.02, f"{place} is a mode, but the modes are given as {modes}"


CHECKS = {
    "networks": [marginal_modes, joint_modes, compiled_joint],
    "continuous": [joint_modes_on_a_grid],
}
