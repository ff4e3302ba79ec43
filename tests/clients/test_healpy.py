import healpy as hp
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits

from tests.clients.truth import ASTROPY_FRAMES, assert_same_sky, toy_kelvin
from tests.skies import toy_sky


def pixel_vectors(nside):
    return hp.pix2vec(nside, np.arange(hp.nside2npix(nside)))


@pytest.mark.parametrize("ordering", ["ring", "nested"])
@pytest.mark.parametrize(("coord", "letter"), [("galactic", "G"), ("icrs", "C"), ("ecliptic", "E")])
def test_read_map_from_the_url(server, coord, letter, ordering):
    url = f"{server.url}/v1/map?model=toy&freq=150MHz&coord={coord}&ordering={ordering}"
    sky, header = hp.read_map(url, h=True)
    lon, lat = hp.pix2ang(64, np.arange(len(sky)), lonlat=True)
    expected = toy_kelvin(SkyCoord(lon, lat, unit="deg", frame=ASTROPY_FRAMES[coord]), 150e6)[0]
    assert_same_sky(sky, expected)
    assert (dict(header)["COORDSYS"], dict(header)["TUNIT1"]) == (letter, "K")


def test_the_bundled_sky_is_brightest_towards_the_galactic_plane(server):
    sky = hp.read_map(f"{server.url}/v1/map?freq=150MHz&nside=16&coord=icrs")
    brightest = SkyCoord(*hp.pix2ang(16, np.argsort(sky)[-10:], lonlat=True), unit="deg")
    assert np.median(abs(brightest.galactic.b.deg)) < 4


@pytest.mark.parametrize("nside", [1, 16])
def test_a_cube_past_999_channels(download, array, nside):
    query = f"/v1/cube?model=toy&nside={nside}&freq_start=50MHz&freq_stop=250MHz&freq_count=1024"
    path = download(f"{query}&format=fits", "cube.fits")
    cube = np.vstack([hp.read_map(path, field=None, hdu=hdu) for hdu in (1, 2)])
    np.testing.assert_allclose(cube, array(query), rtol=1e-6)
    np.testing.assert_allclose(fits.getdata(path, "FREQUENCIES")["FREQUENCY"], np.linspace(50e6, 250e6, 1024))


def test_read_alm_gives_each_channel_back(download):
    path = download("/v1/alm?model=toy&freq=408,150MHz&lmax=8&format=fits", "alm.fits")
    for hdu, freq_hz in enumerate((408e6, 150e6), start=1):
        sky = hp.alm2map(hp.read_alm(path, hdu=hdu), 8)
        np.testing.assert_allclose(sky, toy_sky(pixel_vectors(8), freq_hz)[:, 0], rtol=1e-3)
