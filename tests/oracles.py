"""Independent answers, from astropy and healpy alone, and readers for the service's."""

import io

import astropy.units as u
import healpy as hp
import numpy as np
from astropy.coordinates import SkyCoord

FRAMES = {"galactic": "galactic", "icrs": "icrs", "ecliptic": "barycentricmeanecliptic", "fk4": "fk4"}


def astropy_vectors(lon_deg, lat_deg, source, target="galactic"):
    """Unit vectors (3, n) in `target` of directions given in `source`."""
    directions = SkyCoord(lon_deg * u.deg, lat_deg * u.deg, frame=FRAMES[source])
    return directions.transform_to(FRAMES[target]).cartesian.xyz.value


def pixel_lonlat(nside, *, nest=False):
    return hp.pix2ang(nside, np.arange(hp.nside2npix(nside)), nest=nest, lonlat=True)


def content(response):
    assert response.status_code == 200, response.text
    return response.content


def get_array(client, path, **parameters):
    return np.load(io.BytesIO(content(client.get(path, params=parameters | {"format": "npy"}))))


def post_array(client, path, **parameters):
    body = {
        name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in parameters.items()
    }
    return np.load(io.BytesIO(content(client.post(path, json=body | {"format": "npy"}))))


def problem(response, status):
    """The detail of an error, once it is known to be a problem document with that status."""
    assert response.status_code == status, response.text[:500]
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    return response.json()["detail"]
