"""A picture's 256 colours. One byte a pixel is several times quicker to compress than RGB, and smaller.

The palette holds the colour map, then greys from paper to ink, then the colour map again, coarsely, under
several strengths of ink.
"""

import threading
from functools import cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from app.pictures.scale import Colormap
from model_store.arrays import Floats

Bytes: TypeAlias = NDArray[np.uint8]

# matplotlib is not thread-safe, even to import.
MATPLOTLIB_LOCK = threading.Lock()

LEVELS = 192
PAPER = LEVELS
_GREYS = 16
_BLANK = PAPER + 2
_TINTED = PAPER + _GREYS
_HUES, _STRENGTHS = 12, 4


def to_levels(positions: Floats) -> Bytes:
    """Positions from 0 to 1 as palette entries. NaN is light grey."""
    levels = np.minimum(positions * LEVELS, LEVELS - 1)
    levels[np.isnan(levels)] = _BLANK
    return levels.astype(np.uint8)


def apply_ink(entries: Bytes, ink: Bytes) -> None:
    """Draw on `entries`, in place, where `ink` covers from 0 to 255 of each pixel."""
    where = np.nonzero(ink > 255 // (2 * _GREYS))
    under, cover = entries[where].astype(np.int64), ink[where] / 255
    strength = np.rint(cover * _STRENGTHS).astype(np.int64)
    tinted = np.where(strength > 0, _TINTED + (strength - 1) * _HUES + under * _HUES // LEVELS, under)
    entries[where] = np.where(
        under < LEVELS, tinted, np.maximum(under, PAPER + np.rint(cover * (_GREYS - 1)))
    )


@cache
def colours(cmap: Colormap) -> bytes:
    """The palette, as red, green and blue bytes."""
    with MATPLOTLIB_LOCK:
        from matplotlib import colormaps

        levels, hues = (colormaps[cmap]((np.arange(n) + 0.5) / n)[:, :3] for n in (LEVELS, _HUES))
    greys = np.linspace((1, 1, 1), (0.1, 0.1, 0.12), _GREYS)
    # Ink on the sky is white, but black on the lightest colours.
    contrast = (hues @ (0.3, 0.6, 0.1) < 0.5 + 0.2 * (hues.sum(axis=1).min() < 0.3))[:, None]
    tints = [hues + (contrast - hues) * strength for strength in np.linspace(0.24, 0.95, _STRENGTHS)]
    return bytes(np.rint(255 * np.vstack([levels, greys, *tints])).astype(np.uint8))
