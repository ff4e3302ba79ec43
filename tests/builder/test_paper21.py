"""The paper's method on real surveys, against the authors' own result."""

import numpy as np
import pytest

from builder.pipeline import build_model
from builder.recipes.loading import load_recipe
from model_store.weights import Spectra
from tests.builder.checks import assert_components_are_physical
from tests.builder.simulation import relative_rms

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def model(real_data):
    return build_model(load_recipe("paper21"), real_data)


def test_it_is_within_7_percent_of_the_release(model, release):
    freq_hz = np.array([22e6, 45e6, 150e6, 408e6, 1420e6, 857e9, 3000e9])
    ours, theirs = (
        Spectra(m).weights(freq_hz, monopole="published").apply(m.maps).T for m in (model, release)
    )
    assert relative_rms(ours, theirs).max() < 0.07


def test_it_converges_and_fits_as_well_as_the_paper(model):
    assert sum(model.metadata.provenance["iterations"]) <= 12 + 8
    for errors in model.metadata.accuracy["surveys"]:
        assert errors["fitting"] < (0.03 if errors["survey"].startswith("wmap") else 0.07)
        assert errors["fitting"] < errors["map_agnostic"]


def test_its_components_are_physical(model, real_data):
    assert_components_are_physical(model, real_data)
