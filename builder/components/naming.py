"""Naming separated components by the frequencies at which they dominate the sky."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from builder.components.separation import off_plane
from builder.fitting.factorization import Factors
from model_store.arrays import Float64

# Where each kind of emission should dominate, in the order that a model lists them.
_HOME_RANGES_HZ = {
    "synchrotron": (20e6, 500e6),
    "free_free": (20e9, 45e9),
    "cmb": (55e9, 150e9),
    "cold_dust": (300e9, 900e9),
    "warm_dust": (1.5e12, 6e12),
}
_MIN_SHARE = 1 / 3
# The CMB is as strong off the plane as in it; every foreground is several times weaker there.
_MIN_CMB_ISOTROPY = 0.5


def name_components(factors: Factors, freq_hz: Float64) -> tuple[tuple[str, ...], Factors]:
    """Names, and the factors reordered to match. Those that fit none are `other`, `other_2` and so on."""
    outside = off_plane(factors.maps.shape[1])
    far, near = factors.maps[:, outside], factors.maps[:, ~outside]
    is_isotropic = far.std(axis=1) > _MIN_CMB_ISOTROPY * near.std(axis=1)
    shares = np.zeros((len(_HOME_RANGES_HZ), len(factors.maps)))
    for row, (name, (low, high)) in enumerate(_HOME_RANGES_HZ.items()):
        if (home := (freq_hz >= low) & (freq_hz <= high)).any():
            # The CMB dominates only off the plane, so that is where it is judged.
            amplitudes = np.abs(far if name == "cmb" else factors.maps).mean(axis=1)
            contributions = amplitudes[:, None] * np.abs(factors.spectra[:, home])
            shares[row] = (contributions / contributions.sum(axis=0)).mean(axis=1)
            shares[row] *= is_isotropic if name == "cmb" else 1
    shares[shares < _MIN_SHARE] = 0
    kinds = list(_HOME_RANGES_HZ)
    # A lone dust component dominates both of dust's ranges. It is called cold, as most dust is.
    shares[kinds.index("warm_dust")] *= 0.75
    pairs = zip(*linear_sum_assignment(shares, maximize=True), strict=True)
    names = {int(index): kinds[row] for row, index in pairs if shares[row, index]}

    strongest_first = np.argsort(
        -np.linalg.norm(factors.spectra, axis=1) * np.linalg.norm(factors.maps, axis=1)
    )
    for number, index in enumerate([int(index) for index in strongest_first if index not in names], start=1):
        names[index] = "other" if number == 1 else f"other_{number}"
    order = list(names)
    return tuple(names.values()), Factors(factors.maps[order], factors.spectra[order], factors.normalization)
