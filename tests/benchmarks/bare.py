"""The limit: FastAPI routes that check nothing and describe nothing."""

import sys

import numpy as np
import uvicorn
from fastapi import FastAPI, Response
from fastapi.responses import StreamingResponse

SLICE_BYTES = 1 << 20
READY = memoryview(bytes(range(256)) * (SLICE_BYTES // 256))
MAPS = {nside: np.random.default_rng(0).random((6, 12 * nside**2), np.float32) for nside in (64, 256, 1024)}

app = FastAPI()


def respond(slices, size):
    async def chunks():
        for chunk in slices:
            yield chunk

    if size <= SLICE_BYTES:
        return Response(b"".join(slices))
    return StreamingResponse(chunks(), headers={"content-length": str(size)})


@app.get("/send")
async def send(size: int):
    """Bytes that are already in the CPU's cache."""
    return respond((READY[: size - start] for start in range(0, size, SLICE_BYTES)), size)


@app.get("/sum")
async def weighted_sum(nside: int, channels: int):
    """As many bytes, made as any server must make them: weights times six component maps."""
    maps, step = MAPS[nside], SLICE_BYTES // 4
    weights, rows = np.ones((channels, 6), np.float32), max(step // maps.shape[1], 1)
    slices = (
        (weights[row : row + rows] @ maps[:, start : start + step]).data.cast("B")
        for row in range(0, channels, rows)
        for start in range(0, maps.shape[1], step)
    )
    return respond(slices, 4 * channels * maps.shape[1])


if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[1]), log_level="warning", timeout_keep_alive=3600)
