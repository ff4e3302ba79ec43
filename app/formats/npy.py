"""NumPy's .npy."""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

import numpy as np

from app.serving.answer import SLICE_BYTES, Chunk, Stream
from model_store.cube import Cube


@dataclass(frozen=True)
class NpyFile:
    shape: tuple[int, ...]
    dtype: str

    @property
    def size(self) -> int:
        return len(_header(self.shape, self.dtype)) + math.prod(self.shape) * np.dtype(self.dtype).itemsize

    def encode(self, cube: Cube) -> Stream:
        """`cube` holds the array's values in order; complex ones as pairs of floats."""
        values = raw_chunks(cube, np.finfo(self.dtype).dtype.newbyteorder("<"))
        return Stream(chain([_header(self.shape, self.dtype)], values), self.size)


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
