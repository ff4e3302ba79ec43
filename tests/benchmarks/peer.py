"""The same work in pygdsm, in-process, with its model already loaded."""

from datetime import datetime, timedelta
from unittest import mock

import healpy as hp
import numpy as np
import pygdsm
from astropy.coordinates import SkyCoord

from tests.benchmarks.stand_ins import PYGDSM_FILE

rng = np.random.default_rng()


class Pygdsm:
    def __init__(self, folder):
        with mock.patch("pygdsm.gsm16.download_from_url_list", return_value=str(folder / PYGDSM_FILE)):
            self.low, self.high = (
                pygdsm.GlobalSkyModel16(data_unit="TRJ", resolution=name) for name in ("low", "hi")
            )

    def map_64(self):
        return self.low.generate(rng.uniform(50, 200))

    def map_1024(self):
        return self.high.generate(rng.uniform(50, 200))

    def map_1024_icrs(self):
        return hp.Rotator(coord=["G", "C"]).rotate_map_pixel(self.map_1024())

    def map_256(self):
        return hp.ud_grade(self.map_1024(), 256)

    def cube(self):
        return self.low.generate(rng.uniform(50, 200, 256))

    def spectrum(self):
        direction = SkyCoord(rng.uniform(0, 360), rng.uniform(-90, 90), unit="deg", frame="galactic")
        return self.low.get_sky_temperature(direction, rng.uniform(50, 200, 256))

    def drift(self):
        """Time is the outer loop, which lets the observer reuse its rotation."""
        observer = pygdsm.GSMObserver16(gsm=self.low)
        observer.lat, observer.lon = str(rng.uniform(-60, 60)), "0"
        channels_mhz = np.linspace(rng.uniform(90, 110), 200, 64)
        # Its zenith is on the x axis.
        angles = np.arccos(hp.pix2vec(64, np.arange(hp.nside2npix(64)))[0])
        beams = np.exp(-((angles * channels_mhz[:, None] / 10) ** 2))
        for step in range(48):
            observer.date = datetime(2020, 1, 1) + timedelta(minutes=30 * step)
            for channel_mhz, beam in zip(channels_mhz, beams, strict=True):
                observer.generate(channel_mhz).filled(0) @ beam
