"""Section 4.2 for the weighted fit: the errors that are stored with a model."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from builder.progress import progress
from builder.weighted.data.observations import Observations
from builder.weighted.priors.standard import standard_prior
from builder.weighted.solver.fit import WeightedFit, fit_weighted
from builder.weighted.validation import SCORING_NSIDE, coverage, cross_validate, score

_DROPPED_FIRST = ("spinning_dust", "hot_dust", "synchrotron_tilt", "warm_dust")


def measure_accuracy(fit: WeightedFit, observations: Observations) -> dict[str, Any]:
    scored = observations.resampled(SCORING_NSIDE)
    without_map, without_instrument = cross_validate(fit, scored)
    cheap = _cheap_errors(fit.remapped(scored))
    surveys = [
        {
            "survey": entry.name,
            "instrument": entry.instrument,
            "frequency_hz": entry.freq_hz,
            **cheap[entry.name],
            "agnostic": without_map[entry.name].score.shape,
            "rescaling": 1 / (1 + without_map[entry.name].score.amplitude),
            "without_instrument": asdict(without_instrument[entry.name].score),
        }
        for entry in sorted(scored.all, key=lambda entry: entry.freq_hz)
    ]
    return {
        "method": "RMS difference from each survey as published, over its RMS, after one overall rescaling, "
        "at the fit's beam. The model's sky has none of a survey's own gain, zero level, artefacts or lines.",
        "surveys": surveys,
        "within_1_sigma": {
            "without_map": coverage(without_map, scored),
            "without_instrument": coverage(without_instrument, scored),
        },
        "median_by_component_count": [_medians(other) for other in with_other_component_counts(fit)],
    }


def with_other_component_counts(fit: WeightedFit) -> Iterator[WeightedFit]:
    """Fits with fewer components than `fit` and with one more, and `fit` itself, by their number."""
    own = list(fit.prior.factors)[:-1]
    for names in progress(_component_ladder(own), "Varying the components"):
        same = len(names) == len(own)
        yield fit if same else fit_weighted(fit.observations, standard_prior(names), patches=fit.patches)


def _component_ladder(names: Sequence[str]) -> list[list[str]]:
    ladder = [list(dict.fromkeys([*names, _DROPPED_FIRST[0]]))]
    for dropped in _DROPPED_FIRST:
        if dropped in ladder[0]:
            ladder.insert(0, [name for name in ladder[0] if name != dropped])
    return ladder


def _cheap_errors(fit: WeightedFit) -> dict[str, dict[str, float | None]]:
    """The fitting error, and that with the same spectra but M solved without the survey."""
    pixels, errors = fit.solution.pixels, {}
    for row, (entry, spectrum) in enumerate(
        zip(fit.observations.all, fit.spectra(fit.observations.freq_hz), strict=True)
    ):
        sky, map_agnostic = fit.solution.maps @ spectrum, None
        if row < len(fit.observations.maps):
            # Taking one datum out of a linear Gaussian fit needs no second solution.
            surprise = pixels.pulls[:, row] / np.maximum(pixels.data_precision(row)[:, row], 1e-300)
            map_agnostic = score(entry, sky - pixels.filter[:, row] @ spectrum * surprise).shape
        errors[entry.name] = {"fitting": score(entry, sky).shape, "map_agnostic": map_agnostic}
    return errors


def _medians(fit: WeightedFit) -> dict[str, float | None]:
    errors = _cheap_errors(fit).values()
    return {"components": len(fit.prior.factors) - 1, "agnostic": None} | {
        kind: float(np.median([error for row in errors if (error := row[kind]) is not None]))
        for kind in ("fitting", "map_agnostic")
    }
