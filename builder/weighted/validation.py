"""How well the weighted fit predicts each measurement when it is refitted without it."""

from dataclasses import dataclass

import numpy as np

from builder.fitting.validation import relative_rms
from builder.progress import progress
from builder.weighted.assembly.uncertainty import sky_sigma
from builder.weighted.data.observations import LinearObservation, MapObservation, Observations
from builder.weighted.solver.fit import WeightedFit, fit_weighted
from model_store.arrays import Float64

# About two and a half pixels to a 5-degree beam: enough to measure an RMS on.
SCORING_NSIDE = 32


@dataclass(frozen=True)
class Score:
    """A sky against a measurement as it was published, each an RMS relative to the measurement's."""

    shape: float  # after the best overall rescaling
    amplitude: float  # by how much the sky was too bright before that
    total: float  # with no rescaling


@dataclass(frozen=True)
class LeftOut:
    score: Score
    within_1_sigma: float  # the share of the values that lie within the refitted model's stated error


def score(entry: MapObservation | LinearObservation, sky: Float64) -> Score:
    """`sky` is at the fit's beam and on the grid of `entry`, if that is a map."""
    observed, predicted = entry.as_published, entry.predict(sky)
    seen = np.isfinite(observed).astype(np.float64)
    observed = np.nan_to_num(observed)
    rescaling = float(seen @ (predicted * observed) / (seen @ predicted**2))
    return Score(
        relative_rms(rescaling * predicted, observed, seen),
        1 / rescaling - 1,
        relative_rms(predicted, observed, seen),
    )


def instruments_of(observations: Observations) -> dict[str, tuple[str, ...]]:
    """The names of each instrument's observations, in order of frequency."""
    entries = sorted(observations.all, key=lambda entry: entry.freq_hz)
    return {
        instrument: tuple(entry.name for entry in entries if entry.instrument == instrument)
        for instrument in dict.fromkeys(entry.instrument for entry in entries)
    }


def refit_without(fit: WeightedFit, names: tuple[str, ...]) -> WeightedFit:
    """Spectra, calibrations, weights and M found again. `fit` only says where the search starts."""
    return fit_weighted(fit.observations.without(names), fit.prior, patches=fit.patches, start=fit.vector)


def leave_out(fit: WeightedFit, scored: Observations, names: tuple[str, ...]) -> dict[str, LeftOut]:
    """Predict each of `names` with the sky that would be served: none of its gains or artefacts are in it."""
    sample = refit_without(fit, names)
    refit = sample.remapped(scored.without(names))
    entries = [entry for entry in scored.all if entry.name in names]
    freq_hz = np.array([entry.freq_hz for entry in entries])
    results = {}
    for entry, sky, sigma in zip(entries, refit.sky(freq_hz), sky_sigma(sample, refit, freq_hz), strict=True):
        misses = np.abs(entry.as_published - entry.predict(sky)) / np.abs(entry.predict(sigma))
        results[entry.name] = LeftOut(score(entry, sky), float(np.mean(misses[~np.isnan(misses)] < 1)))
    return results


def cross_validate(fit: WeightedFit, scored: Observations) -> tuple[dict[str, LeftOut], dict[str, LeftOut]]:
    """Each measurement as predicted without it, and as predicted without its whole instrument."""
    alone = [(entry.name,) for entry in scored.all]
    together = list(instruments_of(scored).values())
    groups = progress(dict.fromkeys(alone + together), "Leaving out each survey and instrument in turn")
    results = {names: leave_out(fit, scored, names) for names in groups}
    return (
        {name: results[(name,)][name] for (name,) in alone},
        {name: results[names][name] for names in together for name in names},
    )


def mean_by_instrument(values: dict[str, float], observations: Observations) -> float:
    """The mean of `values`, by observation, in which each instrument counts once."""
    groups = [[values[n] for n in names if n in values] for names in instruments_of(observations).values()]
    return float(np.mean([np.mean(group) for group in groups if group]))


def coverage(results: dict[str, LeftOut], observations: Observations) -> float:
    """The share of left-out values within the stated 1 sigma."""
    return mean_by_instrument({name: left.within_1_sigma for name, left in results.items()}, observations)
