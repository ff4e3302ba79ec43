"""The committed model, against its recipe and against the real sky."""

import healpy as hp
import numpy as np
import pytest
from astropy.coordinates import SkyCoord

from builder.pipeline import build_model
from builder.recipes.loading import load_recipe
from builder.recipes.schema import Grid
from builder.surveys.preparation import prepare_survey
from model_store.folders import BUNDLED_MODELS
from model_store.store import open_model
from model_store.weights import Spectra
from tests.builder.checks import assert_components_are_physical, assert_smooths_to_the_coarse_fit, smoothed
from tests.builder.simulation import relative_rms


@pytest.fixture(scope="module")
def bundled():
    return open_model(BUNDLED_MODELS / "gsm-refit.zarr").model


@pytest.fixture(params=["bundled", "release"])
def model(request):
    return request.getfixturevalue(request.param)


def sky_at(model, freq_hz, **options):
    return Spectra(model).weights(np.atleast_1d(freq_hz), **options).apply(model.maps).T


def test_it_records_the_current_recipe_and_is_at_most_25_mb(bundled):
    assert bundled.metadata.provenance["recipe"] == load_recipe("gsm-refit").shareable_table
    assert sum(file.stat().st_size for file in BUNDLED_MODELS.rglob("*")) < 25e6


@pytest.mark.slow
def test_it_is_what_the_recipe_gives(bundled, real_data):
    """To a tolerance, since linear algebra libraries round differently."""
    rebuilt = build_model(load_recipe("gsm-refit"), real_data)
    assert rebuilt.component_names == bundled.component_names
    assert rebuilt.metadata.inputs == bundled.metadata.inputs
    assert relative_rms(rebuilt.maps, bundled.maps).max() < 1e-4
    assert relative_rms(sky_at(rebuilt, bundled.freq_hz), sky_at(bundled, bundled.freq_hz)).max() < 1e-4


def test_it_matches_tris_at_820_mhz(model, real_data):
    hours, kelvin = np.genfromtxt(
        real_data / "absolute" / "TRIS_absolute_820.txt", dtype=str, usecols=(0, 1)
    ).T
    where = SkyCoord(list(hours), ["42d"] * len(hours)).galactic
    sky = smoothed(sky_at(model, 820e6, unit="K_RJ", monopole="include")[0], model.fwhm_deg, 20)
    residual = hp.get_interp_val(sky, where.l.deg, where.b.deg, lonlat=True) - kelvin.astype(float)
    assert np.sqrt(np.mean(residual**2)) < 0.7


def test_it_matches_arcade_2_at_3150_mhz(model, real_data):
    kelvin = hp.read_map(real_data / "absolute" / "arc2_3150_v19.fits")
    sky = smoothed(sky_at(model, 3.15e9, unit="K_CMB", monopole="include")[0], model.fwhm_deg, 11.6)
    assert np.sqrt(np.mean((hp.ud_grade(sky, 16) - kelvin)[kelvin != 0] ** 2)) < 0.065


def test_without_the_monopole_every_octave_to_5_ghz_looks_like_synchrotron(model):
    freq_hz, means = np.geomspace(408e6, 2.5e9, 30), model.maps.mean(axis=1, dtype=float)[:, None]
    low, high = (Spectra(model).weights(f, unit="K_RJ").apply(means) for f in (freq_hz, 2 * freq_hz))
    assert -3.1 < np.log2(high / low).min() <= np.log2(high / low).max() < -2.2


def test_its_components_are_physical(bundled, real_data):
    assert_components_are_physical(bundled, real_data)


@pytest.mark.parametrize("name", ["haslam-408", "wmap-k", "planck-857"])
def test_at_1_degree_it_follows_the_sharp_surveys(bundled, real_data, name):
    survey = load_recipe("paper21").recipe.surveys[name]
    grid = Grid(nside=256, beam="1 deg")
    observed = prepare_survey(name, survey, real_data / survey.file, grid, remove_monopole=True)
    assert relative_rms(sky_at(bundled, survey.freq_hz)[0], observed) < 0.1


@pytest.mark.parametrize("band_hz", [(45e6, 2.3e9), (545e9, 3000e9)])
def test_no_pixel_is_negative(bundled, band_hz):
    assert min(sky_at(bundled, freq_hz).min() for freq_hz in np.geomspace(*band_hz, 25)) > 0


@pytest.mark.slow
def test_smoothed_to_5_degrees_it_is_the_5_degree_fit(bundled, real_data):
    assert_smooths_to_the_coarse_fit(bundled, load_recipe("gsm-refit").recipe, real_data)
