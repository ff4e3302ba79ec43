"""Fixtures for every test folder."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")

REAL_DATA = Path(os.environ.get("GSM_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def real_data():
    """The folder of public surveys and published models, which the repository does not hold."""
    if not (REAL_DATA / "surveys").is_dir():
        pytest.skip("needs the real surveys: point GSM_TEST_DATA at them (see docs/development.md)")
    return REAL_DATA


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail any test that would be skipped")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
    return report
