"""What clients should find, worked out with astropy and scipy alone."""

import numpy as np
from scipy.constants import c
from scipy.special import j1

from tests.skies import kelvin_to_mjy_sr, toy_sky

ASTROPY_FRAMES = {"galactic": "galactic", "icrs": "icrs", "ecliptic": "barycentricmeanecliptic", "fk4": "fk4"}


def toy_kelvin(directions, freq_hz):
    """The simulated sky (nfreq, ndir) in K_RJ, towards a SkyCoord."""
    return toy_sky(directions.ravel().galactic.cartesian.xyz.value, freq_hz).T


def airy_kelvin(one_feed_jy, freq_hz, diameter_m):
    """Antenna temperature from the autocorrelation (ntime, nfreq) of a feed, which gets half of Stokes I."""
    zenith_angle = np.linspace(1e-9, np.pi / 2, 20_000)
    x = np.pi * diameter_m * np.outer(freq_hz / c, np.sin(zenith_angle))
    beam_sr = 2 * np.pi * np.trapezoid((2 * j1(x) / x) ** 2 * np.sin(zenith_angle), zenith_angle)
    return 2 * one_feed_jy / (beam_sr * 1e6 * kelvin_to_mjy_sr(freq_hz))


def assert_same_sky(found, expected):
    """Interpolation errs by 1e-3 at the pixels beside a pole; a misplaced sky errs everywhere."""
    error = abs(np.asarray(found) / expected - 1)
    assert error.max() < 2e-3
    assert np.median(error) < 5e-5
