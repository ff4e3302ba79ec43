"""From values to positions along a colour bar, with limits chosen from the sky itself."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from model_store.arrays import Float64, Floats
from model_store.errors import QueryError

Stretch: TypeAlias = Literal["asinh", "linear", "log"]
Colormap: TypeAlias = Literal[
    "inferno", "magma", "plasma", "viridis", "cividis", "turbo", "jet", "cubehelix", "afmhot", "hot",
    "gray", "gray_r", "RdBu", "RdBu_r", "coolwarm",
]  # fmt: skip

# Outside these, the arithmetic of a scale would leave the range of float64.
LARGEST_LIMIT = 1e30
NARROWEST_RANGE = 1e-60

_SAMPLE_SIZE = 50_000
_PERCENTILES = (0.1, 16, 50, 99.9)
# A Gaussian's 0.1th percentile is 3.1 sigma down. What lies further, such as unphysical pixels, is clipped.
_DEEPEST_SIGMAS = 3.5
# The knee of the asinh stretch is kept within these fractions of the range.
_KNEE_LIMITS = (1e-3, 1.0)


@dataclass(frozen=True)
class Style:
    """What the user chose. The rest is chosen from the values."""

    cmap: Colormap | None = None
    stretch: Stretch | None = None
    vmin: float | None = None
    vmax: float | None = None


@dataclass(frozen=True)
class Scale:
    cmap: Colormap
    stretch: Stretch
    vmin: float
    vmax: float
    # The fraction of the range at which asinh turns from linear to logarithmic.
    knee: float

    def positions(self, values: Floats) -> Floats:
        """From 0 at `vmin` to 1 at `vmax`. NaN stays NaN."""
        clipped = np.clip(values, self.vmin, self.vmax, dtype=np.float64)
        if self.stretch == "log":
            return np.asarray(np.log(clipped / self.vmin) / math.log(self.vmax / self.vmin))
        clipped -= self.vmin
        fraction = np.divide(clipped, self.vmax - self.vmin, out=clipped).astype(np.float32)
        if self.stretch == "linear":
            return np.asarray(fraction)
        return np.asarray(np.arcsinh(fraction / self.knee) / math.asinh(1 / self.knee))

    def values(self, positions: Float64) -> Float64:
        """The inverse of `positions`."""
        if self.stretch == "log":
            return np.asarray(self.vmin * (self.vmax / self.vmin) ** positions)
        if self.stretch == "asinh":
            positions = self.knee * np.sinh(positions * math.asinh(1 / self.knee))
        return self.vmin + (self.vmax - self.vmin) * positions

    def ticks(self, count: int) -> list[float]:
        """Round values, about evenly spread along the bar and never close together."""
        centres, slack = np.linspace(0.06, 0.94, count), 0.22 / (count - 1)
        lows, highs = (self.values((centres + shift).clip(0, 1)) for shift in (-slack, slack))
        return [_roundest(low, high) for low, high in zip(lows, highs, strict=True)]


def choose_scale(values: Floats, style: Style) -> Scale:
    sample = values.ravel()[:: (values.size // _SAMPLE_SIZE) | 1].astype(np.float64)
    sample = sample[sample > 0 if style.stretch == "log" else np.isfinite(sample)]
    if not sample.size and style.stretch == "log":
        raise QueryError("stretch: log needs values above 0, and this sky has none; use asinh or linear")
    low, below, median, high = np.percentile(sample if sample.size else [0], _PERCENTILES).tolist()
    low = max(low, median - _DEEPEST_SIGMAS * (median - below))
    is_even = low < 0 and -low / 2 < high < -2 * low
    if is_even:
        low, high = -max(-low, high), max(-low, high)
    vmin, vmax = _limits(low, high, style)
    is_even = is_even and vmin < 0 < vmax
    return Scale(
        style.cmap or ("RdBu_r" if is_even else "inferno"),
        style.stretch or ("linear" if is_even else "asinh"),
        vmin,
        vmax,
        float(np.clip((median - vmin) / (vmax - vmin) / 2, *_KNEE_LIMITS)),
    )


def _limits(low: float, high: float, style: Style) -> tuple[float, float]:
    """The user's limits where given. Ours give way, so that even a uniform sky has a range."""
    vmin, vmax = low if style.vmin is None else style.vmin, high if style.vmax is None else style.vmax
    if vmax - vmin > max(1e-6 * abs(vmax), NARROWEST_RANGE):
        return vmin, vmax
    fixed = vmax if style.vmin is None else vmin
    margin = abs(fixed) / 2 if abs(fixed) > NARROWEST_RANGE else 1
    return fixed - margin if style.vmin is None else vmin, fixed + margin if style.vmax is None else vmax


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` to `high`."""
    if low <= 0 <= high:
        return 0.0
    middle, largest = (low + high) / 2, math.ceil(math.log10(max(abs(low), abs(high))))
    for exponent in range(largest, largest - 16, -1):
        for step in (10.0**exponent, 10.0**exponent / 2):
            if low <= (candidate := round(middle / step) * step) <= high:
                return candidate
    return middle
