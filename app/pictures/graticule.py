"""A labelled coordinate grid for any view, worked out from where its pixels look."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from app.pictures.palette import Bytes
from app.pictures.views import Fisheye, Flat, View, bands
from model_store.arrays import Float64

_STEPS_DEG = (*(digit * 10.0**power for power in range(-7, 1) for digit in (1, 2, 5)), 10, 15, 30, 45, 90)
_LINE_INK = 90


@dataclass(frozen=True)
class Label:
    x: int
    y: int
    text: str


@dataclass(frozen=True, eq=False)
class Graticule:
    ink: Bytes  # (height, width)
    labels: tuple[Label, ...]


def draw_graticule(view: View) -> Graticule:
    lon_step = lat_step = _step(min(view.span_deg / 8, 30))
    if isinstance(view, Flat):
        # Meridians crowd together towards a pole.
        lon_step = _step(min(lat_step / max(np.cos(np.radians(view.image.lat_deg)), 1e-9), 30))
    line_width = max(view.width / 1000, 1)
    row, column = view.height // 2, view.width // 2
    ink, lat_down_middle = np.empty((view.height, view.width), np.uint8), np.empty(view.height)
    for rows in bands(view):
        # One row more, for the slopes.
        lon, lat = view.angles(range(rows.start, min(rows.stop + 1, view.height)))
        cover = np.fmax(_lines(lon, lon_step, line_width), _lines(lat, lat_step, line_width))
        ink[rows] = np.nan_to_num(cover[: len(rows)]) * _LINE_INK
        lat_down_middle[rows] = lat[: len(rows), column]

    labels = [
        Label(column, y, f"{value:+.10g}°".replace("-", "\u2212") if value else "0°")
        for y, value in _crossings(lat_down_middle, lat_step)
        if value or isinstance(view, Flat)
    ]
    if not isinstance(view, Fisheye):
        (lon_across_middle,), _ = view.angles(range(row, row + 1))
        labels += [
            Label(x, row, f"{value % 360:.10g}°") for x, value in _crossings(lon_across_middle, lon_step)
        ]
    return Graticule(ink, tuple(labels))


def _step(least_deg: float) -> float:
    return next(step for step in _STEPS_DEG if step >= least_deg)


def _wrapped(angle_deg: Float64, period_deg: float = 360) -> Float64:
    return angle_deg - period_deg * np.rint(angle_deg / period_deg)


def _lines(angle_deg: Float64, step_deg: float, width: float) -> Float64:
    """How much of each pixel is covered by the lines on which the angle is a multiple of the step."""
    slopes = [_wrapped(np.diff(angle_deg, axis=axis, append=np.nan)) for axis in (0, 1)]
    distance = np.abs(_wrapped(angle_deg, step_deg)) / (np.hypot(*slopes) + 1e-30)
    return np.asarray(np.clip(width / 2 + 0.5 - distance, 0, 1))


def _crossings(angle_deg: Float64, step_deg: float) -> Iterator[tuple[int, float]]:
    """Where a line of pixels passes each multiple of the step, and that multiple."""
    before = angle_deg[:-1]
    after = before + _wrapped(np.diff(angle_deg))
    passed = np.floor(after / step_deg) != np.floor(before / step_deg)
    # Beside a pole, longitude changes too quickly for a label to mean anything.
    for at in np.flatnonzero(passed & (np.abs(after - before) < step_deg / 4)):
        yield int(at) + 1, float(np.floor(max(before[at], after[at]) / step_deg) * step_deg)
