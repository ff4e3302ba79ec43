"""Aladin Lite, on a page of another origin, draws our HiPS."""

import io
from functools import partial
from http.server import SimpleHTTPRequestHandler

import numpy as np
import pytest
from PIL import Image
from platformdirs import user_cache_path
from scipy import stats

from tests.browser.chromium import watched_page
from tests.programs import find_program, run
from tests.server import running_server, wait_until

pytestmark = pytest.mark.slow

VERSION = "3.8.2"
SIDE = 600
PAGE = f"""<!doctype html><link rel="icon" href="data:,"><body style="margin: 0">
<div id="sky" style="width: {SIDE}px; height: {SIDE}px"></div>"""
# Left to its defaults, Aladin contacts CDS.
START = """async ({ survey, imgFormat, target, fov }) => {
  const { default: A } = await import("./aladin.js");
  await A.init;
  const hidden = ["Layers", "Fullscreen", "Projection", "Zoom"].map((name) => [`show${name}Control`, false]);
  const stretch = imgFormat === "fits" ? "sqrt" : "linear";
  window.aladin = A.aladin("#sky", {
    survey: A.HiPS(survey, { imgFormat, stretch }), target, fov, projection: "SIN", cooFrame: "ICRS",
    log: false, hipsList: [], showReticle: false, showFrame: false, showCooLocation: false, showFov: false,
    showStatusBar: false, ...Object.fromEntries(hidden),
  });
}"""


@pytest.fixture(scope="module")
def aladin_js():
    folder = user_cache_path("gsm-service-tests") / f"aladin-lite-{VERSION}"
    script = folder / "node_modules" / "aladin-lite" / "dist" / "aladin.js"
    if not script.exists():
        options = ("--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund")
        run(find_program("npm"), "install", *options, f"aladin-lite@{VERSION}")
    return script


@pytest.fixture
def origin(serve, aladin_js, tmp_path):
    (tmp_path / "index.html").write_text(PAGE)
    (tmp_path / "aladin.js").symlink_to(aladin_js)
    return serve(partial(SimpleHTTPRequestHandler, directory=tmp_path))


@pytest.mark.parametrize(
    ("freq", "format", "ra", "dec", "fov"),
    [("408MHz", "png", 266.4, -28.9, 90), ("857GHz", "png", 80.9, -69.8, 25), ("857GHz", "fits", 84, -2, 25)],
    ids=["Galactic centre", "LMC", "Orion"],
)
def test_aladin_draws_the_sky_where_the_api_says_it_is(
    browser, models_dir, origin, freq, format, ra, dec, fov
):
    x, y = np.mgrid[60 : SIDE - 50 : 15, 60 : SIDE - 50 : 15].reshape(2, -1)
    with (
        running_server(models_dir, cors_origins=origin) as server,
        server.client() as client,
        watched_page(browser, {"viewport": {"width": SIDE, "height": SIDE}}) as (page, _),
    ):
        page.goto(origin)
        survey = f"{server.url}/v1/hips/gsm-refit/{freq}"
        page.evaluate(START, {"survey": survey, "imgFormat": format, "target": f"{ra} {dec}", "fov": fov})
        points = np.column_stack([x, y]).tolist()
        ras, decs = np.transpose(
            page.evaluate("at => at.map(([x, y]) => [...aladin.pix2world(x, y)])", points)
        )
        body = {"ra": ras.tolist(), "dec": decs.tolist(), "freq": freq}
        expected = np.ravel(client.post("/v1/spectra", json=body).raise_for_status().json()["values"])

        def agreement():
            shown = np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("L"))[y, x]
            return stats.spearmanr(shown, expected).statistic if np.ptp(shown) else 0

        wait_until(lambda: agreement() > 0.98, interval=0.3, seconds=30)
        east, north = page.evaluate(
            "at => at.map((one) => [...aladin.world2pix(...one)])", [[ra + 3, dec], [ra, dec + 3]]
        )
        assert east[0] < SIDE / 2 - 5
        assert north[1] < SIDE / 2 - 5
