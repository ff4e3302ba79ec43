"""NumPy's .npy."""

import io
import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from app.serving.answer import SLICE_BYTES, Chunk, Stream
from model_store.cube import Cube


def size(shape: tuple[int, ...], dtype: str) -> int:
    return len(_header(shape, dtype)) + math.prod(shape) * np.dtype(dtype).itemsize


def encode(cube: Cube, shape: tuple[int, ...], dtype: str) -> Stream:
    """`cube` holds the array's values in order; complex ones as pairs of floats."""

    def chunks() -> Iterator[Chunk]:
        yield _header(shape, dtype)
        yield from raw_chunks(cube, np.finfo(dtype).dtype.newbyteorder("<"))

    return Stream(chunks(), size(shape, dtype))


def raw_chunks(cube: Cube, dtype: np.dtype[np.floating]) -> Iterator[Chunk]:
    for rows, columns in cube.slices(SLICE_BYTES // dtype.itemsize):
        yield as_chunk(cube.block(rows, columns), dtype)


def as_chunk(values: np.ndarray, dtype: np.dtype[np.generic]) -> Chunk:
    return np.ascontiguousarray(values, dtype=dtype).reshape(-1).view(np.uint8).data


@lru_cache(maxsize=256)
def _header(shape: tuple[int, ...], dtype: str) -> bytes:
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": dtype, "fortran_order": False, "shape": shape})
    return file.getvalue()
