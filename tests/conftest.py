import os
import signal
from pathlib import Path

# Tests run side by side, so a pool of threads in each would only contend.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
from hypothesis import HealthCheck, settings

from support import MOSQUITTO, Mosquitto

# A shell starts a background job with SIGINT ignored, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=50, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real records and device captures."""
    folder = os.environ.get("MARIGRAPH_DATA")
    if not folder:
        pytest.skip("set MARIGRAPH_DATA to the folder of real records")
    return Path(folder).resolve()


@pytest.fixture
def broker(tmp_path):
    if not MOSQUITTO:
        pytest.skip("Mosquitto is not installed")
    with Mosquitto(tmp_path) as running:
        yield running


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _no_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _no_skips_in_ci((yield))


def _no_skips_in_ci(report):
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"CI may skip nothing: {report.longrepr}"
    return report
