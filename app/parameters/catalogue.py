"""A source catalogue, read from delimited text as astronomers really save it."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from app.parameters.directions import EQUATORIAL, GALACTIC, IN_COORD, Pair, check_direction_count
from app.parameters.quantities import Axis, ItemError, parse_coordinates
from app.settings import Settings
from model_store.arrays import Float64
from model_store.errors import QueryError

# Headings in lower case, without punctuation or unit. Of several pairs in one file, the first here is read.
_HEADINGS = {
    "ra": ("ra", "raj", "rajd", "raj2000", "ra2000", "raicrs", "rightascension"),
    "dec": (
        "dec",
        "de",
        "decl",
        "decj",
        "decjd",
        "decj2000",
        "dej2000",
        "dec2000",
        "decicrs",
        "deicrs",
        "declination",
    ),
    "l": ("l", "glon", "gl", "lii", "galacticlongitude"),
    "b": ("b", "glat", "gb", "bii", "galacticlatitude"),
    "lon": ("lon", "longitude"),
    "lat": ("lat", "latitude"),
    "name": (
        "name",
        "psrj",
        "jname",
        "psr",
        "psrb",
        "sourcename",
        "source",
        "objectname",
        "object",
        "mainid",
        "id",
    ),
}
# What a column's unit adds to each of its plain numbers.
_UNIT_SUFFIXES = {
    **dict.fromkeys(("", "deg", "degree", "degrees", "d", "hms", "dms", "hhmmss", "ddmmss"), ""),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours", "hourangle"), "h"),
    **dict.fromkeys(("rad", "radian", "radians"), "rad"),
}
_SEPARATORS = ",;\t| "
_COMMENT_MARKS = ("#", "%", "//")
_HEADER_SEARCH_BYTES = 1 << 16
_DIGITS_TO_ZERO = bytes.maketrans(b"\r123456789", b"\n000000000")
_NEITHER_DIGIT_NOR_MARK = bytes(set(range(256)) - set(b"0123456789\r\n#%/"))
_PLAIN_NUMBER = re.compile(r"[+-]?[\d.]+(e[+-]?\d+)?", re.I)


@dataclass(frozen=True)
class _Layout:
    line: int  # The header's index among the lines.
    separator: str
    headings: list[str]
    pair: Pair
    columns: dict[str, int]
    units: dict[str, str]


def read_catalogue(body: bytes, settings: Settings) -> dict[str, Any]:
    """The parameters that a JSON body would give: two coordinate arrays, and names if the file has them."""
    top = body[:_HEADER_SEARCH_BYTES].splitlines(keepends=True)
    layout = _find_header(top)
    _check_row_count(body[sum(map(len, top[: layout.line + 1])) :], settings)
    try:
        numbers, cells, units = _read_columns(body.decode("utf-8-sig"), layout)
    except UnicodeDecodeError as error:
        line = body.count(b"\n", 0, error.start) + 1
        raise QueryError(f"body: line {line} is not UTF-8; save the catalogue as CSV UTF-8") from None
    if not numbers:
        raise QueryError(f"body: there are no rows below the header on line {layout.line + 1}")

    pair = layout.pair
    found: dict[str, Any] = {"name": cells["name"]} if "name" in cells else {}
    axes: dict[str, Axis] = {pair.lon: pair.lon_axis, pair.lat: "latitude"}
    for role, axis in axes.items():
        try:
            found[role] = _read_coordinates(cells[role], units[role], axis)
        except ItemError as error:
            heading = layout.headings[layout.columns[role]]
            raise QueryError(f"body: line {numbers[error.index]}, column {heading}: {error.reason}") from None
    return found


def _check_row_count(rows: bytes, settings: Settings) -> None:
    """Refuse a catalogue past the limit without parsing it: a row has a digit before any comment mark."""
    marks = rows.translate(_DIGITS_TO_ZERO, delete=_NEITHER_DIGIT_NOR_MARK)
    check_direction_count(marks.count(b"\n0") + marks.startswith(b"0"), settings)


def _find_header(lines: list[bytes]) -> _Layout:
    """The last line above the data that names a pair of coordinates; failing that, the last such comment."""
    plain = in_comment = None
    for index, raw in enumerate(lines):
        line = raw.decode("utf-8-sig", errors="replace").strip(" \r\n")
        layout = _read_header(index, line.lstrip("#%/ "))
        if line.startswith(_COMMENT_MARKS):
            in_comment = layout or in_comment
        elif layout:
            plain = layout
        elif (plain and re.search(r"\d", line)) or (in_comment and len(re.findall(r"\d+", line)) > 3):
            break
    if (header := plain or in_comment) is None:
        raise QueryError(
            "body: found no header that names two coordinates; send JSON, or UTF-8 text with columns "
            "RA and Dec (or RAJ and DECJ), l and b (or GLON and GLAT), or lon and lat"
        )
    return header


def _read_header(index: int, line: str) -> _Layout | None:
    # A title such as "RA and Dec of my sources" splits on spaces into a pair, so prose is ruled out.
    prose = re.search(r"\b(and|of|in|for|with|the|are|from)\b|[,;\t|]", line, re.I)
    for separator in _SEPARATORS[:-1] if prose else _SEPARATORS:
        # In a header split on spaces, a unit in brackets belongs to the heading before it.
        text = re.sub(r" +(?=[(\[])", "", line.strip()) if separator == " " else line
        headings = [
            cell.strip() for cell in next(csv.reader([text], delimiter=separator, skipinitialspace=True))
        ]
        described = [_split_unit(heading) for heading in headings]
        stems = [stem for stem, _ in described]
        columns = {
            role: stems.index(stem)
            for role, names in _HEADINGS.items()
            for stem in names[::-1]
            if stem in stems
        }
        for pair in (EQUATORIAL, GALACTIC, IN_COORD):
            if pair.lon in columns and pair.lat in columns:
                for role in (pair.lon, pair.lat):
                    if headings.count(heading := headings[columns[role]]) > 1:
                        raise QueryError(f"body: line {index + 1} has two columns named {heading}; keep one")
                used = {role: columns[role] for role in (pair.lon, pair.lat, "name") if role in columns}
                units = {role: described[column][1] for role, column in used.items()}
                return _Layout(index, separator, headings, pair, used, units)
    return None


def _split_unit(heading: str) -> tuple[str, str]:
    """`RA (deg)` and `ra_deg` are both ("ra", "deg")."""
    letters = _letters(heading)
    for unit in _UNIT_SUFFIXES:
        stem = letters.removesuffix(unit)
        # "rad" and "bd" are headings of their own, so one letter is a unit only when set apart.
        set_apart = len(unit) != 1 or not heading.rstrip(")] ")[-2:].isalpha()
        if set_apart and any(stem in names for names in _HEADINGS.values()):
            return stem, unit
    return letters, ""


def _letters(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", text.lower())


def _read_columns(text: str, layout: _Layout) -> tuple[list[int], dict[str, list[str]], dict[str, str]]:
    """The line number of each data row, the cells of the columns in use, and those columns' units."""
    numbers: list[int] = []
    cells: dict[str, list[str]] = {role: [] for role in layout.columns}
    units = dict(layout.units)
    width, lon, lat = len(layout.headings), layout.columns[layout.pair.lon], layout.columns[layout.pair.lat]
    least_width = width if layout.separator == " " else max(lon, lat) + 1
    for number, row in _numbered_rows(text, layout):
        if len(row) < least_width or any(row[width:]):
            if not any(map(str.isalnum, "".join(row))):
                continue
            raise QueryError(
                f"body: line {number} has {len(row)} fields, but the header has {width}; "
                f"put quotes round any value that holds {layout.separator!r}"
            )
        row += [""] * (width - len(row))
        if not (row[lon][-1:].isdigit() or row[lat][-1:].isdigit()):
            # An empty row, a rule of dashes, or the header again where two files were joined.
            if (
                not any(map(str.isalnum, "".join(row)))
                or [cell.strip() for cell in row[:width]] == layout.headings
            ):
                continue
            stated = {
                role: _letters(row[layout.columns[role]]) for role in (layout.pair.lon, layout.pair.lat)
            }
            if not numbers and all(unit and unit in _UNIT_SUFFIXES for unit in stated.values()):
                units |= stated
                continue
        numbers.append(number)
        for role, column in layout.columns.items():
            cells[role].append(row[column].strip())
    return numbers, cells, units


def _numbered_rows(text: str, layout: _Layout) -> Iterator[tuple[int, list[str]]]:
    first = number = layout.line + 2

    def lines() -> Iterator[str]:
        for current, line in enumerate(islice(io.StringIO(text, newline=None), first - 1, None), first):
            # Within a quoted cell that spans lines, a comment mark is just text.
            if current == number and line.lstrip().startswith(_COMMENT_MARKS):
                yield ""
            else:
                yield " ".join(line.split()) if layout.separator == " " else line

    reader = csv.reader(lines(), delimiter=layout.separator, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            if row:
                yield number, row
            number = first + reader.line_num
    except csv.Error as error:
        raise QueryError(f"body: line {number} cannot be read ({error}); check its quotes") from None


def _read_coordinates(cells: list[str], unit: str, axis: Axis) -> Float64:
    # No angle has thousands, so a comma inside a cell is a decimal comma.
    cells = [cell.replace(",", ".") for cell in cells]
    if suffix := _UNIT_SUFFIXES[unit]:
        cells = [cell + suffix if _PLAIN_NUMBER.fullmatch(cell) else cell for cell in cells]
    elif unit in ("dms", "ddmmss") and axis != "latitude":
        axis = "longitude"
    return parse_coordinates(cells, axis)
