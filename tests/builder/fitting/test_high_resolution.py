import healpy as hp
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, minimize

from builder.fitting.high_resolution import match_coarse, raise_to_floor, solve_detail
from tests.builder.simulation import latitudes_deg, random_field, relative_rms


def test_detail_is_recovered_where_surveys_look_and_left_alone_elsewhere():
    smooth = np.array([random_field(seed, 32) for seed in range(3)])
    sharp = smooth + np.array([[1], [1], [0]]) * random_field(3, 32, lmax=60)
    intensities = np.array([[1, 0.2, 0.5], [0.1, 1, -0.5], [0.3, 0.3, 1]]) * [1e-3, 1, 1e3]
    seen = latitudes_deg(32) > 0
    surveys = np.where(seen, intensities.T @ sharp, np.nan)
    solved = solve_detail(smooth, intensities, surveys, np.array([True, True, False]))
    assert relative_rms(solved[:, seen], sharp[:2, seen]).max() < 0.005
    np.testing.assert_array_equal(solved[:, ~seen], smooth[:2, ~seen])


def test_matching_replaces_the_large_scales_and_keeps_the_small():
    truth = random_field(0, 64, lmax=6) + random_field(1, 64, lmax=100)
    coarse = hp.alm2map(hp.smoothalm(hp.map2alm(truth, lmax=100), np.radians(8)), 32)
    assert relative_rms(match_coarse(truth + 3 + random_field(2, 64, lmax=6), coarse, 8), truth) < 0.001


@given(seed=st.integers(0, 1000), ncomp=st.integers(1, 5))
def test_a_pixel_is_raised_by_the_smallest_change_that_suffices(seed, ncomp):
    rng = np.random.default_rng(seed)
    spectra, pixel, floor = rng.random((ncomp, 9)), rng.normal(size=ncomp), rng.random(4)
    raised = raise_to_floor(pixel[:, None], spectra, spectra[:, :4], floor)[:, 0]

    def change(values):
        return np.square(spectra.T @ (values - pixel)).sum()

    best = minimize(change, pixel, constraints=LinearConstraint(spectra[:, :4].T, floor), tol=1e-10)
    assert (spectra[:, :4].T @ raised > floor - 1e-8).all()
    assert change(raised) <= best.fun * 1.0001 + 1e-12
