"""Checks against real data that more than one model must pass. They use healpy, not the builder."""

import healpy as hp
import numpy as np

from model_store.weights import Spectra
from tests.builder.simulation import latitudes_deg

TEMPLATES = {
    "cmb": ("CMB_I_SMICA_128_R2.00.fits", 0.98),
    "cold_dust": ("check1therm_353p0_64.fits", 0.97),
    "synchrotron": ("check2synch_30p0_64.fits", 0.85),
    "free_free": ("check4freef_30p0_64.fits", 0.85),
}


def smoothed(sky, own_deg, fwhm_deg, nside=64):
    alm = hp.map2alm(sky.astype(float), lmax=min(191, 3 * hp.get_nside(sky) - 1), iter=1)
    return hp.alm2map(hp.smoothalm(alm, np.radians(np.sqrt(fwhm_deg**2 - own_deg**2))), nside)


def assert_components_are_physical(model, real_data):
    off_plane = np.abs(latitudes_deg(64)) > 20
    for name, (file, least) in TEMPLATES.items():
        ours = smoothed(model.maps[model.component_names.index(name)], model.fwhm_deg, 5)
        template = smoothed(hp.read_map(real_data / "templates" / file), 0, 5)
        assert np.corrcoef(ours[off_plane], template[off_plane])[0, 1] > least, name
    weights, means = Spectra(model).weights(np.array([150e6])), model.maps.mean(axis=1, dtype=float)
    shares = weights.components[0] * means / weights.apply(means[:, None]).item()
    assert 0.85 < shares[model.component_names.index("synchrotron")] < 1.15
