"""A picture's layout: a title, the sky, and a colour bar."""

from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from app.pictures import palette
from app.pictures.captions import Caption
from app.pictures.graticule import Graticule
from app.pictures.palette import Bytes
from app.pictures.scale import Scale
from app.pictures.views import Fisheye, View

SMALLEST_WIDTH = 200
LARGEST_SIDE = 4096

# Lengths are in ems, the size of ordinary text.
_HEADER, _WARNING, _FOOTER = 4.8, 1.4, 5.6
_MUTED_INK = 170


@dataclass(frozen=True)
class Sheet:
    """The view is centred, and the sheet is as tall as its contents need."""

    width: int
    view: View
    caption: Caption

    @property
    def em(self) -> float:
        return max(self.width / 70, min(self.width / 40, 12), 8)

    @property
    def _rim(self) -> float:
        """Room above and below the view for the points of the compass."""
        return 1.6 * self.em * isinstance(self.view, Fisheye)

    @property
    def left(self) -> int:
        return (self.width - self.view.width) // 2

    @property
    def top(self) -> int:
        return round(self.em * (_HEADER + _WARNING * bool(self.caption.warning)) + self._rim)

    @property
    def height(self) -> int:
        return self.top + self.view.height + round(self.em * _FOOTER + self._rim)

    def draw(self, sky: Bytes, scale: Scale, graticule: Graticule | None) -> Bytes:
        """Palette entries (height, width), from those of the view."""
        entries = np.full((self.height, self.width), palette.PAPER, np.uint8)
        window = np.s_[self.top : self.top + self.view.height, self.left : self.left + self.view.width]
        entries[window] = sky
        pen = _Pen(self.width, self.height, self.em)
        self._write_header(pen)
        self._draw_bar(entries, pen, scale)
        if isinstance(self.view, Fisheye):
            self._write_compass(pen)
        if graticule:
            self._label(pen, graticule)
        ink = np.array(pen.ink)
        if graticule:
            np.maximum(ink[window], graticule.ink, out=ink[window])
        palette.apply_ink(entries, ink)
        return entries

    def _write_header(self, pen: "_Pen") -> None:
        middle, em = self.width / 2, self.em
        pen.write(self.caption.title, middle, 1.6 * em, size=1.45)
        pen.write(self.caption.details, middle, 3.4 * em, size=0.92, ink=_MUTED_INK)
        pen.write(self.caption.warning, middle, 4.9 * em, size=0.92)

    def _draw_bar(self, entries: Bytes, pen: "_Pen", scale: Scale) -> None:
        em = self.em
        length = round(min(40 * em, 0.8 * self.width))
        left, top = (self.width - length) // 2, self.height - round(4.4 * em)
        bottom = top + round(0.8 * em)
        entries[top:bottom, left : left + length] = palette.to_levels((np.arange(length) + 0.5) / length)
        ticks = scale.ticks(5 if length > 30 * em else 3)
        for text, position in zip(_tick_labels(ticks), scale.positions(np.array(ticks)), strict=True):
            x = left + round(float(position) * (length - 1))
            pen.draw.line((x, bottom, x, bottom + 0.3 * em), fill=_MUTED_INK, width=round(em / 14))
            pen.write(text, x, bottom + 1.1 * em, size=0.92)
        pen.write(self.caption.unit, self.width / 2, bottom + 2.5 * em, size=0.92, ink=_MUTED_INK)

    def _write_compass(self, pen: "_Pen") -> None:
        radius = self.view.width / 2 + self.em
        for point, (right, down) in {"N": (0, -1), "E": (-1, 0), "S": (0, 1), "W": (1, 0)}.items():
            pen.write(point, self.width / 2 + right * radius, self.top + self.view.height / 2 + down * radius)

    def _label(self, pen: "_Pen", graticule: Graticule) -> None:
        """Each label that fits inside the view and clear of those before it."""
        em, placed = self.em, list[tuple[int, int, float]]()
        for label in graticule.labels:
            length = (0.55 * len(label.text) + 0.5) * em
            fits = label.x + length < self.view.width and label.y > 1.2 * em
            if fits and not any(-length < label.x - x < n and abs(label.y - y) < em for x, y, n in placed):
                placed.append((label.x, label.y, length))
                x, y = self.left + label.x + 0.25 * em, self.top + label.y - 0.6 * em
                pen.write(label.text, x, y, size=0.8, anchor="lm")


class _Pen:
    """Writes on a layer of ink. It opens its own fonts, because threads cannot share a FreeType face."""

    def __init__(self, width: int, height: int, em: float) -> None:
        from PIL import Image, ImageDraw

        self.ink = Image.new("L", (width, height))
        self.draw = ImageDraw.Draw(self.ink)
        self._em = em

    def write(
        self, text: str, x: float, y: float, *, size: float = 1, ink: int = 255, anchor: str = "mm"
    ) -> None:
        """Text that is too long for the sheet is made smaller."""
        from PIL import ImageFont

        font = ImageFont.truetype(_font_file(), round(size * self._em), layout_engine=ImageFont.Layout.BASIC)
        if (
            len(text) * font.size > (room := 0.96 * self.ink.width)
            and (length := font.getlength(text)) > room
        ):
            font = font.font_variant(size=max(font.size * room // length, 1))
        self.draw.text((round(x), round(y)), text, fill=ink, font=font, anchor=anchor)


def _tick_labels(ticks: list[float]) -> list[str]:
    labels = [f"{value:.10g}" for value in ticks]
    if not all(1e-4 <= abs(value) < 1e7 for value in ticks if value):
        scientific = partial(np.format_float_scientific, precision=9, trim="-", exp_digits=1)
        labels = [scientific(value).replace("+", "") if value else "0" for value in ticks]
    return [label.replace("-", "\u2212") for label in labels]


@cache
def _font_file() -> Path:
    """The font of the plots."""
    with palette.MATPLOTLIB_LOCK:
        from matplotlib import get_data_path

    return Path(get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf"
