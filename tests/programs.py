"""Programs that slow tests need and that pip does not install."""

import shutil
import subprocess

import pytest


def find_program(name):
    return shutil.which(name) or pytest.skip(f"needs the program {name}; .ci/run shows how to install it")


def run(*command, **options):
    """What a command prints. If it fails, so does the test, with all that it said."""
    done = subprocess.run(command, capture_output=True, text=True, **{"timeout": 900} | options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
