"""The project, installed with only its declared dependencies, far from the checkout."""

import io
import sys
import zipfile

import numpy as np
import pytest

from tests.deployment.checkout import copy_checkout
from tests.examples import ROOT
from tests.programs import find_program, run
from tests.server import free_port, running

pytestmark = pytest.mark.slow

PACKAGES = ("app", "builder", "model_store")
MAP = "/v1/map?freq=150MHz&nside=128&coord=icrs&format=npy"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return copy_checkout(tmp_path_factory.mktemp("source") / "gsm")


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    """Built from the source distribution, so that it tests that too."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, source)
    return next(folder.glob("*.whl"))


@pytest.fixture
def git_url(source):
    git = (find_program("git"), "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org")
    for command in ("init", "add --all", "commit --no-gpg-sign --message test"):
        run(*git, *command.split())
    return f"git+{source.as_uri()}"


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder)
    return folder / "bin"


def test_the_wheel_holds_every_file_of_the_packages_and_no_other(source, wheel):
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    files = (file for package in PACKAGES for file in (source / package).rglob("*") if file.is_file())
    assert shipped == {file.relative_to(source).as_posix() for file in files}


@pytest.mark.parametrize("origin", ["wheel", "git_url"])
def test_an_installed_copy_serves_the_same_sky(origin, request, scripts, client, tmp_path):
    pip, port, bare = scripts / "pip", free_port(), {"HOME": tmp_path}
    run(pip, "uninstall", "--yes", "gsm-service")
    pins = ROOT / "requirements" / "constraints.txt"
    run(pip, "install", "--no-compile", "--constraint", pins, request.getfixturevalue(origin), cwd=tmp_path)

    # Many imports are put off until they are needed, so serving a map would not find a missing dependency.
    import_all = (
        f"import importlib, pkgutil\nfor package in map(importlib.import_module, {PACKAGES}):\n"
        "    print(package.__file__)\n"
        "    for module in pkgutil.walk_packages(package.__path__, package.__name__ + '.'):\n"
        "        importlib.import_module(module.name)"
    )
    assert run(scripts / "python", "-c", import_all, cwd=tmp_path, env=bare).count(str(scripts.parent)) == 3
    assert "import" in run(scripts / "gsm-build", "--help", cwd=tmp_path, env=bare)

    command = [scripts / "gsm-serve", "--port", str(port)]
    with running(command, port, cwd=tmp_path, env=bare) as server, server.client() as installed:
        sky = np.load(io.BytesIO(installed.get(MAP).content))
        for path in (
            "/",
            "/docs",
            "/v1/cube?freq=50,60MHz&nside=4&format=skyh5",
            "/v1/cutout?l=0&b=0&freq=1GHz",
        ):
            installed.get(path).raise_for_status()
    np.testing.assert_allclose(sky, np.load(io.BytesIO(client.get(MAP).content)), rtol=1e-5)
