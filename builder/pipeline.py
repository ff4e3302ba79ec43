"""From a recipe to a sky model, step by step in the paper's order."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from builder.components.naming import name_components
from builder.components.separation import separate
from builder.components.spectral_fits import describe_components
from builder.errors import BuildError
from builder.files import FileFinder, file_sha256
from builder.fitting.factorization import Factors, Fit, fit_sky
from builder.fitting.knots import SAME_KNOT_RATIO, Knots, borrow_column, merge_columns
from builder.fitting.validation import errors_by_component_count, survey_errors
from builder.published import gsm2016
from builder.recipes.loading import LoadedRecipe
from builder.recipes.schema import BorrowedColumn, FitSettings, Recipe
from builder.sharpening import sharpen
from builder.surveys.preparation import SurveyMaps, prepare_surveys
from model_store.errors import QueryError
from model_store.metadata import Input, Metadata
from model_store.model import SkyModel
from model_store.units import format_frequency

log = logging.getLogger(__name__)


def build_model(loaded: LoadedRecipe, data_dir: Path | None = None) -> SkyModel:
    """Files are sought in `data_dir`, then beside the recipe, and otherwise downloaded."""
    recipe = loaded.recipe
    finder = FileFinder((*filter(None, [data_dir]), *loaded.folders))
    surveys = recipe.surveys_by_frequency
    paths = finder.locate(surveys)
    borrowed = _columns_to_borrow(recipe)
    lender = gsm2016.read_gsm2016(finder) if borrowed else None

    data = prepare_surveys(surveys, paths, recipe.grid, remove_monopole=recipe.remove_monopole)
    fit = _fit(data, recipe.fit)
    names, knots = _separate(_knots(fit.factors, data, borrowed, lender))
    maps, beams_deg = sharpen(knots, names, recipe, paths)

    intensities = knots.factors.spectra * knots.factors.normalization
    citations = [gsm2016.CITATION, *(survey.citation for survey in surveys.values() if survey.citation)]
    return SkyModel(
        maps=maps.astype(np.float32),
        spectra=knots.factors.spectra,
        normalization=knots.factors.normalization,
        freq_hz=knots.freq_hz,
        monopole=knots.monopole,
        metadata=Metadata(
            description=recipe.description,
            components=describe_components(
                dict(zip(names, beams_deg, strict=True)), knots.freq_hz, intensities
            ),
            inputs=_inputs(recipe, paths, data, borrowed),
            citations=tuple(dict.fromkeys(citations)),
            provenance=_provenance(loaded, data, fit, borrowed),
            accuracy=_accuracy(data, recipe),
        ),
    )


def _columns_to_borrow(recipe: Recipe) -> list[BorrowedColumn]:
    """A real survey always displaces a borrowed column."""
    observed_hz = np.array([survey.freq_hz for survey in recipe.surveys.values()])
    reach = np.log(SAME_KNOT_RATIO)
    return [
        column for column in recipe.borrowed if np.abs(np.log(observed_hz / column.freq_hz)).min() > reach
    ]


def _fit(data: SurveyMaps, settings: FitSettings) -> Fit:
    """The fit, refused if it would leave part of the sky undetermined or has not converged."""
    if (thin := (data.weights > 0).sum(axis=0) < settings.components).any():
        raise BuildError(
            f"fit.components: {thin.mean():.2%} of the sky is seen by fewer than {settings.components} "
            "surveys, so the model would be a guess there; lower it or add surveys that cover it"
        )
    log.info("Fitting %d components to %d surveys", settings.components, len(data.names))
    fit = fit_sky(data.sky, data.weights, settings)
    if not fit.converged:
        raise BuildError(
            f"fit.max_iterations: the fit had not settled after {settings.max_iterations}; raise it or "
            "fit.tolerance, or lower fit.components"
        )
    log.info("Converged in %s iterations", " + ".join(map(str, fit.iterations)))
    return fit


def _knots(
    factors: Factors, data: SurveyMaps, borrowed: list[BorrowedColumn], lender: SkyModel | None
) -> Knots:
    try:
        lent = [borrow_column(factors.maps, lender, column) for column in borrowed] if lender else []
    except QueryError as error:
        raise BuildError(f"borrowed.{error}") from error
    intensities = np.column_stack([factors.spectra * factors.normalization, *lent])
    knots = merge_columns(
        Factors(factors.maps, intensities, np.ones(intensities.shape[1])),
        freq_hz=np.append(data.freq_hz, [column.freq_hz for column in borrowed]),
        monopole=np.append(data.monopole, np.zeros(len(lent))),
        importance=np.append(data.sky_fraction, np.ones(len(lent))),
    )
    if len(knots.freq_hz) < max(2, len(factors.maps)):
        raise BuildError(
            f"surveys: they lie at only {len(knots.freq_hz)} distinct frequencies; a model needs two, "
            "and one for each component"
        )
    return knots


def _separate(knots: Knots) -> tuple[tuple[str, ...], Knots]:
    names, factors = name_components(separate(knots.factors, knots.freq_hz), knots.freq_hz)
    log.info("Separated %s", ", ".join(names))
    return names, Knots(factors, knots.freq_hz, knots.monopole)


def _inputs(
    recipe: Recipe, paths: Mapping[str, Path], data: SurveyMaps, borrowed: list[BorrowedColumn]
) -> tuple[Input, ...]:
    observed = [
        Input(
            name=name,
            frequency_hz=survey.freq_hz,
            sky_fraction=round(fraction, 4),
            file=paths[name].name,
            sha256=survey.sha256 or file_sha256(paths[name]),
            citation=survey.citation,
        )
        for (name, survey), fraction in zip(
            recipe.surveys_by_frequency.items(), data.sky_fraction, strict=True
        )
    ]
    lent = [
        Input(
            name=f"{column.model} at {format_frequency(column.freq_hz)}",
            frequency_hz=column.freq_hz,
            borrowed=True,
            citation=gsm2016.CITATION,
        )
        for column in borrowed
    ]
    return tuple(sorted(observed + lent, key=lambda entry: entry.frequency_hz))


def _provenance(
    loaded: LoadedRecipe, data: SurveyMaps, fit: Fit, borrowed: list[BorrowedColumn]
) -> dict[str, Any]:
    provenance = {
        "iterations": list(fit.iterations),
        "held_back_from_start": [data.names[row] for row in np.flatnonzero(fit.held_back)],
        "point_source_pixels": int(fit.point_sources.sum()),
    }
    if borrowed:
        frequencies = ", ".join(format_frequency(column.freq_hz) for column in borrowed)
        provenance["borrowed"] = (
            f"The columns of S at {frequencies} are not fitted to surveys: they regress GSM2016's prediction "
            "on this model's maps. They took part in the blind separation and in the physical fits."
        )
    return provenance | {"recipe": loaded.shareable_table}


def _accuracy(data: SurveyMaps, recipe: Recipe) -> dict[str, Any]:
    log.info("Leaving out each survey in turn")
    return {
        "method": f"RMS difference over the survey's RMS, at {recipe.grid.fwhm_deg:g} degrees, with point "
        "sources masked and linear interpolation (Zheng et al. 2017, section 4.2)",
        "surveys": [entry.model_dump() for entry in survey_errors(data, recipe.fit)],
        "median_by_component_count": errors_by_component_count(data, recipe.fit),
    }
