"""Real clients read answers from a running server, unchanged."""

import io

import numpy as np
import pytest
from astropy.config import set_temp_cache

from tests.offline import loopback_only


@pytest.fixture(autouse=True)
def no_downloads(tmp_path):
    """Also gives astropy, which keeps what it reads from a URL, an empty cache."""
    with loopback_only(), set_temp_cache(tmp_path):
        yield


@pytest.fixture
def array(client):
    return lambda path: np.load(io.BytesIO(client.get(f"{path}&format=npy").raise_for_status().content))


@pytest.fixture
def download(client, tmp_path):
    def save(path, name):
        (tmp_path / name).write_bytes(client.get(path).raise_for_status().content)
        return tmp_path / name

    return save
