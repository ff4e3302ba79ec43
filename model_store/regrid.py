"""Component maps on another grid, at given directions, or through a wider beam."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeAlias

import numpy as np

from model_store import healpix
from model_store.arrays import Float32, Float64, Floats
from model_store.frames import Frame, convert_vectors
from model_store.healpix import Ordering
from model_store.model import SkyModel

# Takes unit vectors (3, n) from an answer's frame to the frame of the maps.
Pointing: TypeAlias = Callable[[Float64], Float64]

# A power of four, so that a block holds whole coarse pixels, and small enough to stay in the CPU's cache.
BLOCK_PIXELS = 4**7
_THREADS = min(os.cpu_count() or 1, 4)
BLOCK_SCRATCH_BYTES = _THREADS * BLOCK_PIXELS * 512


def frame_pointing(answer_frame: Frame, maps_frame: Frame) -> Pointing | None:
    if answer_frame == maps_frame:
        return None
    return partial(convert_vectors, source=answer_frame, target=maps_frame)


def regrid(maps: Float32, nside: int, ordering: Ordering, pointing: Pointing | None) -> Float32:
    """RING `maps` (ncomp, npix) on another grid: area means below their nside, interpolated above it."""
    own_nside = healpix.npix_to_nside(maps.shape[1])
    fine_nside = max(nside, own_nside)
    fine_ordering: Ordering = ordering if nside == fine_nside else "nested"
    fine_npix = healpix.nside_to_npix(fine_nside)
    merged = min((fine_nside // nside) ** 2, BLOCK_PIXELS)
    result = np.empty((len(maps), fine_npix // merged), np.float32)

    def fill(block: slice) -> None:
        pixels = np.arange(block.start, block.stop)
        values: Floats
        if pointing is None and fine_nside == own_nside:
            nested = fine_ordering == "nested"
            values = maps.take(healpix.nested_to_ring_pixels(own_nside, pixels) if nested else pixels, axis=1)
        else:
            vectors = healpix.pixel_vectors(fine_nside, pixels, ordering=fine_ordering)
            values = healpix.interpolate(maps, pointing(vectors) if pointing else vectors)
        result[:, block.start // merged : block.stop // merged] = _mean_of_runs(values, merged)

    for_each_block(fill, fine_npix)
    coarse = _mean_of_runs(result, result.shape[1] // healpix.nside_to_npix(nside)).astype("f4", copy=False)
    return coarse if ordering == fine_ordering else healpix.nested_to_ring(coarse)


def regrid_scratch_bytes(maps: Float32, nside: int) -> int:
    """The memory that `regrid` needs besides its result."""
    npix = healpix.nside_to_npix(nside)
    return BLOCK_SCRATCH_BYTES + ((4 * len(maps) + 16) * npix if npix < maps.shape[1] else 0)


def sample(maps: Float32, vectors: Float64, pointing: Pointing | None) -> Float64:
    """`maps` (ncomp, npix) interpolated at directions (3, n), shape (ncomp, n)."""
    result = np.empty((len(maps), vectors.shape[1]))

    def fill(block: slice) -> None:
        directions = vectors[:, block]
        result[:, block] = healpix.interpolate(maps, pointing(directions) if pointing else directions)

    for_each_block(fill, vectors.shape[1])
    return result


def widen_beam(model: SkyModel, fwhm_deg: float) -> Float32:
    """The component maps, each smoothed from its own beam to `fwhm_deg`. A coarser one stays as it is."""
    result = model.maps.copy()
    for row, component in zip(result, model.metadata.components, strict=True):
        if fwhm_deg > component.fwhm_deg:
            row[:] = healpix.smooth(row, np.sqrt(fwhm_deg**2 - component.fwhm_deg**2), iterations=2)
    return result


def for_each_block(fill: Callable[[slice], None], count: int) -> None:
    blocks = [slice(start, min(start + BLOCK_PIXELS, count)) for start in range(0, count, BLOCK_PIXELS)]
    if len(blocks) == 1:
        fill(blocks[0])
    else:
        with ThreadPoolExecutor(_THREADS) as pool:
            list(pool.map(fill, blocks))


def _mean_of_runs(values: Floats, run: int) -> Floats:
    return values if run == 1 else values.reshape(len(values), -1, run) @ np.full(run, 1 / run)
