"""Spherical harmonic coefficients."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from app import products
from app.formats import npy
from app.formats.fits.healpix import alm_file
from app.parameters.fields import any_case
from app.parameters.sky import Framed, Multichannel, Smoothing
from app.service import Service
from app.serving.answer import Answer, Stream
from app.serving.route import Route
from app.sky import choose_sky
from model_store import healpix
from model_store.cube import Cube, weighted_sum
from model_store.errors import QueryError

_DEFAULT_LMAX = 191


class AlmParameters(Framed, Smoothing, Multichannel):
    lmax: int | None = Field(
        None, ge=0, description=f"Highest degree: {_DEFAULT_LMAX} by default, below 3 times the model's nside"
    )
    format: Annotated[Literal["npy", "fits"], any_case()] = Field(
        "npy", description="npy is complex128, (nfreq, nalm); FITS has a table per channel"
    )


def plan_alm(parameters: AlmParameters, service: Service) -> Answer:
    """Spherical harmonic coefficients, in healpy's order"""
    sky = choose_sky(parameters, service, fwhm_deg=parameters.fwhm)
    highest = 3 * sky.stored.model.nside - 1
    lmax = min(_DEFAULT_LMAX, highest) if parameters.lmax is None else parameters.lmax
    if lmax > highest:
        raise QueryError(f"lmax: the maps of {sky.stored.name} hold degrees up to {highest}, not {lmax}")
    about = sky.about.adding(frame=parameters.coord, lmax=lmax)
    encode: Callable[[Cube], Stream]
    if parameters.format == "fits":
        file = alm_file(about, sky.freq_hz, lmax)
        encode, size = file.encode, file.size
    else:
        shape = (len(sky.freq_hz), healpix.alm_count(lmax))
        encode, size = partial(npy.encode, shape=shape, dtype="<c16"), npy.size(shape, "<c16")
    return about.answer(
        parameters.format,
        sky.band_label,
        f"alm{lmax}",
        parameters.coord,
        make=lambda alm: encode(weighted_sum(sky.weights(), alm.view(np.float64))),
        needs=(products.coefficients(sky.stored, sky.fwhm_deg, lmax, parameters.coord),),
        quick=sky.is_quick,
        size=size,
    )


ROUTES: list[Route[Any]] = [Route("/v1/alm", AlmParameters, plan_alm)]
