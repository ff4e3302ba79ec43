"""Every gsm-build command, on the real surveys."""

import os
import subprocess
import time
from contextlib import suppress

from tests.benchmarks.stand_ins import PYGDSM_FILE
from tests.benchmarks.timing import peak_megabytes, row, table
from tests.server import SCRIPTS


def report(folder, data):
    commands = {
        "fit paper21": ["--data", data],
        "fit gsm-refit": ["--data", data],
        "import gsm2016": ["--from", data],
        "import gsm2016-highres": ["--from", folder / PYGDSM_FILE],
        "import gsm2008": ["--from", data],
        "import lfsm": ["--from", data],
        "report paper21": ["--data", data, "--out", folder / "report"],
        "report gsm-refit": ["--data", data, "--out", folder / "report"],
        "scoreboard": ["--data", data],
    }
    environment = os.environ | {"GSM_MODELS": str(folder / "built")}
    table("gsm-build", "Seconds", "Peak MB")
    for name, options in commands.items():
        started = time.perf_counter()
        command = [SCRIPTS / "gsm-build", *name.split(), *options]
        process = subprocess.Popen(
            command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        # The kernel's own account of a child starts from this process's peak, so it is read as it runs.
        while process.poll() is None:
            with suppress(IndexError):  # It has just ended.
                megabytes = peak_megabytes(process.pid)
            time.sleep(0.05)
        assert process.returncode == 0, command
        row(f"`{name}`", f"{time.perf_counter() - started:.1f}", f"{megabytes:,.0f}")
