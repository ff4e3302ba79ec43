"""The only module that imports healpy, limited to calls that download nothing.

Maps are RING unless a name says otherwise, and pixels run along the last axis.
"""

from typing import Literal, TypeAlias, TypeVar

import healpy as hp
import numpy as np
from numpy.typing import NDArray

from model_store.arrays import Complex, Float64, Floats, Ints

Ordering: TypeAlias = Literal["ring", "nested"]
UNSEEN = float(hp.UNSEEN)

_Scalar = TypeVar("_Scalar", bound=np.generic)


def nside_to_npix(nside: int) -> int:
    return 12 * nside * nside


def npix_to_nside(npix: int) -> int:
    """Raises ValueError if no HEALPix map has that many pixels."""
    return int(hp.npix2nside(npix))


def pixel_size_deg(nside: int) -> float:
    return float(np.degrees(hp.nside2resol(nside)))


def pixel_vectors(nside: int, pixels: Ints | None = None, *, ordering: Ordering = "ring") -> Float64:
    """Centres of `pixels` (by default, all of them), shape (3, n)."""
    pixels = np.arange(nside_to_npix(nside)) if pixels is None else pixels
    return np.array(hp.pix2vec(nside, pixels, nest=ordering == "nested"))


def vectors_to_pixels(nside: int, vectors: Float64, *, ordering: Ordering = "ring") -> Ints:
    return np.asarray(hp.vec2pix(nside, *vectors, nest=ordering == "nested"))


def nested_to_ring_pixels(nside: int, pixels: Ints) -> Ints:
    return np.asarray(hp.nest2ring(nside, pixels))


def ring_to_nested_pixels(nside: int, pixels: Ints) -> Ints:
    return np.asarray(hp.ring2nest(nside, pixels))


def xy_to_nested_pixels(nside: int, x: Ints, y: Ints, face: Ints | int) -> Ints:
    return np.asarray(hp.xyf2pix(nside, x, y, face, nest=True))


def ring_to_nested(maps: NDArray[_Scalar]) -> NDArray[_Scalar]:
    npix = maps.shape[-1]
    return maps.take(nested_to_ring_pixels(npix_to_nside(npix), np.arange(npix)), axis=-1)


def nested_to_ring(maps: NDArray[_Scalar]) -> NDArray[_Scalar]:
    npix = maps.shape[-1]
    return maps.take(ring_to_nested_pixels(npix_to_nside(npix), np.arange(npix)), axis=-1)


def degrade(maps: Floats, nside: int) -> Float64:
    """The mean over each coarser pixel. A NaN makes its coarse pixel NaN."""
    nested = ring_to_nested(maps).reshape(*maps.shape[:-1], nside_to_npix(nside), -1)
    return nested_to_ring(nested.mean(axis=-1, dtype=np.float64))


def interpolation_weights(nside: int, vectors: Float64) -> tuple[Ints, Float64]:
    """The four pixels around each direction and their bilinear weights, both (4, n)."""
    x, y, z = vectors
    colatitude = np.arctan2(np.sqrt(x * x + y * y), z)
    pixels, weights = hp.get_interp_weights(nside, colatitude, np.arctan2(y, x))
    return pixels, weights


def interpolate(maps: Floats, vectors: Float64) -> Float64:
    """Bilinear samples of `maps` (..., npix) at directions (3, n), shape (..., n)."""
    pixels, weights = interpolation_weights(npix_to_nside(maps.shape[-1]), vectors)
    return np.asarray(np.einsum("...kn,kn->...n", maps.take(pixels, axis=-1), weights))


def map_to_alm(sky: Floats, lmax: int, *, iterations: int = 3) -> Complex:
    return np.asarray(hp.map2alm(np.asarray(sky, dtype=np.float64), lmax=lmax, iter=iterations))


def alm_to_map(alm: Complex, nside: int) -> Float64:
    return np.asarray(hp.alm2map(np.ascontiguousarray(alm), nside))


def alm_degrees_and_orders(lmax: int) -> tuple[Ints, Ints]:
    """l and m of each coefficient, in healpy's order."""
    degrees, orders = hp.Alm.getlm(lmax)
    return degrees, orders


def filter_alm(alm: Complex, window: Float64) -> Complex:
    return np.asarray(hp.almxfl(alm, window))


def cross_power(first_alm: Complex, second_alm: Complex) -> Float64:
    return np.asarray(hp.alm2cl(first_alm, second_alm))


def gaussian_window(fwhm_deg: float, lmax: int) -> Float64:
    return np.asarray(hp.gauss_beam(np.radians(fwhm_deg), lmax))


def gaussian_lmax(fwhm_deg: float) -> int:
    """The degree past which a Gaussian beam passes less than 1e-7."""
    return int(np.ceil(13.4 / np.radians(fwhm_deg)))


def smooth(sky: Floats, fwhm_deg: float, *, nside: int | None = None, iterations: int = 1) -> Float64:
    """One full-sky map convolved with a Gaussian, sampled at the pixel centres of `nside` (or its own)."""
    own_nside = npix_to_nside(sky.size)
    lmax = min(3 * own_nside - 1, gaussian_lmax(max(fwhm_deg, 1e-6)))
    # The quadrature leaks a little of the mean into other modes; taking it out keeps a uniform sky uniform.
    mean = float(sky.mean(dtype=np.float64))
    alm = map_to_alm(sky - mean, lmax, iterations=iterations)
    return alm_to_map(filter_alm(alm, gaussian_window(fwhm_deg, lmax)), nside or own_nside) + mean
