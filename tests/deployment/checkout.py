"""The project's files, as a user would get them."""

import shutil

from tests.examples import ROOT


def copy_checkout(destination):
    """The work tree, uncommitted changes included, so that builds leave nothing in the real one."""
    clutter = shutil.ignore_patterns(".git", ".venv", ".*_cache", "__pycache__", "node_modules")
    return shutil.copytree(ROOT, destination, ignore=clutter)
