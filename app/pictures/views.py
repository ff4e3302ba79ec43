"""Where each pixel of a picture looks. Rows run from the top, and the sky is seen from inside."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from model_store import healpix
from model_store.arrays import Float64, Ints
from model_store.cutout import Image
from model_store.frames import lonlat_to_vectors
from model_store.regrid import for_each_block

# Longitude and latitude in degrees, each (height, width) and NaN off the sky.
Angles: TypeAlias = tuple[Float64, Float64]

OFF_SKY = -1


@dataclass(frozen=True)
class Mollweide:
    """The whole sky, with longitude 0 in the middle and increasing to the left."""

    width: int

    @property
    def height(self) -> int:
        return self.width // 2

    @property
    def span_deg(self) -> float:
        return 360

    def angles(self) -> Angles:
        x, y = _plane(self.width, self.height)
        theta = np.arcsin(y)
        lat = np.degrees(np.arcsin((2 * theta + np.sin(2 * theta)) / np.pi))
        return _within(x**2 + y**2 <= 1, -180 * x / np.cos(theta), lat)


@dataclass(frozen=True)
class Fisheye:
    """Azimuth and altitude as seen lying down: the zenith in the middle, north up and east to the left."""

    width: int
    rim_alt_deg: float

    @property
    def height(self) -> int:
        return self.width

    @property
    def span_deg(self) -> float:
        return 2 * (90 - self.rim_alt_deg)

    def angles(self) -> Angles:
        x, y = _plane(self.width, self.height)
        radius = np.hypot(x, y)
        return _within(radius <= 1, np.degrees(np.arctan2(-x, y)), 90 - radius * self.span_deg / 2)


@dataclass(frozen=True)
class Flat:
    """A cutout, with each of its pixels drawn `zoom` wide."""

    image: Image
    zoom: int

    @property
    def width(self) -> int:
        return self.image.width * self.zoom

    @property
    def height(self) -> int:
        return self.image.height * self.zoom

    @property
    def span_deg(self) -> float:
        return min(self.image.fov_deg * max(self.height / self.width, 1), 360)

    def angles(self) -> Angles:
        from astropy.wcs import WCS

        y, x = (np.indices((self.height, self.width))[:, ::-1].reshape(2, -1) + 0.5) / self.zoom - 0.5
        found = WCS(self.image.wcs_keywords(), fix=False).wcs.p2s(np.column_stack([x, y]), 0)
        lon, lat = found["world"].T.reshape(2, self.height, self.width)
        return _within(found["stat"].reshape(lon.shape) == 0, lon, lat)


View: TypeAlias = Mollweide | Fisheye | Flat


def healpix_pixels(view: View, nside: int) -> Ints:
    """The RING pixel under each pixel of the view, or `OFF_SKY`."""
    lon, lat = (angle.ravel() for angle in view.angles())
    pixels = np.full(lon.size, OFF_SKY)

    def fill(block: slice) -> None:
        on_sky = np.isfinite(lon[block])
        vectors = lonlat_to_vectors(lon[block][on_sky], lat[block][on_sky])
        pixels[block][on_sky] = healpix.vectors_to_pixels(nside, vectors)

    for_each_block(fill, lon.size)
    return pixels.reshape(view.height, view.width)


def _plane(width: int, height: int) -> tuple[Float64, Float64]:
    """Pixel centres from -1 to 1: x (1, width) to the right and y (height, 1) upward."""
    return (2 * np.arange(width)[None] + 1) / width - 1, 1 - (2 * np.arange(height)[:, None] + 1) / height


def _within(on_sky: np.ndarray, lon_deg: Float64, lat_deg: Float64) -> Angles:
    return np.where(on_sky, lon_deg, np.nan), np.where(on_sky, lat_deg, np.nan)
