"""Every gsm-build command, on the real surveys."""

import os
import subprocess
import time

from tests.benchmarks.stand_ins import PYGDSM_FILE
from tests.benchmarks.timing import row, table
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
    }
    table("gsm-build", "Seconds", "Peak MB")
    for name, options in commands.items():
        started = time.perf_counter()
        command = [SCRIPTS / "gsm-build", *name.split(), *options, "--models", folder / "built"]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode == 0, command
        row(f"`{name}`", f"{time.perf_counter() - started:.1f}", f"{usage.ru_maxrss * 1024 / 1e6:,.0f}")
