"""The sky as a HiPS, for Aladin and other viewers."""

import re
from typing import Any, Final

from pydantic import Field

from app import products
from app.about import About
from app.formats import hips, png
from app.parameters.reading import Parameters
from app.parameters.sky import Spectral
from app.pictures import palette
from app.pictures.scale import Scale, Style, choose_scale
from app.problems import NotFoundError
from app.service import Service
from app.serving.answer import MEDIA_TYPES, Answer, Product, Stream
from app.serving.route import Route
from app.sky import Sky, choose_sky
from model_store.arrays import Float32, Floats
from model_store.cube import weighted_sum

_FRAME: Final = "galactic"
_TEXT = "text/plain; charset=utf-8"
_IMAGE_PATH = re.compile(
    r"Norder(?P<order>[0-9])/(?:Allsky|Dir(?P<folder>[0-9]{1,7})/Npix(?P<tile>[0-9]{1,7}))\.(?:fits|png)"
)
_BYTES_PER_PIXEL = 32


class HipsParameters(Parameters):
    model: str = Field(description="A name or `name@version`", examples=["gsm-refit"])
    freq: str = Field(description="With its unit", examples=["150MHz"])
    file: str = Field(
        description="Such as `properties`, `Norder3/Allsky.png` or `Norder3/Dir0/Npix7.fits`",
        examples=["properties"],
    )


def plan_hips(parameters: HipsParameters, service: Service) -> Answer:
    """An IVOA HiPS of the sky at one frequency

    Give a viewer `/v1/hips/{model}/{freq}`. FITS tiles are in K_RJ, without the CMB monopole.
    """
    sky = choose_sky(Spectral.read({"model": parameters.model, "freq": parameters.freq}), service)
    about = sky.about.adding(frame=_FRAME, frequency_hz=float(sky.freq_hz[0]))
    if parameters.file == "properties":
        return Answer(
            make=lambda scale: Stream.of(hips.properties(about, scale)),
            needs=(_scale(sky),),
            quick=True,
            media_type=_TEXT,
            headers=about.as_headers(),
            stored=sky.stored,
        )
    if parameters.file == "Moc.fits":
        file = hips.coverage_file()
        return about.answer("fits", "moc", make=lambda: file.encode(None), size=file.size, quick=True)
    return _image(sky, about, parameters.file)


def _image(sky: Sky, about: About, path: str) -> Answer:
    order, tiles = _find_tiles(path, hips.deepest_order(sky.stored.model.nside))
    pixels = slice(tiles.start * hips.TILE_PIXELS, tiles.stop * hips.TILE_PIXELS)
    height, width = hips.mosaic_shape(len(tiles))
    name = (sky.band_label, path.rpartition(".")[0])
    maps = _maps(sky, order)

    def image(values: Float32) -> Floats:
        return hips.mosaic(weighted_sum(sky.weights(), values[:, pixels]).whole())

    def draw(values: Float32, scale: Scale) -> Stream:
        return png.encode_entries(palette.to_levels(scale.positions(image(values))), scale, about)

    scratch_bytes = _BYTES_PER_PIXEL * height * width
    if path.endswith(".png"):
        return about.answer("png", *name, make=draw, needs=(maps, _scale(sky)), scratch_bytes=scratch_bytes)
    file = hips.image_file(about, height, width)
    return about.answer(
        "fits",
        *name,
        make=lambda values: file.encode(image(values)),
        needs=(maps,),
        quick=len(tiles) == 1,
        size=file.size,
        scratch_bytes=scratch_bytes,
    )


def _find_tiles(path: str, deepest: int) -> tuple[int, range]:
    if found := _IMAGE_PATH.fullmatch(path):
        order, tile = int(found["order"]), int(found["tile"] or 0)
        if not found["tile"] and order <= hips.ALLSKY_ORDER:
            return order, range(hips.tile_count(order))
        exists = order <= deepest and tile < hips.tile_count(order)
        if exists and found["folder"] == str(hips.tile_folder(tile)):
            return order, range(tile, tile + 1)
    raise NotFoundError(
        f"file: this HiPS has no {path[:80]!r}; it has properties, Moc.fits, Allsky files to order "
        f"{hips.ALLSKY_ORDER} and tiles to order {deepest}, such as Norder3/Dir0/Npix7.png or .fits"
    )


def _maps(sky: Sky, order: int) -> Product:
    return products.grid_maps(sky.stored, None, hips.TILE_WIDTH << order, _FRAME, "nested")


def _scale(sky: Sky) -> Product:
    """One scale for all the tiles, or their edges would show."""
    return Product(
        (sky.stored.cache_key, "hips scale", float(sky.freq_hz[0])),
        lambda values: choose_scale(weighted_sum(sky.weights(), values).whole(), Style()),
        scratch_bytes=_BYTES_PER_PIXEL * hips.tile_count(0) * hips.TILE_PIXELS,
        sources=(_maps(sky, 0),),
    )


ROUTES: list[Route[Any]] = [
    Route(
        "/v1/hips/{model}/{freq}/{file:path}",
        HipsParameters,
        plan_hips,
        media_types=(_TEXT, MEDIA_TYPES["png"], MEDIA_TYPES["fits"]),
    )
]
