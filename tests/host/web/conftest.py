import pytest

from web_support import NO_FORECASTS, WebHost

TWO_THRESHOLDS = """
[stations.quay.thresholds.flood]
above = 1.0
average_seconds = 10
[stations.quay.thresholds.severe]
above = 1.5
average_seconds = 10
"""


@pytest.fixture
def site(tmp_path):
    with WebHost(tmp_path) as running:
        yield running


@pytest.fixture
def flood_site(tmp_path):
    with WebHost(tmp_path, NO_FORECASTS + TWO_THRESHOLDS) as running:
        yield running
