"""The prior on M and S: what each column of M is expected to trace, and which spectra it may take."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
from scipy.linalg import block_diag

from builder.weighted.priors.mechanisms import MECHANISMS
from model_store.arrays import Bools, Float64

Kind: TypeAlias = Literal["free", "traced", "even", "uniform"]


@dataclass(frozen=True)
class Term:
    """A mechanism's part in a spectrum: its own spectrum times `mean`, give or take two kinds of freedom."""

    mechanism: str
    mean: float = 0.0
    level: float = 0.0  # 1 sigma of a change by the same factor at all frequencies
    bend: float = 0.0  # 1 sigma of a change that varies smoothly with frequency
    pinned_hz: float | None = None  # where it may not bend, so that a free map cannot trade scale with it

    def freedom(self, freq_hz: Float64) -> Float64:
        """The change (nfreq, n) that 1 sigma of each of its coefficients makes, MJy/sr."""
        mechanism = MECHANISMS[self.mechanism]
        columns = [np.full((len(freq_hz), int(self.level > 0)), self.level)]
        if self.bend:
            pinned = mechanism.wiggles(np.array([self.pinned_hz])) if self.pinned_hz else 0
            columns.append(self.bend * (mechanism.wiggles(freq_hz) - pinned))
        return np.asarray(np.hstack(columns) * mechanism.spectrum(freq_hz)[:, None])


@dataclass(frozen=True)
class Factor:
    """One map and its spectrum.

    A `free` map has no prior. A `traced` one scatters about zero in proportion to the sky at `tracer_hz`,
    and an `even` one by the same amount everywhere. A `uniform` one is 1 at every pixel.
    """

    terms: tuple[Term, ...]
    kind: Kind
    tracer_hz: float = 1e9


@dataclass(frozen=True)
class SpectralPrior:
    """S as a linear function of coefficients that are unit normal before any data."""

    factors: dict[str, Factor]
    muted: frozenset[str] = frozenset()

    def are(self, kind: Kind) -> Bools:
        return np.array([factor.kind == kind for factor in self.factors.values()])

    def mean(self, freq_hz: Float64) -> Float64:
        """(nfreq, ncomp), MJy/sr."""
        return np.column_stack(
            [
                sum(t.mean * MECHANISMS[t.mechanism].spectrum(freq_hz) * self._hears(t) for t in factor.terms)
                for factor in self.factors.values()
            ]
        )

    def freedom(self, freq_hz: Float64) -> Float64:
        """(nfreq, ncomp, ncoefficient), MJy/sr."""
        blocks = [
            np.hstack([term.freedom(freq_hz) * self._hears(term) for term in factor.terms])
            for factor in self.factors.values()
        ]
        return np.asarray(block_diag(*blocks).reshape(len(blocks), len(freq_hz), -1).swapaxes(0, 1))

    def restricted_to(self, mechanisms: Collection[str]) -> "SpectralPrior":
        """The part of each spectrum that is due to `mechanisms`, for the same coefficients."""
        return replace(self, muted=frozenset(MECHANISMS) - frozenset(mechanisms))

    def spectra(self, freq_hz: Float64, coefficients: Float64) -> Float64:
        """(nfreq, ncomp), MJy/sr."""
        return self.mean(freq_hz) + self.freedom(freq_hz) @ coefficients

    def _hears(self, term: Term) -> bool:
        return term.mechanism not in self.muted
