"""Where a model should not be trusted."""

import numpy as np

from model_store import units
from model_store.arrays import Bools, Float64, Ints
from model_store.model import SkyModel
from model_store.weights import Spectra

FAR_FROM_SURVEY_FACTOR = 2.0

# Here the CMB anisotropy can outshine the Galaxy, so a sky without the monopole is rightly negative.
_ANISOTROPY_BAND_HZ = (10e9, 500e9)
_PIXELS_PER_BLOCK = 1 << 14


def find_darkest_pixels(model: SkyModel) -> Ints:
    """The few pixels that are the sky's minimum at some frequency.

    Stored with the model, they tell whether a map has negative pixels before any of it is computed.
    """
    knots, spectra = model.freq_hz, Spectra(model)
    freq_hz = np.geomspace(knots[:-1], knots[1:], 8).ravel()
    tables = [spectra.weights(freq_hz, interpolation=kind).components for kind in model.interpolations]
    weights = np.vstack(tables).astype(np.float32)
    starts = range(0, model.maps.shape[1], _PIXELS_PER_BLOCK)
    candidates = np.unique(
        [start + (weights @ model.maps[:, start : start + _PIXELS_PER_BLOCK]).argmin(1) for start in starts]
    )
    return np.unique(candidates[(weights @ model.maps[:, candidates]).argmin(axis=1)]).astype(np.int64)


def is_unphysical(darkest_mjy_sr: Float64, freq_hz: Float64) -> Bools:
    """Whether each frequency's lowest intensity, without the CMB monopole, is one that no sky can have."""
    low, high = _ANISOTROPY_BAND_HZ
    return darkest_mjy_sr < np.where((freq_hz > low) & (freq_hz < high), -units.blackbody(freq_hz), 0)


def is_far_from_surveys(model: SkyModel, freq_hz: Float64) -> Bools:
    observed = [entry.frequency_hz for entry in model.metadata.inputs if not entry.borrowed]
    distance = np.abs(np.log(freq_hz[:, None] / np.array(observed or model.freq_hz))).min(axis=1)
    return np.asarray(distance > np.log(FAR_FROM_SURVEY_FACTOR))
